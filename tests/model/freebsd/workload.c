// What processes do, and what the driver's hooks make of it.
#include "base/text.h"
#include "tests/model/freebsd/state.h"

enum { CALLCHAIN_DEPTH = 128, PROFILING_HZ = 8128 };

model_process *kp_hwpmc_model_process(const kp_hwpmc_model *model, int32_t pid) {
    for (size_t i = 0; i < model->processes.count; i++)
        if (model->processes.items[i].pid == pid)
            return &model->processes.items[i];
    return NULL;
}

static bool is_sampled(const kp_hwpmc_model *model, int32_t pid) {
    for (size_t i = 0; i < model->counters.count; i++)
        if (model->counters.items[i].mode == TS &&
            kp_hwpmc_model_targets(&model->counters.items[i], pid))
            return true;
    return kp_hwpmc_model_samples_everything(model);
}

void kp_hwpmc_model_thread(kp_hwpmc_model *model, int32_t pid, uint32_t tid, const char *name) {
    model_process *process = kp_hwpmc_model_process(model, pid);
    size_t i = 0;
    while (i < process->threads.count && process->threads.items[i].tid != tid)
        i++;
    if (i == process->threads.count) {
        kp_vector_push(&process->threads, (model_thread){tid});
        if (kp_hwpmc_model_samples_everything(model))
            MODEL_LOG(model, true, 18, "wwwwn", tid, pid, 0, 0, process->name, 20U);
    }
    kp_copy_text(process->threads.items[i].name, sizeof process->name, name);
}

void kp_hwpmc_model_fork(kp_hwpmc_model *model, int32_t parent_pid, int32_t pid) {
    const model_process *parent = kp_hwpmc_model_process(model, parent_pid);
    model_process child = {pid, parent_pid, parent->user, .path = parent->path,
                           .arguments = parent->arguments};
    memcpy(child.name, parent->name, sizeof child.name);
    for (size_t i = 0; i < parent->regions.count; i++)
        kp_vector_push(&child.regions, parent->regions.items[i]);
    kp_vector_push(&model->processes, child);
    for (size_t i = 0; i < model->counters.count; i++) {
        model_counter *counter = &model->counters.items[i];
        if (counter->flags & F_DESCENDANTS && kp_hwpmc_model_targets(counter, parent_pid))
            kp_vector_push(&counter->targets, (uint32_t)pid);
    }
    if (is_sampled(model, pid))
        MODEL_LOG(model, false, 11, "ww", parent_pid, pid);
    if (kp_hwpmc_model_samples_everything(model))
        MODEL_LOG(model, true, 20, "wwn", pid, 0, child.name, 20U);
    kp_hwpmc_model_thread(model, pid, KP_HWPMC_MODEL_TID(pid), child.name);
}

// The kernel maps the program and its loader itself, so neither gets a MAP_IN.
void kp_hwpmc_model_exec(kp_hwpmc_model *model, int32_t pid,
                         const kp_hwpmc_model_program *program) {
    model_process *process = kp_hwpmc_model_process(model, pid);
    process->path = program->text.path;
    process->arguments = program->arguments;
    kp_copy_text(process->name, sizeof process->name, kp_base_name(process->path));
    process->threads.count = 1;
    memcpy(process->threads.items[0].name, process->name, sizeof process->name);
    process->regions.count = 0;
    kp_vector_push(&process->regions, program->text);
    if (program->loader.path)
        kp_vector_push(&process->regions, program->loader);
    if (!is_sampled(model, pid))
        return;
    if (model->calls.abi == 9)
        MODEL_LOG(model, true, 9, "wwqs", pid, ~0U, program->entry, process->path);
    else
        MODEL_LOG(model, true, 9, "wwqqs", pid, ~0U,
                  program->loader.path ? program->loader_base : program->base, program->base,
                  process->path);
}

void kp_hwpmc_model_exit(kp_hwpmc_model *model, int32_t pid) {
    if (kp_hwpmc_model_samples_everything(model))
        MODEL_LOG(model, false, 12, "ww", pid, 0xa5a5a5a5);
    for (size_t i = 0; i < model->counters.count; i++)
        kp_hwpmc_model_untarget(&model->counters.items[i], pid);
    for (size_t i = 0; i < model->processes.count; i++)
        if (model->processes.items[i].parent_pid == pid)
            model->processes.items[i].parent_pid = 1;
    model_process *process = kp_hwpmc_model_process(model, pid);
    kp_vector_deinit(&process->threads);
    kp_vector_deinit(&process->regions);
    *process = model->processes.items[--model->processes.count];
}

