// A compressed section that is inflated only as far as it is read.
#pragma once

#include "base/bytes.h"

typedef struct kp_inflation kp_inflation;

typedef enum { KP_COMPRESSION_ZLIB, KP_COMPRESSION_ZSTD } kp_compression;

// The stream is borrowed.
kp_inflation *kp_inflation_create(kp_compression method, kp_bytes stream, uint64_t size);
void kp_inflation_destroy(kp_inflation *inflation);

// Gives the whole size, with at least the first `needed` bytes filled in. Returns NULL, or a phrase
// that says why it cannot.
const char *kp_inflation_reach(kp_inflation *inflation, uint64_t needed, kp_bytes *bytes);
