// What the commands that look into one recording share.
#pragma once

#include "base/command.h"
#include "base/output.h"
#include "formats/recording/reader.h"

typedef struct {
    const void *settings;
    kp_input input;
    kp_reader *reader;
    kp_output output; // Standard output.
    kp_log *log;
} kp_one_recording;

// Opens the invocation's FILE and runs the job, which reads it. Then warns if the file is not
// complete, or fails if strict. Returns the exit status.
int kp_run_on_recording(kp_invocation *invocation, unsigned output_flags, bool strict,
                        bool (*job)(kp_one_recording *recording, kp_error *error));
