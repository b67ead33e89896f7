// What ties a stand-in framework to a model kernel. Apple's functions take no context, so each
// library has one variable, which the model's dlopen sets.
#pragma once

#include "src/darwin/calls.h"
#include "tests/model/darwin/chip.h"

typedef struct {
    const kp_darwin_calls *calls;
    const kp_xnu_chip_facts *chip; // NULL when the machine has no event database.
    // Counts a call, given the calls' context, and returns the error that it must fail with.
    int (*enter)(void *context, const char *name);
    int live_objects; // Databases and configurations.
} kp_xnu_host;

extern kp_xnu_host *kp_xnu_framework_host;
