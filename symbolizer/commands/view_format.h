// The formats in which a whole profile is written.
#pragma once

#include "base/output.h"
#include "formats/profile/view.h"

// Numbered like the words of --format.
typedef enum {
    KP_FORMAT_PPROF = 1,
    KP_FORMAT_FOLDED,
    KP_FORMAT_HTML,
    KP_FORMAT_SVG,
    KP_FORMAT_PERF_SCRIPT,
} kp_view_format;

// By its extension; folded for any other, and for NULL.
kp_view_format kp_format_of_path(const char *path);
// Writes nothing for perf script text, which is written while the samples are read.
void kp_write_view(kp_view_format format, const kp_profile *profile, const kp_view *view,
                   const char *title, kp_output *output);
