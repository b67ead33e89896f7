// A zlib stream that is inflated only as far as it is read.
#pragma once

#include "base/bytes.h"

typedef struct kp_inflation kp_inflation;

// NULL when the stream cannot hold that size, or memory for it is refused. The stream is borrowed.
kp_inflation *kp_inflation_create(kp_bytes stream, uint64_t size);
void kp_inflation_destroy(kp_inflation *inflation);

// Gives the whole size, with at least the first `needed` bytes filled in. False for damage.
bool kp_inflation_reach(kp_inflation *inflation, uint64_t needed, kp_bytes *bytes);
