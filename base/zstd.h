// Streaming zstd decompression through the system's library. It is loaded only when a file needs
// it, so that neither program links it. All zeros is not loaded.
#pragma once

#include "base/buffer.h"

typedef struct {
    void *library, *stream;
    void *(*create)(void);
    size_t (*destroy)(void *stream);
    size_t (*decompress)(void *stream, void *output, void *input);
    unsigned (*is_error)(size_t result);
} kp_zstd;

// Takes a library's name, or NULL to try the usual ones. Unload whatever the result.
bool kp_zstd_load(kp_zstd *zstd, const char *library, kp_error *error);
void kp_zstd_unload(kp_zstd *zstd);
// Takes what it can off the input, which may hold several frames, and writes at most size bytes;
// more may follow if it writes that many. False for damage.
bool kp_zstd_fill(kp_zstd *zstd, kp_bytes *input, uint8_t *into, size_t size, size_t *written);
// The same, appending to a buffer.
bool kp_zstd_decompress(kp_zstd *zstd, kp_bytes *input, kp_buffer *output, size_t limit);
