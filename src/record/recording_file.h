// Where a live recording goes. It is opened under a temporary name, so that a failed start changes
// nothing, and takes its real name once sampling runs, so that it survives a killed recorder.
#pragma once

#include "base/output.h"

typedef struct {
    kp_output output;
    char *path; // Of a regular file, with links resolved; NULL for a pipe or a device.
    char *old_path;
    bool is_in_place, moved_old;
} kp_recording_file;

// Call kp_recording_file_deinit whatever the result.
bool kp_recording_file_open(kp_recording_file *file, const char *path, kp_error *error);
void kp_recording_file_deinit(kp_recording_file *file);

// True if it is where standard output goes, which a command must then not write to.
bool kp_recording_file_is_stdout(const kp_recording_file *file);
// Gives the file its name, and the one that had it the suffix .old. Comes before any writing.
bool kp_recording_file_put_in_place(kp_recording_file *file, kp_error *error);
bool kp_recording_file_close(kp_recording_file *file, kp_error *error);
// After a failure to write: removes the file, and gives the old one its name back.
void kp_recording_file_withdraw(kp_recording_file *file);
