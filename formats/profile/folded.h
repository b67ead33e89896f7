// Folded stacks: one `root;...;leaf COUNT` line for each distinct stack.
#pragma once

#include "base/log.h"
#include "base/output.h"
#include "formats/profile/view.h"

// Lines are merged after escaping and sorted bytewise; those that sum to 0 are left out. As with
// every writer, a write error shows when the caller commits the output.
void kp_folded_write(const kp_profile *profile, const kp_view *view, kp_output *output);
