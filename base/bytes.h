// Borrowed byte ranges and unaligned little-endian loads.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "kprof needs a little-endian host");
_Static_assert(sizeof(size_t) == 8, "kprof needs a 64-bit host");

typedef struct {
    const uint8_t *data;
    size_t size;
} kp_bytes;

static inline kp_bytes kp_bytes_of(const void *data, size_t size) {
    return (kp_bytes){data, size};
}

// NULL counts as empty.
static inline kp_bytes kp_bytes_of_string(const char *text) {
    return kp_bytes_of(text, text ? strlen(text) : 0);
}

static inline bool kp_bytes_equal(kp_bytes a, kp_bytes b) {
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

// False when the range does not lie inside whole.
static inline bool kp_bytes_slice(kp_bytes whole, uint64_t offset, uint64_t size, kp_bytes *part) {
    if (offset > whole.size || size > whole.size - offset)
        return false;
    *part = (kp_bytes){whole.data ? whole.data + offset : NULL, size};
    return true;
}

static inline uint16_t kp_load_u16(const void *at) {
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint32_t kp_load_u32(const void *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint64_t kp_load_u64(const void *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

// Maps a wrapped difference to a small number whichever its sign, for variable-length coding.
static inline uint64_t kp_zigzag(uint64_t difference) {
    return difference << 1 ^ (0 - (difference >> 63));
}

static inline uint64_t kp_unzigzag(uint64_t coded) {
    return coded >> 1 ^ (0 - (coded & 1));
}
