// A closer look at recordings as kp_load reads them. With an observer, other inputs are refused.
#pragma once

#include "symbolizer/load/load.h"
#include "symbolizer/load/placer.h"

typedef struct {
    const kp_recording *recording;
    kp_resolver *resolver;
    const kp_numbered *numbered;
    // Added to this recording's times, it makes them Unix times; 0 when it is the only one.
    uint64_t clock_shift_ns;
    uint64_t from_ns, to_ns; // The part that --since and --until leave, on its own clock.
} kp_open_recording;

// Any function may be NULL. Each is given the request's context.
typedef struct kp_load_observer {
    void (*begin)(void *context, const kp_open_recording *recording);
    // A sample that passed the filters. values is indexed like the profile's types.
    void (*sample)(void *context, const kp_open_recording *recording,
                   const kp_numbered_sample *sample, const int64_t *values);
    void (*end)(void *context, const kp_open_recording *recording);
    bool is_for_sharing; // As in kp_placer_create.
    bool is_quiet;       // The user has been told of loss and damage already.
} kp_load_observer;