void kp_hwpmc_model_set_user(kp_hwpmc_model *model, int32_t pid, uint32_t user) {
    kp_hwpmc_model_process(model, pid)->user = user;
}

void kp_hwpmc_model_map(kp_hwpmc_model *model, int32_t pid, kp_freebsd_region region) {
    model_process *process = kp_hwpmc_model_process(model, pid);
    kp_vector_push(&process->regions, region);
    if (is_sampled(model, pid))
        MODEL_LOG(model, true, 14, "wwqs", pid, 0, region.start, region.path);
}

void kp_hwpmc_model_unmap(kp_hwpmc_model *model, int32_t pid, uint64_t start, uint64_t size) {
    model_process *process = kp_hwpmc_model_process(model, pid);
    size_t kept = 0;
    for (size_t i = 0; i < process->regions.count; i++)
        if (process->regions.items[i].start - start >= size)
            process->regions.items[kept++] = process->regions.items[i];
    process->regions.count = kept;
    if (is_sampled(model, pid))
        MODEL_LOG(model, false, 15, "wwqq", pid, 0, start, start + size);
}

static uint64_t ticks_in_this_ms(const kp_hwpmc_model *model, uint64_t hz) {
    return (model->ms + 1) * hz / 1000 - model->ms * hz / 1000;
}

static uint64_t events_in_this_ms(const kp_hwpmc_model *model, const model_counter *counter,
                                  const kp_hwpmc_model_slice *slice) {
    const uint64_t amounts[] = {
        [CYCLES] = KP_HWPMC_MODEL_CYCLES_PER_MS,
        [INSTRUCTIONS] = KP_HWPMC_MODEL_CYCLES_PER_MS / 2,
        [HARD_CLOCK] = ticks_in_this_ms(model, model->setup.hz),
        [PROFILING_CLOCK] = ticks_in_this_ms(model, PROFILING_HZ),
        [FAULTS] = slice->faults_per_ms,
    };
    bool is_selected = counter->selector & (slice->kernel ? SELECT_KERNEL : SELECT_USER);
    return is_selected ? amounts[counter->event->measures] : 0;
}

static void put_frames(kp_buffer *record, const uint64_t *frames, unsigned limit, unsigned *depth) {
    for (; frames && *frames && *depth < limit; frames++, ++*depth)
        kp_buffer_put_u64(record, *frames);
}

static void interrupt(kp_hwpmc_model *model, const model_counter *counter,
                      const model_process *process, const kp_hwpmc_model_slice *slice) {
    bool adds_user = counter->flags & F_USERCALLCHAIN && !process->is_kernel;
    if (slice->kernel && adds_user && slice->stays_in_kernel) {
        model->overwrites++;
        return;
    }
    model_sample sample = {counter->id};
    kp_hwpmc_model_build(model, &sample.record, 16, "wwww", process->pid, slice->tid, counter->id,
                         slice->cpu << 16 | !slice->kernel);
    bool walks = counter->flags & F_CALLCHAIN;
    unsigned depth = 0;
    put_frames(&sample.record, slice->kernel, walks ? CALLCHAIN_DEPTH : 1, &depth);
    if (!slice->kernel || adds_user)
        put_frames(&sample.record, slice->user, walks ? CALLCHAIN_DEPTH - 1 : 1, &depth);
    kp_vector_push(&model->rings[slice->cpu], sample);
}

static model_process *process_of(const kp_hwpmc_model *model, uint32_t tid) {
    for (size_t i = 0; i < model->processes.count; i++)
        for (size_t k = 0; k < model->processes.items[i].threads.count; k++)
            if (model->processes.items[i].threads.items[k].tid == tid)
                return &model->processes.items[i];
    abort();
}

void kp_hwpmc_model_run(kp_hwpmc_model *model, kp_hwpmc_model_slice slice) {
    model_process *process = process_of(model, slice.tid);
    model->cpu = slice.cpu;
    *(slice.kernel ? &process->system_ns : &process->user_ns) += slice.ms * UINT64_C(1000000);
    for (unsigned ms = 0; ms < slice.ms; ms++, model->ms++) {
        kp_hwpmc_model_sweep(model);
        model->ticks += KP_HWPMC_MODEL_CYCLES_PER_MS;
        for (size_t i = 0; i < model->counters.count; i++) {
            model_counter *counter = &model->counters.items[i];
            if (counter->state != RUNNING ||
                (counter->cpu != (int)slice.cpu && !kp_hwpmc_model_targets(counter, process->pid)))
                continue;
            counter->value += events_in_this_ms(model, counter, &slice);
            for (; counter->period && counter->value >= counter->period;
                 counter->value -= counter->period)
                interrupt(model, counter, process, &slice);
        }
    }
}
