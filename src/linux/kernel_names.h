// Names from /proc/kallsyms for the kernel addresses that samples hit. All zeros is empty.
#pragma once

#include "base/arena.h"
#include "base/log.h"
#include "base/map.h"
#include "base/memory.h"
#include "formats/recording/sink.h"

#define KP_KALLSYMS "/proc/kallsyms"

typedef struct {
    kp_map hits; // Addresses; the caller adds them.
    KP_VECTOR(struct kp_kernel_symbol) symbols;
    kp_arena strings;
    // Symbols in this range are the kernel's own, which never change, and have been read.
    uint64_t settled_start, settled_end;
    bool skips_modules; // The caller may set it.
    bool are_hidden;
} kp_kernel_names;

void kp_kernel_names_deinit(kp_kernel_names *names);
// Sends the symbols that cover the hits, and forgets the hits. Reads the list only as far as they
// demand. With no hits it does nothing.
void kp_kernel_names_attach(kp_kernel_names *names, const char *list_path, kp_sink *sink,
                            kp_log *log);
// 0 when it is absent or addresses are hidden.
uint64_t kp_kernel_symbol_address(const char *list_path, const char *name);
