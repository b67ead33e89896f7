// What a running agent has to say. Each change goes to the control file, and a new trouble to the
// log, once however long it lasts.
#pragma once

#include "base/log.h"
#include "src/agent/control.h"
#include "src/agent/plan.h"

typedef struct {
    const kp_control *control;
    kp_log *log;
    kp_facts facts;
} kp_bulletin;

void kp_bulletin_init(kp_bulletin *bulletin, const kp_control *control, const kp_agent_plan *plan,
                      kp_log *log);
void kp_bulletin_deinit(kp_bulletin *bulletin);

// reason is empty when the agent is doing what was planned.
void kp_bulletin_set_state(kp_bulletin *bulletin, const char *state, const char *reason);
// key is that of an error in control.h. An outcome of kind KP_OK clears it.
void kp_bulletin_set_outcome(kp_bulletin *bulletin, const char *key, const kp_error *outcome);
