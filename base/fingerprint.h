// A 128-bit hash of words, for telling runs of them apart without keeping them. Runs that were not
// made for the purpose are far less likely to collide than memory is to fail.
#pragma once

#include "base/bytes.h"

typedef struct {
    uint64_t low, high;
} kp_fingerprint;

// The digits of pi's fraction: any bits that look random would do.
#define KP_EMPTY_FINGERPRINT ((kp_fingerprint){0x243f6a8885a308d3U, 0x13198a2e03707344U})

// A factor of zero does not wipe out the other. The last words are not yet well mixed, so end with
// a step that adds the run's length.
static inline kp_fingerprint kp_fingerprint_add(kp_fingerprint print, uint64_t first,
                                                uint64_t second) {
    uint64_t a = print.low ^ first, b = print.high + second;
    __uint128_t product = (__uint128_t)a * b;
    return (kp_fingerprint){(uint64_t)(product >> 64) + b, (uint64_t)product ^ (a << 32 | a >> 32)};
}
