// A store's ledger, held by one pusher at a time.
#pragma once

#include "formats/push/ledger.h"

typedef struct {
    kp_ledger ledger;
    char *path;
    int descriptor;
    kp_buffer lines; // Put lines here, then call kp_ledger_file_append.
} kp_ledger_file;

// KP_BUSY while another process holds it. Close it whatever the result.
bool kp_ledger_file_open(kp_ledger_file *file, const char *store, const char *url, kp_error *error);
void kp_ledger_file_close(kp_ledger_file *file);

// The lines are on the disk, and applied to the ledger, when it returns.
bool kp_ledger_file_append(kp_ledger_file *file, kp_error *error);
// Replaces the file by a summary of these windows if that is much shorter. Only close may follow.
bool kp_ledger_file_shorten(kp_ledger_file *file, const kp_strings *windows, kp_error *error);
