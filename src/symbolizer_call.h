// Runs kprof-symbolizer as a child, for commands that go on afterwards.
#pragma once

#include "src/forward.h"

// words ends with NULL. As kp_run_program, but any status other than 0 sets the error.
int kp_call_symbolizer(const char *const *words, int stdout_descriptor, kp_error *error);
// What it printed, for the caller to free; NULL unless it succeeded.
char *kp_ask_symbolizer(const char *const *words, kp_error *error);
