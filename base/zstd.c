#include "base/zstd.h"

#include "base/memory.h"

#include <dlfcn.h>

// ZSTD_inBuffer and ZSTD_outBuffer.
typedef struct {
    const void *data;
    size_t size, used;
} zstd_buffer;

static bool find(const kp_zstd *zstd, const char *name, void *function) {
    void *address = dlsym(zstd->library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

bool kp_zstd_load(kp_zstd *zstd, const char *library, kp_error *error) {
    static const char *const usual[] = {"libzstd.so.1", "/opt/homebrew/lib/libzstd.1.dylib",
                                        "/usr/local/lib/libzstd.1.dylib",
                                        "/opt/local/lib/libzstd.1.dylib"};
    for (size_t i = 0; !zstd->library && i < (library ? 1 : KP_COUNT(usual)); i++)
        zstd->library = dlopen(library ? library : usual[i], RTLD_NOW | RTLD_LOCAL);
    if (zstd->library && find(zstd, "ZSTD_createDStream", &zstd->create) &&
        find(zstd, "ZSTD_freeDStream", &zstd->destroy) &&
        find(zstd, "ZSTD_decompressStream", &zstd->decompress) &&
        find(zstd, "ZSTD_isError", &zstd->is_error))
        zstd->stream = zstd->create();
    return zstd->stream ||
           kp_fail(error, KP_UNSUPPORTED,
                   "it is compressed with zstd, and libzstd cannot be loaded; install it "
                   "(`apt install libzstd1` or `brew install zstd`), or record without -z");
}

void kp_zstd_unload(kp_zstd *zstd) {
    if (zstd->stream)
        zstd->destroy(zstd->stream);
    if (zstd->library)
        dlclose(zstd->library);
    *zstd = (kp_zstd){0};
}

bool kp_zstd_fill(kp_zstd *zstd, kp_bytes *input, uint8_t *into, size_t size, size_t *written) {
    zstd_buffer from = {input->data, input->size}, to = {into, size};
    do {
        if (zstd->is_error(zstd->decompress(zstd->stream, &to, &from)))
            return false;
    } while (from.used < from.size && to.used < to.size);
    kp_bytes_slice(*input, from.used, input->size - from.used, input);
    *written = to.used;
    return true;
}

bool kp_zstd_decompress(kp_zstd *zstd, kp_bytes *input, kp_buffer *output, size_t limit) {
    size_t written = 0;
    bool ok = kp_zstd_fill(zstd, input, kp_buffer_reserve(output, limit), limit, &written);
    output->size += written;
    return ok;
}
