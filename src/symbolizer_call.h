// Runs kprof-symbolizer as a child, for commands that go on afterwards.
#pragma once

#include "src/forward.h"

// words ends with NULL. The rest is as for kp_run_program.
int kp_call_symbolizer(const char *const *words, int stdout_descriptor, kp_error *error);
