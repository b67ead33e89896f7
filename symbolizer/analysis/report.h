// The text and JSON of `kprof report`.
#pragma once

#include "symbolizer/analysis/listing.h"

bool kp_report_listing(const kp_profile *profile, const kp_view *view,
                       const kp_listing_settings *settings, kp_buffer *out, kp_log *log,
                       kp_error *error);
// Leaves out branches below smallest_share of the total.
void kp_report_tree(const kp_profile *profile, const kp_view *view, double smallest_share,
                    bool json, kp_buffer *out);
