// A profile's values and shortcomings, in words that every view shares.
#pragma once

#include "base/units.h"
#include "formats/profile/profile.h"

// As a time, a size or a count, by the type's unit.
kp_shown kp_show_value(const kp_value_type *type, double value);
// Appends a line each for loss, damage and time that was not recorded, where they apply.
void kp_put_caveats(kp_buffer *out, const kp_profile *profile);
