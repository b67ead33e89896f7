// The kern.kdebug sysctl: bsd/kern/kdebug.c and kdebug_common.c.
#include "tests/model/darwin/kdebug.h"
#include "tests/model/darwin/state.h"

#include "base/text.h"

enum {
    EFLAGS = 1,
    DFLAGS = 2,
    ENABLE = 3,
    SETBUF = 4,
    GETBUF = 5,
    SETUP = 6,
    REMOVE = 7,
    SETREG = 8,
    GETREG = 9,
    READTR = 10,
    PIDTR = 11,
    THRMAP = 12,
    PIDEX = 14,
    READCURTHRMAP = 21,
    SET_TYPEFILTER = 22,
    BUFWAIT = 23,
    CPUMAP = 24,
    CPUMAP_EXT = 25,
};

const char *kp_xnu_kdebug_name(int operation) {
#define NAMED(operation) [operation] = "kdebug." #operation
    static const char *const names[] = {
        NAMED(EFLAGS),     NAMED(DFLAGS),        NAMED(ENABLE),         NAMED(SETBUF),
        NAMED(GETBUF),     NAMED(SETUP),         NAMED(REMOVE),         NAMED(SETREG),
        NAMED(READTR),     NAMED(PIDTR),         NAMED(THRMAP),         NAMED(PIDEX),
        NAMED(BUFWAIT),    NAMED(READCURTHRMAP), NAMED(SET_TYPEFILTER), NAMED(CPUMAP),
        NAMED(CPUMAP_EXT),
    };
    return (size_t)operation < KP_COUNT(names) && names[operation] ? names[operation] : "kdebug";
}

static void discard_records(xnu_kdebug *kdebug) {
    kdebug->lost += kdebug->records.count - kdebug->head;
    kdebug->records.count = kdebug->head = 0;
}

static void free_buffers(xnu_kdebug *kdebug) {
    discard_records(kdebug);
    kdebug->enabled = kdebug->allocated = kdebug->wrapped = false;
    kdebug->nolog = true;
    kdebug->map.count = 0;
}

void kp_xnu_kdebug_reset(kp_xnu *xnu) {
    free_buffers(&xnu->kdebug);
    xnu->kdebug.flags = xnu->kdebug.wanted = xnu->kdebug.capacity = 0;
    for (size_t i = 0; i < xnu->processes.count; i++)
        xnu->processes.items[i]->flagged = false;
}

// The kernel gives writers on other CPUs time to notice that tracing is off.
static void disable_and_sleep(kp_xnu *xnu) {
    xnu->kdebug.enabled = false;
    kp_xnu_run(xnu, xnu->now + 100 * xnu->ticks_per_ms, false);
}

static void allocate(kp_xnu *xnu) {
    xnu_kdebug *kdebug = &xnu->kdebug;
    disable_and_sleep(xnu);
    free_buffers(kdebug);
    uint32_t least = xnu->config.cpu_count * 4 * EVENTS_PER_STORAGE_UNIT;
    uint32_t units = KP_MAX(kdebug->wanted, least) / EVENTS_PER_STORAGE_UNIT;
    kdebug->wanted = kdebug->capacity = units * EVENTS_PER_STORAGE_UNIT;
    kdebug->allocated = true;
}

// Counts the live threads, and lists them if there is room.
static size_t list_threads(const kp_xnu *xnu, void *entries) {
    size_t count = 0;
    for (size_t i = 0; i < xnu->threads.count; i++) {
        const xnu_thread *thread = xnu->threads.items[i];
        if (thread->state == DEAD)
            continue;
        xnu_map_entry entry = {thread->tid, thread->process->pid ? thread->process->pid : 1};
        kp_copy_text(entry.command, sizeof entry.command, thread->process->name);
        if (entries)
            memcpy((xnu_map_entry *)entries + count, &entry, sizeof entry);
        count++;
    }
    return count;
}

static int enable(kp_xnu *xnu, int value) {
    xnu_kdebug *kdebug = &xnu->kdebug;
    if (value && (!kdebug->allocated || (value != 1 && value != 8)))
        return EINVAL;
    if (value && !kdebug->map.count) {
        kp_vector_reserve(&kdebug->map, xnu->threads.count);
        kdebug->map.count = list_threads(xnu, kdebug->map.items);
    }
    if (value)
        discard_records(kdebug);
    else if (!kdebug->enabled)
        return 0;
    kdebug->enabled = value;
    kdebug->nolog = !value;
    return 0;
}

static int put(const xnu_request *request, const void *bytes, size_t size) {
    if (size && !request->old)
        return EFAULT;
    if (size)
        memcpy(request->old, bytes, size);
    return 0;
}

