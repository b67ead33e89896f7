// Counter values as read() and samples give them, in any read_format.
#pragma once

#include "base/cursor.h"

// What the format leaves out is zero.
typedef struct {
    uint64_t value, id, lost;
} kp_perf_count;

typedef struct {
    uint64_t format, enabled_ns, running_ns;
    size_t count;   // Of members, the leader first.
    kp_bytes bytes; // All of the reading.
} kp_perf_reading;

// On failure, which shows in the cursor, there are no members.
kp_perf_reading kp_perf_reading_take(kp_cursor *cursor, uint64_t format);
kp_perf_count kp_perf_reading_member(const kp_perf_reading *reading, size_t index);
// What a counter that had to share the hardware would have shown. False if it never ran.
bool kp_perf_reading_scale(const kp_perf_reading *reading, uint64_t value, uint64_t *scaled);
