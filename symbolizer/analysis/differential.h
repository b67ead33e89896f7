// Joins two profiles into a differential one (see KP_CONTEXT_BASELINE).
#pragma once

#include "formats/profile/view.h"

// Fills an empty profile with the types that both have. Its default value is the later profile's,
// which the earlier must have too; unless the user chose it, it gives way to CPU time where the
// sampling rates differ.
bool kp_differential_init(kp_profile *joined, const kp_profile *before, const kp_profile *after,
                          bool value_was_chosen, kp_error *error);
// Scales the earlier side of each value to the later side's total.
void kp_differential_normalize(kp_profile *joined);
