#include "tests/src/freebsd/rig.h"

#include "base/text.h"

kp_freebsd_rig *kp_freebsd_rig_create(kp_hwpmc_model_setup setup) {
    kp_freebsd_rig *rig = kp_new(kp_freebsd_rig);
    rig->model = kp_hwpmc_model_create(setup);
    rig->platform = kp_freebsd_platform(kp_hwpmc_model_calls(rig->model));
    rig->plan = (kp_plan){{KP_TARGET_LAUNCHED, 1, {KP_RIG_PID}, KP_HWPMC_MODEL_OWNER}, 1000};
    rig->capture = kp_capture_create();
    kp_hwpmc_model_fork(rig->model, KP_HWPMC_MODEL_OWNER, KP_RIG_PID);
    return rig;
}

void kp_freebsd_rig_destroy(kp_freebsd_rig *rig) {
    if (rig->source)
        rig->source->destroy(rig->source);
    const char *complaint = kp_hwpmc_model_complaint(rig->model);
    cr_assert_null(complaint, "%s", complaint);
    kp_hwpmc_model_destroy(rig->model);
    kp_capture_destroy(rig->capture);
    free(rig);
}

bool kp_freebsd_rig_try_start(kp_freebsd_rig *rig, kp_error *error) {
    rig->source = rig->platform.create_source(&rig->platform, &rig->plan, kp_test_log(), error);
    return rig->source && rig->source->start(rig->source, rig->capture->sink, error);
}

void kp_freebsd_rig_start(kp_freebsd_rig *rig) {
    kp_error error;
    kp_assert_ok(kp_freebsd_rig_try_start(rig, &error));
}

void kp_freebsd_rig_drain(kp_freebsd_rig *rig, unsigned ms) {
    const kp_freebsd_calls *calls = rig->platform.calls;
    uint64_t end = calls->ticks(calls->os) + (uint64_t)ms * KP_HWPMC_MODEL_CYCLES_PER_MS;
    kp_error error;
    do
        kp_assert_ok(rig->source->drain(rig->source, rig->capture->sink, 100, &error));
    while (calls->ticks(calls->os) < end);
}

void kp_freebsd_rig_stop(kp_freebsd_rig *rig) {
    kp_error error;
    kp_assert_ok(rig->source->stop(rig->source, rig->capture->sink, &error));
    cr_assert_null(kp_hwpmc_model_complaint(rig->model));
    kp_capture_finish(rig->capture);
}

void kp_freebsd_rig_spin(kp_freebsd_rig *rig, uint32_t tid, unsigned cpu, unsigned ms) {
    kp_hwpmc_model_run(rig->model, (kp_hwpmc_model_slice){tid, cpu, ms, KP_FRAMES(0x201000)});
}

kp_event_choice kp_freebsd_rig_event(const char *name, uint64_t period) {
    kp_event_choice choice = {.user = true, .kernel = true, .period = period};
    kp_copy_text(choice.label, sizeof choice.label, name);
    kp_copy_text(choice.name, sizeof choice.name, name);
    return choice;
}

// pmcstat closes the log without flushing it, so CLOSELOG is not its last record.
void kp_freebsd_rig_pmcstat(kp_freebsd_rig *rig, void (*workload)(kp_freebsd_rig *rig),
                            kp_buffer *log) {
    const kp_freebsd_calls *calls = rig->platform.calls;
    const kp_pmc_request request = {"cpu_clk_unhalted.thread_p", KP_HWPMC_PROCESS_SAMPLING, 0x182,
                                    -1, KP_HWPMC_MODEL_CYCLES_PER_MS};
    int ends[2] = {-1, -1};
    uint32_t id = 0;
    cr_assert(!calls->init(calls->os) && !calls->open_pipe(calls->os, ends) &&
              !calls->configure_log(calls->os, ends[1]) &&
              !calls->allocate(calls->os, &request, &id) &&
              !calls->attach(calls->os, id, KP_RIG_PID) && !calls->start(calls->os, id));
    workload(rig);
    // The last sample on each CPU waits for a clock tick.
    for (unsigned cpu = 0; cpu < KP_HWPMC_MODEL_CPUS; cpu++)
        kp_freebsd_rig_spin(rig, KP_HWPMC_MODEL_TID(KP_HWPMC_MODEL_SHELL), cpu, 1);
    cr_assert(!calls->close_log(calls->os));
    for (size_t size = 1; size; log->size += size) {
        size = 4096;
        cr_assert(!calls->read_pipe(calls->os, ends[0], kp_buffer_reserve(log, size), &size, 1));
    }
    cr_assert(!calls->release(calls->os, id) && !calls->configure_log(calls->os, -1));
    calls->close_pipe(calls->os, ends[0]);
    calls->close_pipe(calls->os, ends[1]);
}
