#pragma once

#include "base/memory.h"

// Refuses an output path that is one of the inputs, as a view cannot give its recording back.
// NULL is standard output, and no inputs means the default recording.
bool kp_spare_inputs(const char *output, kp_strings inputs, kp_error *error);
