// Runs a producer ahead on another thread, so that two stages of one job use two cores. The
// producer fills buffers, and the caller's thread consumes them in order.
#pragma once

#include "base/buffer.h"

typedef struct kp_relay kp_relay;

typedef struct {
    void (*produce)(void *context, kp_relay *relay);
    // False makes the producer stop.
    bool (*consume)(void *context, kp_bytes produced);
    void *context;
    bool is_small; // Not worth a thread: the two take turns on the caller's.
} kp_relay_job;

// Returns when both have finished.
void kp_relay_run(const kp_relay_job *job);

// For the producer: the buffer to append to. It changes at each kp_relay_offer.
kp_buffer *kp_relay_buffer(kp_relay *relay);
// Says that the buffer ends where the consumer can take it. False once the consumer has stopped.
bool kp_relay_offer(kp_relay *relay);
