// Who owns kdebug and kperf: bsd/kern/kern_ktrace.c.
#include "tests/model/darwin/state.h"

#include "base/text.h"

int kp_xnu_owning_pid(kp_xnu *xnu) {
    // A dead owner is only forgotten. What it set up goes on.
    if (xnu->ktrace.owner && xnu->ktrace.owner->state != ALIVE)
        xnu->ktrace.owner = NULL;
    return xnu->ktrace.owner ? xnu->ktrace.owner->pid : 0;
}

static void reset_subsystems(kp_xnu *xnu, uint32_t mask) {
    xnu->ktrace.active_mask &= ~mask;
    if (mask & OWNS_KPERF)
        kp_xnu_kperf_reset(xnu);
    if (mask & OWNS_KDEBUG)
        kp_xnu_kdebug_reset(xnu);
}

void kp_xnu_reset(kp_xnu *xnu, uint32_t subsystem) {
    reset_subsystems(xnu, subsystem);
    if (!xnu->ktrace.active_mask) {
        xnu->ktrace.owner = NULL;
        xnu->ktrace.state = OWNER_NONE;
    }
}

int kp_xnu_configure(kp_xnu *xnu, xnu_process *caller, uint32_t subsystem) {
    xnu_ktrace *ktrace = &xnu->ktrace;
    if (caller != ktrace->owner) {
        if (caller == ktrace->background && ktrace->state == OWNER_FOREGROUND)
            return EBUSY;
        if (kp_xnu_owning_pid(xnu) && ktrace->state != OWNER_BACKGROUND)
            return EBUSY;
        if (caller->uid != 0)
            return EPERM;
        if (ktrace->state == OWNER_BACKGROUND && caller != ktrace->background)
            reset_subsystems(xnu, ktrace->active_mask);
        ktrace->state = caller == ktrace->background ? OWNER_BACKGROUND : OWNER_FOREGROUND;
        ktrace->owner = caller;
        kp_copy_text(ktrace->configured_by, sizeof ktrace->configured_by, caller->name);
    }
    ktrace->active_mask |= subsystem;
    return 0;
}

int kp_xnu_read_check(const kp_xnu *xnu, const xnu_process *caller) {
    return caller == xnu->ktrace.owner || caller->uid == 0 ? 0 : EPERM;
}
