// The kprof program, apart from main so that tests can run it on a model kernel.
#pragma once

#include "src/platform.h"

// Returns the exit status.
int kp_kprof_run(char **argv, const kp_platform *platform);
