// The driver's operations on counters, after sys/dev/hwpmc/hwpmc_mod.c.
#include "tests/model/freebsd/state.h"

model_counter *kp_hwpmc_model_counter(const kp_hwpmc_model *model, uint32_t id) {
    for (size_t i = 0; i < model->counters.count; i++)
        if (model->counters.items[i].id == id)
            return &model->counters.items[i];
    return NULL;
}

bool kp_hwpmc_model_targets(const model_counter *counter, int32_t pid) {
    for (size_t i = 0; i < counter->targets.count; i++)
        if (counter->targets.items[i] == (uint32_t)pid)
            return true;
    return false;
}

void kp_hwpmc_model_untarget(model_counter *counter, int32_t pid) {
    for (size_t i = 0; i < counter->targets.count; i++)
        if (counter->targets.items[i] == (uint32_t)pid)
            counter->targets.items[i] = counter->targets.items[--counter->targets.count];
}

bool kp_hwpmc_model_samples_everything(const kp_hwpmc_model *model) {
    for (size_t i = 0; i < model->counters.count; i++)
        if (model->counters.items[i].mode == SS && model->counters.items[i].state == RUNNING)
            return true;
    return false;
}

static bool is_system(int mode) {
    return mode == SS || mode == SC;
}

static bool is_sampling(int mode) {
    return mode == SS || mode == TS;
}

static int check_request(const kp_hwpmc_model *model, const kp_pmc_request *request) {
    int mode = (int)request->mode;
    if (mode > TC || request->cpu >= KP_HWPMC_MODEL_CPUS || is_system(mode) != (request->cpu >= 0))
        return EINVAL;
    if (is_system(mode) && model->setup.has_cpu_off && request->cpu == 2)
        return ENXIO;
    if (is_system(mode) && (model->setup.is_jailed || !model->setup.is_root))
        return EPERM;
    if (request->flags & ~(uint32_t)(F_DESCENDANTS | F_CALLCHAIN | F_USERCALLCHAIN))
        return EINVAL;
    bool lacks_basis = !(request->flags & F_CALLCHAIN) || !is_sampling(mode);
    return request->flags & F_USERCALLCHAIN && lacks_basis ? EINVAL : 0;
}

// A row serves system or process counters, never both.
static int free_row(const kp_hwpmc_model *model, uint32_t class_id, int cpu) {
    int first = class_id == CLASS_SOFT ? 0 : class_id == CLASS_TSC ? 16 : 17;
    int count = class_id == CLASS_SOFT ? 16 : 1;
    if (class_id == CLASS_IAP || class_id == CLASS_K8)
        count = 4 - (int)model->setup.taken_rows;
    for (int row = class_id == CLASS_IAF ? 21 : first; count; row++, count--) {
        bool is_free = true;
        for (size_t i = 0; i < model->counters.count; i++) {
            const model_counter *other = &model->counters.items[i];
            is_free &= other->row != row || (cpu >= 0 && other->cpu >= 0 && other->cpu != cpu);
        }
        if (is_free)
            return row;
    }
    return -1;
}

int kp_hwpmc_model_allocate(kp_hwpmc_model *model, const kp_pmc_request *request,
                            const model_event *event, uint32_t selector, uint32_t *id) {
    int cause = kp_hwpmc_model_enter(model, true), mode = (int)request->mode;
    if (cause || (cause = check_request(model, request)))
        return cause;
    if (event->class_id == CLASS_TSC && is_sampling(mode))
        return EOPNOTSUPP;
    int row = free_row(model, event->class_id, request->cpu);
    if (row < 0)
        return EINVAL;
    if (!(selector & (SELECT_USER | SELECT_KERNEL)))
        selector |= SELECT_USER | SELECT_KERNEL;
    model_counter counter = {
        .id = (uint32_t)request->cpu << 20 | (uint32_t)mode << (model->calls.abi == 9 ? 12 : 16) |
              event->class_id << 8 | (uint32_t)row,
        .flags = request->flags,
        .selector = model->last_selector = selector,
        .event = event,
        .mode = mode,
        .cpu = request->cpu,
        .row = row,
        .period = is_sampling(mode) ? KP_MAX(request->period, model->setup.mincount) : 0,
        .value = is_sampling(mode) ? 0 : request->period,
        .needs_log = mode == SS,
    };
    kp_vector_push(&model->counters, counter);
    if (event->class_id == CLASS_SOFT)
        MODEL_LOG(model, true, 17, "wwwwqn", counter.id, event->code, counter.flags, 0,
                  counter.period, event->name, 56U);
    else
        MODEL_LOG(model, true, 5, "wwwwq", counter.id, event->code, counter.flags, 0,
                  counter.period);
    *id = counter.id;
    return 0;
}

static int find(kp_hwpmc_model *model, uint32_t id, bool sets_up, model_counter **counter) {
    int cause = kp_hwpmc_model_enter(model, sets_up);
    *counter = kp_hwpmc_model_counter(model, id);
    return cause ? cause : *counter ? 0 : EINVAL;
}

static void log_mappings(kp_hwpmc_model *model, const model_process *process) {
    for (size_t i = 0; i < process->regions.count; i++)
        MODEL_LOG(model, true, 14, "wwqs", process->pid, 0, process->regions.items[i].start,
                  process->regions.items[i].path);
}

