#include "symbolizer/object/inflation.h"

#include "base/memory.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    MAX_RATIO = 1032, // The best that deflate can do.
    MIN_STEP = 64 * 1024,
};

#define MAX_SIZE UINT32_MAX

struct kp_inflation {
    z_stream stream;
    uint8_t *data;
    uint64_t size, filled;
    bool failed;
};

kp_inflation *kp_inflation_create(kp_bytes stream, uint64_t size) {
    if (size > MAX_SIZE || stream.size > MAX_SIZE || size / MAX_RATIO > stream.size)
        return NULL;
    kp_inflation *inflation = kp_new(kp_inflation);
    inflation->size = size;
    inflation->stream.next_in = stream.data;
    inflation->stream.avail_in = (uInt)stream.size;
    // Not kp_alloc: a size that the file made up must not end the program.
    inflation->data = calloc(size + 1, 1);
    if (inflation->data && inflateInit(&inflation->stream) == Z_OK)
        return inflation;
    kp_inflation_destroy(inflation);
    return NULL;
}

void kp_inflation_destroy(kp_inflation *inflation) {
    if (!inflation)
        return;
    inflateEnd(&inflation->stream);
    free(inflation->data);
    free(inflation);
}

bool kp_inflation_reach(kp_inflation *inflation, uint64_t needed, kp_bytes *bytes) {
    needed = KP_MIN(needed, inflation->size);
    if (!inflation->failed && inflation->filled < needed) {
        uint64_t goal = KP_MIN(KP_MAX(needed, inflation->filled + MIN_STEP), inflation->size);
        inflation->stream.next_out = inflation->data + inflation->filled;
        inflation->stream.avail_out = (uInt)(goal - inflation->filled);
        int status = inflate(&inflation->stream, Z_NO_FLUSH);
        inflation->failed =
            inflation->stream.avail_out != 0 || (status != Z_OK && status != Z_STREAM_END);
        inflation->filled = goal;
    }
    *bytes = kp_bytes_of(inflation->data, inflation->size);
    return !inflation->failed;
}