static int describe_buffer(kp_xnu *xnu, const xnu_request *request) {
    const xnu_kdebug *kdebug = &xnu->kdebug;
    int owner = kp_xnu_owning_pid(xnu);
    uint32_t flags = kdebug->flags | KDBG_LP64 | (kdebug->allocated ? 0x80000000 : 0) |
                     (kdebug->wrapped ? KDBG_WRAPPED : 0) | (kdebug->map.count ? KDBG_MAPINIT : 0);
    uint32_t info[] = {kdebug->wanted, kdebug->nolog, flags, (uint32_t)kdebug->map.count,
                       (uint32_t)(owner ? owner : -1)};
    return put(request, info, KP_MIN(request->old_size, sizeof info));
}

static int read_live_map(const kp_xnu *xnu, xnu_request *request) {
    size_t count = list_threads(xnu, NULL), room = request->old_size / sizeof(xnu_map_entry);
    if (!request->old)
        return EFAULT;
    if (!room)
        kp_xnu_panic("READCURTHRMAP without room for one entry overruns the caller's buffer");
    if (count + count / 4 > room)
        return EINVAL;
    request->old_size = list_threads(xnu, request->old) * sizeof(xnu_map_entry);
    return 0;
}

static int read_first_map(xnu_kdebug *kdebug, const xnu_request *request) {
    size_t size = kdebug->map.count * sizeof(xnu_map_entry);
    if (!size)
        return ENODATA;
    if (request->old_size < size)
        return EINVAL;
    kdebug->map.count = 0;
    return put(request, kdebug->map.items, size);
}

static int read_cpu_map(const kp_xnu *xnu, bool extended, xnu_request *request) {
    if (!xnu->kdebug.allocated)
        return EINVAL;
    kp_buffer map = {0};
    kp_buffer_put_u32(&map, extended ? 1 : 0x55aa0101);
    kp_buffer_put_u32(&map, xnu->config.cpu_count);
    for (unsigned cpu = 0; cpu < xnu->config.cpu_count; cpu++) {
        char name[32] = "AP";
        if (xnu->config.efficiency_count)
            kp_copy_text(name, sizeof name, cpu < xnu->config.efficiency_count ? "AP-E" : "AP-P");
        kp_buffer_put_u32(&map, cpu);
        kp_buffer_put_u32(&map, 0);
        kp_buffer_put(&map, name, extended ? 32 : 8);
    }
    if (request->old)
        memcpy(request->old, map.data, KP_MIN(map.size, request->old_size));
    request->old_size = map.size;
    kp_buffer_deinit(&map);
    return 0;
}

static size_t read_replay(kp_xnu *xnu, void *into, size_t room) {
    kp_bytes *replay = &xnu->kdebug.replay;
    size_t count = KP_MIN(room, replay->size / sizeof(xnu_record));
    if (!xnu->kdebug.enabled || !xnu->kperf.sampling || !count)
        return 0;
    size_t size = count * sizeof(xnu_record);
    memcpy(into, replay->data, size);
    *replay = kp_bytes_of(replay->data + size, replay->size - size);
    return count;
}

static size_t read_logged(kp_xnu *xnu, uint8_t *into, size_t room) {
    xnu_kdebug *kdebug = &xnu->kdebug;
    size_t left = kdebug->records.count - kdebug->head, gaps = 0;
    if (!left)
        return 0;
    const xnu_record *next = kdebug->records.items + kdebug->head;
    if (kdebug->wrapped) {
        xnu_record gap = {.timestamp = next->timestamp, .arg1 = 1, .debugid = 0x07020008};
        gap.cpuid = xnu->config.macos >= 26 ? UINT32_MAX : next->cpuid;
        memcpy(into, &gap, sizeof gap);
        gaps = 1;
        kdebug->wrapped = false;
        // Writers may not wrap during a read, and give up for good. GETBUF does not show it.
        if (xnu->config.macos < 26 && !xnu->config.survives_overflow)
            kdebug->enabled = false;
    }
    size_t count = KP_MIN(left, room - gaps);
    memcpy(into + gaps * sizeof *next, next, count * sizeof *next);
    kdebug->head += count;
    if (count == left)
        kdebug->records.count = kdebug->head = 0;
    return gaps + count;
}

static int read_records(kp_xnu *xnu, xnu_request *request) {
    size_t room = request->old_size / sizeof(xnu_record);
    if (!room || !xnu->kdebug.allocated)
        return EINVAL;
    if (!request->old)
        return EFAULT;
    if (xnu->config.read_limit)
        room = KP_MIN(room, xnu->config.read_limit);
    request->old_size = xnu->kdebug.replaying ? read_replay(xnu, request->old, room)
                                              : read_logged(xnu, request->old, room);
    return 0;
}

static void wait_for_records(kp_xnu *xnu, xnu_request *request) {
    // A timeout of 0 is none; an hour stands for that.
    uint64_t timeout_ms = request->old_size ? request->old_size : 3600000;
    if (!xnu->kdebug.interrupted)
        kp_xnu_run(xnu, xnu->now + timeout_ms * xnu->ticks_per_ms, true);
    bool half_full = kp_xnu_half_full(xnu);
    if (!request->old_size && !half_full && !xnu->kdebug.interrupted)
        kp_xnu_panic("BUFWAIT without a timeout never returns");
    xnu->kdebug.interrupted = false;
    request->old_size = half_full;
}