static bool is_reached(const kp_hwpmc_model *model, const model_counter *counter, int32_t top,
                       const model_process *process) {
    while (process && process->pid != top && counter->flags & F_DESCENDANTS)
        process = kp_hwpmc_model_process(model, process->parent_pid);
    return process && process->pid == top;
}

static void detach_tree(kp_hwpmc_model *model, model_counter *counter, int32_t top) {
    for (size_t i = 0; i < model->processes.count; i++) {
        const model_process *process = &model->processes.items[i];
        if (!is_reached(model, counter, top, process) ||
            !kp_hwpmc_model_targets(counter, process->pid))
            continue;
        kp_hwpmc_model_untarget(counter, process->pid);
        MODEL_LOG(model, true, 7, "ww", counter->id, process->pid);
    }
}

static int attach_tree(kp_hwpmc_model *model, model_counter *counter, int32_t top) {
    for (size_t i = 0; i < model->processes.count; i++) {
        const model_process *process = &model->processes.items[i];
        if (!is_reached(model, counter, top, process))
            continue;
        if (kp_hwpmc_model_targets(counter, process->pid)) {
            detach_tree(model, counter, top);
            return EEXIST;
        }
        kp_vector_push(&counter->targets, (uint32_t)process->pid);
        counter->was_attached = true;
        counter->needs_log |=
            counter->mode == TS && !kp_hwpmc_model_targets(counter, KP_HWPMC_MODEL_OWNER);
        MODEL_LOG(model, true, 6, "wws", counter->id, process->pid, process->path);
        if (counter->mode == TS)
            log_mappings(model, process);
    }
    return 0;
}

static int attach(void *os, uint32_t id, int32_t pid) {
    kp_hwpmc_model *model = os;
    model_counter *counter;
    int cause = find(model, id, true, &counter);
    if (cause || pid < 0 || is_system(counter->mode))
        return cause ? cause : EINVAL;
    if (counter->state == RUNNING)
        return EBUSY;
    const model_process *process = kp_hwpmc_model_process(model, pid ? pid : KP_HWPMC_MODEL_OWNER);
    if (!process)
        return ESRCH;
    if (!model->setup.is_root && process->user != KP_HWPMC_MODEL_USER)
        return EPERM;
    return attach_tree(model, counter, process->pid);
}

static int detach(void *os, uint32_t id, int32_t pid) {
    model_counter *counter;
    int cause = find(os, id, true, &counter);
    if (cause || !kp_hwpmc_model_process(os, pid))
        return cause ? cause : ESRCH;
    detach_tree(os, counter, pid);
    return 0;
}

static void log_first_state(kp_hwpmc_model *model, int mode) {
    for (size_t i = 0; mode == SS && !model->logged_kernel && i < model->processes.count; i++) {
        const model_process *process = &model->processes.items[i];
        MODEL_LOG(model, false, 20, "wwn", process->pid, 0, process->name, 20U);
        for (size_t k = 0; k < process->threads.count; k++)
            MODEL_LOG(model, false, 18, "wwwwn", process->threads.items[k].tid, process->pid, 0, 0,
                      process->threads.items[k].name, 20U);
    }
    if (!model->logged_kernel) {
        bool is_bare = model->calls.abi == 9;
        MODEL_LOG(model, true, 14, "wwqs", -1, 0, UINT64_C(0xffffffff80200000),
                  is_bare ? "kernel" : "/boot/test/kernel");
        MODEL_LOG(model, true, 14, "wwqs", -1, 0, UINT64_C(0xffffffff82000000),
                  is_bare ? "hwpmc.ko" : "/boot/test/hwpmc.ko");
    }
    model->logged_kernel = true;
    for (size_t i = 0; mode == SS && !model->logged_everyone && i < model->processes.count; i++)
        log_mappings(model, &model->processes.items[i]);
    model->logged_everyone |= mode == SS;
}

static int start(void *os, uint32_t id) {
    kp_hwpmc_model *model = os;
    model_counter *counter;
    int cause = find(model, id, true, &counter);
    if (cause || counter->state == RUNNING)
        return cause;
    if (counter->needs_log && !model->has_log)
        return MODEL_EDOOFUS;
    if (is_sampling(counter->mode))
        log_first_state(model, counter->mode);
    if (!is_system(counter->mode) && !counter->targets.count)
        cause = counter->was_attached ? ESRCH : attach_tree(model, counter, KP_HWPMC_MODEL_OWNER);
    if (!cause)
        counter->state = RUNNING;
    return cause;
}

static int stop(void *os, uint32_t id) {
    model_counter *counter;
    int cause = find(os, id, false, &counter);
    if (cause || counter->state == ALLOCATED)
        return cause ? cause : EINVAL;
    counter->state = STOPPED;
    return 0;
}

static int read_counter(void *os, uint32_t id, uint64_t *value) {
    model_counter *counter;
    int cause = find(os, id, false, &counter);
    if (!cause)
        *value = counter->value;
    return cause;
}

static int release(void *os, uint32_t id) {
    kp_hwpmc_model *model = os;
    model_counter *counter;
    int cause = find(model, id, false, &counter);
    if (cause)
        return cause;
    kp_vector_deinit(&counter->targets);
    *counter = model->counters.items[--model->counters.count];
    return 0;
}

void kp_hwpmc_model_fill_driver(kp_freebsd_calls *calls) {
    calls->attach = attach;
    calls->detach = detach;
    calls->start = start;
    calls->stop = stop;
    calls->read = read_counter;
    calls->release = release;
}
