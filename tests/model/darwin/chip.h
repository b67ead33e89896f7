// The CPUs that the model can be, with a few events from each one's database.
#pragma once

#include "tests/model/darwin/script.h"

enum { KP_XNU_NOT_FIXED = -1 };

typedef struct {
    const char *name, *alias, *description;
    kp_xnu_event counts; // KP_XNU_EVENT_COUNT for an event that never happens.
    uint16_t selector;   // On Intel, with the unit mask in the high byte.
    uint32_t counters;   // The absolute counters that can host it.
    int fixed_counter;
    const char *fallback; // A fixed event's configurable twin.
} kp_xnu_chip_event;

typedef struct {
    const char *brand, *database;
    bool is_intel;
    uint32_t family;
    uint32_t timebase_numerator, timebase_denominator;
    uint32_t fixed_count, configurable_count;
    uint32_t selector_mask;
    const kp_xnu_chip_event *events;
    size_t event_count;
} kp_xnu_chip_facts;

// By kp_xnu_chip.
extern const kp_xnu_chip_facts kp_xnu_chips[3];
