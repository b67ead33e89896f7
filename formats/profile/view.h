// How a profile is shown. Every writer and analysis takes one.
#pragma once

#include "formats/profile/profile.h"

// Numbered like the words of --split.
typedef enum {
    KP_SPLIT_DEFAULT, // By process.
    KP_SPLIT_PROCESS,
    KP_SPLIT_PID,
    KP_SPLIT_THREAD,
    KP_SPLIT_NONE,
} kp_split;

typedef struct {
    kp_split split;
    bool tag_frames;
    size_t value; // An index into the profile's types.
} kp_view;
