#include "src/darwin/session.h"

bool kp_darwin_session_init(kp_darwin_session *session, const kp_darwin_calls *calls, kp_log *log,
                            kp_error *error) {
    *session = (kp_darwin_session){.calls = calls,
                                   .log = log,
                                   .events = {.calls = calls, .machine = &session->machine},
                                   .counters = {.events = &session->events},
                                   .trace = {.calls = calls, .machine = &session->machine}};
    return kp_darwin_machine_read(&session->machine, calls, error);
}

void kp_darwin_session_deinit(kp_darwin_session *session) {
    kp_error error;
    if (!kp_darwin_session_release(session, &error) && error.kind != KP_BUSY)
        kp_warn(session->log, "%s", error.message);
    kp_darwin_counters_deinit(&session->counters);
    kp_darwin_events_deinit(&session->events);
}

bool kp_darwin_session_claim(kp_darwin_session *session, kp_error *error) {
    bool was_abandoned = kp_darwin_trace_is_abandoned(session->calls);
    if (!kp_darwin_trace_claim(&session->trace, error))
        return false;
    if (was_abandoned)
        kp_darwin_counters_undo_abandoned(&session->counters);
    return true;
}

bool kp_darwin_session_release(kp_darwin_session *session, kp_error *error) {
    if (kp_darwin_trace_release(&session->trace, kp_darwin_counters_undo, &session->counters,
                                error))
        return true;
    if (error->kind != KP_BUSY)
        kp_error_remedy(error, "run `kprof doctor --reset`");
    return false;
}

uint64_t kp_darwin_session_ticks(const kp_darwin_session *session) {
    return session->calls->mach_absolute_time(session->calls->context);
}
