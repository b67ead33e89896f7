// One ring for each CPU, into which all events on that CPU write. Each ring belongs to a dummy
// event on kprof itself, so it is there before any target's event and never hangs up.
#pragma once

#include "base/buffer.h"
#include "src/linux/platform.h"

typedef struct {
    int descriptor, cpu;
    struct perf_event_mmap_page *control;
    bool was_full; // Since the kernel last told of a loss.
} kp_ring;

// All zeros is empty.
typedef struct {
    KP_VECTOR(kp_ring) list;
    size_t size; // Of each ring's data.
    struct pollfd *polled;
    kp_buffer wrapped;
} kp_rings;

// Takes smaller rings if the limit on locked memory demands it. Close them whatever the result.
bool kp_rings_open(kp_rings *rings, const kp_linux_calls *calls, size_t wanted_size,
                   kp_error *error);
void kp_rings_close(kp_rings *rings);
// True if the time ran out; false if a ring is a quarter full, or a signal came.
bool kp_rings_wait(kp_rings *rings, unsigned timeout_ms);

typedef void kp_ring_reader(void *context, kp_bytes record);

void kp_rings_read(kp_rings *rings, kp_ring_reader *reader, void *context);