static int set_typefilter(xnu_kdebug *kdebug, const xnu_request *request) {
    if (request->old_size != sizeof kdebug->typefilter)
        return EINVAL;
    if (!request->old)
        return EFAULT;
    memcpy(kdebug->typefilter, request->old, sizeof kdebug->typefilter);
    memset(kdebug->typefilter + 7 * 32, 0xff, 32);
    kdebug->flags &= ~(uint32_t)(KDBG_RANGECHECK | KDBG_VALCHECK);
    kdebug->flags |= KDBG_TYPEFILTER_CHECK;
    return 0;
}

static int set_range(xnu_kdebug *kdebug, const uint32_t reg[5]) {
    uint32_t check = KDBG_RANGECHECK;
    memcpy(kdebug->range, reg + 1, sizeof kdebug->range);
    if (reg[0] == 0x10000) {
        kdebug->range[0] = reg[1] << 24;
        kdebug->range[1] = reg[2] << 24;
    } else if (reg[0] == 0x20000) {
        kdebug->range[0] = reg[1] << 24 | (reg[2] & 0xff) << 16;
        kdebug->range[1] = kdebug->range[0] + 0x10000;
    } else if (reg[0] == 0x200000 || reg[0] == 0x80000) {
        check = reg[0] & KDBG_VALCHECK;
    } else if (reg[0] != 0x40000) {
        return EINVAL;
    }
    kdebug->flags &= ~(uint32_t)(KDBG_RANGECHECK | KDBG_VALCHECK | KDBG_TYPEFILTER_CHECK);
    kdebug->flags |= check;
    return 0;
}

static int set_filter(kp_xnu *xnu, int operation, const xnu_request *request) {
    uint32_t reg[5]; // kd_regtype
    if (request->old_size < sizeof reg || !request->old)
        return EINVAL;
    memcpy(reg, request->old, sizeof reg);
    if (operation == SETREG)
        return set_range(&xnu->kdebug, reg);
    xnu_process *process = kp_xnu_process(xnu, (int)reg[1]);
    if (!process || process->state != ALIVE)
        return ESRCH;
    process->flagged = reg[2] == 1;
    if (process->flagged) {
        xnu->kdebug.flags &= ~(uint32_t)(KDBG_PIDCHECK | KDBG_PIDEXCLUDE);
        xnu->kdebug.flags |= operation == PIDTR ? KDBG_PIDCHECK : KDBG_PIDEXCLUDE;
    }
    return 0;
}

static int operate(kp_xnu *xnu, int operation, int value, xnu_request *request) {
    xnu_kdebug *kdebug = &xnu->kdebug;
    switch (operation) {
    case EFLAGS:
        kdebug->flags |= (uint32_t)value & KDBG_USERFLAGS;
        return 0;
    case DFLAGS:
        kdebug->flags &= ~((uint32_t)value & KDBG_USERFLAGS);
        return 0;
    case ENABLE:
        return enable(xnu, value);
    case SETBUF:
        kdebug->wanted = (uint32_t)KP_MIN((uint32_t)value, xnu->config.memory_size / 2 / 64);
        return 0;
    case GETBUF:
        return describe_buffer(xnu, request);
    case SETUP:
        allocate(xnu);
        return 0;
    case REMOVE:
        disable_and_sleep(xnu);
        kp_xnu_reset(xnu, OWNS_KDEBUG);
        return 0;
    case SETREG:
    case PIDTR:
    case PIDEX:
        return set_filter(xnu, operation, request);
    case GETREG:
        return EINVAL;
    case READTR:
        return read_records(xnu, request);
    case THRMAP:
        return read_first_map(kdebug, request);
    case READCURTHRMAP:
        return read_live_map(xnu, request);
    case SET_TYPEFILTER:
        return set_typefilter(kdebug, request);
    case BUFWAIT:
        wait_for_records(xnu, request);
        return 0;
    case CPUMAP:
    case CPUMAP_EXT:
        return read_cpu_map(xnu, operation == CPUMAP_EXT, request);
    default:
        return ENOTSUP;
    }
}

int kp_xnu_kdebug_sysctl(kp_xnu *xnu, const int *names, unsigned count, xnu_request *request) {
    if (request->replacement)
        return EPERM;
    if (!count)
        return ENOTSUP;
    int operation = names[0];
    bool has_value = operation >= EFLAGS && operation <= SETBUF;
    if (has_value && count < 2)
        return EINVAL;
    int error = operation == GETBUF || operation == READCURTHRMAP
                    ? kp_xnu_read_check(xnu, request->caller)
                    : kp_xnu_configure(xnu, request->caller, OWNS_KDEBUG);
    if (!error)
        error = operate(xnu, operation, has_value ? names[1] : 0, request);
    // Operations answer through the length that they were given.
    request->old_used = request->old_size;
    return error;
}
