// The call tree of one value, by frame name, cut off where branches become too small to show.
#pragma once

#include "formats/profile/frames.h"

typedef struct {
    uint32_t frame; // One of those that were merged here.
    uint32_t depth; // From 0.
    int64_t total, self;
    int64_t before; // In a differential profile, which total and self leave out.
    int64_t offset; // The sum of what lies to its left.
} kp_call;

typedef struct {
    KP_VECTOR(kp_call) calls; // Depth first, the largest callee first.
    int64_t total;
} kp_call_tree;

// Leaves out calls whose total is below this share of the whole. The caller frees calls.
kp_call_tree kp_call_tree_build(kp_frames *frames, size_t value, double smallest_share);
