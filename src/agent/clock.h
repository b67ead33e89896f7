// Time as a laptop has it: the machine sleeps, and its date is set.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t awake_ns;  // Stands still during sleep, as the samples' clock does.
    uint64_t steady_ns; // Goes on during sleep, and cannot be set.
    uint64_t unix_ns;
} kp_moment;

typedef struct kp_clock kp_clock;
struct kp_clock {
    kp_moment (*now)(kp_clock *clock);
    // Any signal ends it early.
    void (*sleep_ms)(kp_clock *clock, unsigned milliseconds);
};

kp_clock kp_real_clock(void);

// Whether the machine slept or its date was set in between, so that samples would be misdated.
bool kp_date_has_jumped(kp_moment earlier, kp_moment later);
// The Unix time to measure windows' age from. A date that is set forwards must not empty the store,
// so it is believed only once it has stood for a day. believed holds the state, and starts as now.
uint64_t kp_cautious_date(kp_moment *believed, kp_moment now);
