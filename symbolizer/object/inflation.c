#include "symbolizer/object/inflation.h"

#include "base/memory.h"
#include "base/zstd.h"

#define ZLIB_CONST
#include <zlib.h>

enum { MIN_STEP = 64 * 1024 };

#define MAX_SIZE UINT32_MAX

// The best that each method can do.
static const uint64_t max_ratios[] = {[KP_COMPRESSION_ZLIB] = 1032, [KP_COMPRESSION_ZSTD] = 32768};

static const char damaged[] = "a compressed section is damaged or too large";

struct kp_inflation {
    kp_compression method;
    z_stream zlib;
    kp_zstd zstd;
    kp_bytes zstd_input;
    uint8_t *data;
    uint64_t size, filled;
    const char *failure;
};

static const char *start(kp_inflation *inflation, kp_bytes stream, uint64_t size) {
    if (size > MAX_SIZE || stream.size > MAX_SIZE ||
        size / max_ratios[inflation->method] > stream.size)
        return damaged;
    // Not kp_alloc: a size that the file made up must not end the program.
    inflation->data = calloc(size + 1, 1);
    if (!inflation->data)
        return damaged;
    inflation->size = size;
    if (inflation->method == KP_COMPRESSION_ZLIB) {
        inflation->zlib =
            (z_stream){.next_in = stream.data, .avail_in = (uInt)stream.size, KP_ZLIB_ALLOCATOR};
        return inflateInit(&inflation->zlib) == Z_OK ? NULL : damaged;
    }
    kp_error error;
    inflation->zstd_input = stream;
    return kp_zstd_load(&inflation->zstd, NULL, &error)
               ? NULL
               : "its sections are compressed with zstd, and libzstd is not installed";
}

kp_inflation *kp_inflation_create(kp_compression method, kp_bytes stream, uint64_t size) {
    kp_inflation *inflation = kp_new(kp_inflation);
    inflation->method = method;
    inflation->failure = start(inflation, stream, size);
    return inflation;
}

void kp_inflation_destroy(kp_inflation *inflation) {
    if (!inflation)
        return;
    inflateEnd(&inflation->zlib);
    kp_zstd_unload(&inflation->zstd);
    free(inflation->data);
    free(inflation);
}

static bool inflate_more(kp_inflation *inflation, size_t size) {
    uint8_t *into = inflation->data + inflation->filled;
    inflation->filled += size;
    if (inflation->method == KP_COMPRESSION_ZSTD) {
        size_t written;
        return kp_zstd_fill(&inflation->zstd, &inflation->zstd_input, into, size, &written) &&
               written == size;
    }
    inflation->zlib.next_out = into;
    inflation->zlib.avail_out = (uInt)size;
    int status = inflate(&inflation->zlib, Z_NO_FLUSH);
    return !inflation->zlib.avail_out && (status == Z_OK || status == Z_STREAM_END);
}

const char *kp_inflation_reach(kp_inflation *inflation, uint64_t needed, kp_bytes *bytes) {
    needed = KP_MIN(needed, inflation->size);
    if (!inflation->failure && inflation->filled < needed) {
        uint64_t goal = KP_MIN(KP_MAX(needed, inflation->filled + MIN_STEP), inflation->size);
        if (!inflate_more(inflation, goal - inflation->filled))
            inflation->failure = damaged;
    }
    *bytes = kp_bytes_of(inflation->data, inflation->size);
    return inflation->failure;
}
