#include "src/linux/sampler.h"

#include "src/linux/attach.h"
#include "src/linux/features.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MAX_ATTACH_ROUNDS = 8, MAX_CHOSEN_IDS = 1 << 16 };

static bool open_on_cpu(kp_sampler *sampler, int32_t tid, const kp_ring *ring,
                        const char **failed) {
    int leader = -1;
    for (size_t i = 0; i < sampler->setup.count; i++) {
        kp_planned_event *event = &sampler->setup.events[i];
        *failed = event->name;
        int descriptor = sampler->calls->open_event(&event->attr, tid, ring->cpu,
                                                    event->is_member ? leader : -1);
        if (descriptor < 0)
            return false;
        kp_vector_push(&sampler->open, (kp_open_event){descriptor, event});
        if (!i)
            leader = descriptor;
        uint64_t id;
        if (ioctl(descriptor, PERF_EVENT_IOC_ID, &id) < 0 ||
            (!event->is_member &&
             ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) < 0))
            return false;
        kp_vector_push(&event->ids, id);
    }
    return true;
}

// An inherited event can write only to a ring of its own CPU, so each thread has one for each.
static bool open_thread(void *context, int32_t pid, int32_t tid, kp_error *error) {
    kp_sampler *sampler = context;
    for (size_t i = 0; i < sampler->rings.list.count; i++) {
        const char *failed = "";
        if (!open_on_cpu(sampler, tid, &sampler->rings.list.items[i], &failed)) {
            kp_linux_explain_refusal(errno, failed, pid, error);
            return false;
        }
    }
    return true;
}

// A thread that was not yet covered may have started others, so look again until none is new.
static bool attach(kp_sampler *sampler, const kp_target *target, kp_log *log, kp_error *error) {
    kp_attacher attacher = {target, open_thread, sampler, log};
    bool ok = kp_attacher_visit(&attacher, error);
    for (size_t round = 1, before = 0;
         ok && round < MAX_ATTACH_ROUNDS && before != attacher.tried.count; round++) {
        before = attacher.tried.count;
        ok = kp_attacher_visit(&attacher, error);
        sampler->may_overlap |= before != attacher.tried.count;
    }
    kp_attacher_deinit(&attacher);
    return ok;
}

static void switch_all(const kp_sampler *sampler, bool on) {
    for (size_t i = 0; i < sampler->open.count; i++)
        if (!sampler->open.items[i].event->is_member)
            ioctl(sampler->open.items[i].descriptor,
                  on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

bool kp_sampler_open(kp_sampler *sampler, const kp_linux_calls *calls, const kp_plan *plan,
                     kp_log *log, kp_error *error) {
    const kp_target *target = &plan->target;
    sampler->calls = calls;
    kp_linux_raise_descriptor_limit();
    if (!kp_rings_open(&sampler->rings, calls, kp_linux_ring_size(plan), error) ||
        !kp_linux_setup_init(&sampler->setup, calls, plan, sampler->rings.size, log, error))
        return false;
    if (target->kind == KP_TARGET_LAUNCHED)
        return open_thread(sampler, target->pids[0], target->pids[0], error);
    bool ok = target->kind == KP_TARGET_RUNNING ? attach(sampler, target, log, error)
                                                : open_thread(sampler, -1, -1, error);
    if (ok)
        switch_all(sampler, true);
    return ok;
}

void kp_sampler_close(kp_sampler *sampler) {
    while (sampler->open.count)
        close(sampler->open.items[--sampler->open.count].descriptor);
    kp_vector_deinit(&sampler->open);
    kp_rings_close(&sampler->rings);
    kp_linux_setup_deinit(&sampler->setup);
    kp_map_deinit(&sampler->chosen_ids);
}

void kp_sampler_disable(const kp_sampler *sampler) {
    switch_all(sampler, false);
}

static uint64_t choice_key(uint32_t tid, uint64_t cpu, size_t event) {
    return (uint64_t)tid << 32 | (cpu & 0xffffff) << 8 | event;
}

bool kp_sampler_is_duplicate(kp_sampler *sampler, const kp_perf_attrs *attrs,
                             const kp_perf_record *record) {
    if (!sampler->may_overlap || record->type == KP_PERF_LOST)
        return false;
    // Any of a thread's events would do, so choosing afresh is harmless.
    if (sampler->chosen_ids.count > MAX_CHOSEN_IDS)
        kp_map_deinit(&sampler->chosen_ids);
    uint64_t key = choice_key(kp_perf_record_tid(record), record->fields[KP_PERF_CPU],
                              (size_t)(record->attr - attrs->list.items));
    uint64_t *chosen = &kp_map_insert(&sampler->chosen_ids, key)->number;
    if (*chosen && *chosen != kp_perf_record_id(record))
        return true;
    *chosen = kp_perf_record_id(record);
    // The new thread may have the number of one that had other events.
    kp_perf_notice fork;
    if (record->type == KP_PERF_FORK && kp_perf_notice_parse(record, &fork))
        for (size_t i = 0; i < sampler->rings.list.count; i++)
            for (size_t event = 0; event < sampler->setup.count; event++)
                kp_map_remove(
                    &sampler->chosen_ids,
                    choice_key(fork.tid, (uint64_t)sampler->rings.list.items[i].cpu, event));
    return false;
}

bool kp_sampler_count_lost(const kp_sampler *sampler, uint64_t *lost) {
    *lost = 0;
    for (size_t i = 0; i < sampler->open.count; i++) {
        const kp_open_event *open = &sampler->open.items[i];
        if (open->event->is_member)
            continue;
        uint64_t format = open->event->attr.read_format, words[4 + 3 * KP_MAX_EVENTS];
        ssize_t size = read(open->descriptor, words, sizeof words);
        kp_cursor cursor = kp_cursor_over(kp_bytes_of(words, (size_t)KP_MAX(size, 0)), "counts");
        kp_perf_reading reading = kp_perf_reading_take(&cursor, format);
        if (!reading.count || !(format & KP_PERF_READ_LOST))
            return false;
        *lost += kp_perf_reading_member(&reading, 0).lost;
    }
    return true;
}
