// Puts hwpmc records in order of time. The driver keeps a buffer for each CPU and writes whole
// buffers, so a sample can come long after the exit of its process. All zeros is empty.
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

typedef struct {
    uint64_t ticks;
    uint64_t place; // In the log; breaks ties.
    size_t offset;  // In bytes.
} kp_hwpmc_held;

typedef struct {
    KP_VECTOR(kp_hwpmc_held) held;
    kp_buffer bytes, spare;
} kp_hwpmc_sorter;

void kp_hwpmc_sorter_deinit(kp_hwpmc_sorter *sorter);
// Copies one whole record. Its header's spare word, which holds stale kernel memory, becomes zero.
void kp_hwpmc_sorter_add(kp_hwpmc_sorter *sorter, kp_bytes record, uint64_t place);

typedef void kp_hwpmc_record_handler(void *context, kp_bytes record);

// Hands over, and forgets, the records stamped up to and including last_tick.
void kp_hwpmc_sorter_release(kp_hwpmc_sorter *sorter, uint64_t last_tick,
                             kp_hwpmc_record_handler *handler, void *context);
