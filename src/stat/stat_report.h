// The figures of `kprof stat`, for people and for scripts.
#pragma once

#include "src/stat/figures.h"

// command is NULL unless one was launched.
void kp_stat_write_text(const kp_figures *figures, const char *command, kp_buffer *out);
void kp_stat_write_json(const kp_figures *figures, const char *command, kp_buffer *out);
