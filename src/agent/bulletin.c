#include "src/agent/bulletin.h"

void kp_bulletin_init(kp_bulletin *bulletin, const kp_control *control, const kp_agent_plan *plan,
                      kp_log *log) {
    *bulletin = (kp_bulletin){control, log};
    kp_facts_set_number(&bulletin->facts, KP_AGENT_FREQUENCY, plan->sampling.frequency);
    kp_facts_set_number(&bulletin->facts, KP_AGENT_RECORD_FOR, plan->record_for_ns);
    kp_facts_set_number(&bulletin->facts, KP_AGENT_EVERY, plan->every_ns);
    kp_facts_set_number(&bulletin->facts, KP_AGENT_KEEP, plan->keep_ns);
    kp_facts_set_number(&bulletin->facts, KP_AGENT_MAX_SIZE, plan->max_size);
    kp_bulletin_set_state(bulletin, "resting", "");
}

void kp_bulletin_deinit(kp_bulletin *bulletin) {
    kp_facts_deinit(&bulletin->facts);
}

static bool change(kp_bulletin *bulletin, const char *key, const char *text) {
    const char *old = kp_facts_text(&bulletin->facts, key);
    if (strcmp(old ? old : "", text) == 0)
        return false;
    kp_facts_set_text(&bulletin->facts, key, text);
    return true;
}

void kp_bulletin_set_state(kp_bulletin *bulletin, const char *state, const char *reason) {
    bool has_new_reason = change(bulletin, KP_AGENT_REASON, reason);
    if (change(bulletin, KP_AGENT_STATE, state) || has_new_reason)
        kp_control_publish(bulletin->control, &bulletin->facts);
    if (has_new_reason && *reason)
        kp_note(bulletin->log, "not sampling: %s", reason);
}

void kp_bulletin_set_outcome(kp_bulletin *bulletin, const char *key, const kp_error *outcome) {
    if (!change(bulletin, key, outcome->kind ? outcome->message : ""))
        return;
    kp_control_publish(bulletin->control, &bulletin->facts);
    if (outcome->kind)
        kp_warn(bulletin->log, "%s", outcome->message);
}
