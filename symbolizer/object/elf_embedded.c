// Fedora and its relatives keep a stripped binary's local symbols in .gnu_debugdata: an ELF file
// compressed with xz. liblzma is loaded only for such a binary.
#include "symbolizer/object/elf.h"
#include "symbolizer/object/layout.h"

#include <dlfcn.h>

enum { XZ_OK = 0, XZ_NEEDS_ROOM = 10, MAX_SIZE = 256 << 20, USUAL_RATIO = 8 };

// lzma_stream_buffer_decode.
typedef int xz_decoder(uint64_t *memory_limit, uint32_t flags, const void *allocator,
                       const uint8_t *input, size_t *input_used, size_t input_size, uint8_t *output,
                       size_t *output_used, size_t output_size);

static void *load_liblzma(void) {
    static const char *const names[] = {"liblzma.so.5", "liblzma.5.dylib"};
    void *library = NULL;
    for (size_t i = 0; !library && i < KP_COUNT(names); i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
    return library;
}

static bool decompress(xz_decoder *decode, kp_bytes stream, kp_buffer *into) {
    int status = XZ_NEEDS_ROOM;
    for (size_t room = stream.size; status == XZ_NEEDS_ROOM && room < MAX_SIZE;) {
        room = KP_MIN(room * USUAL_RATIO, MAX_SIZE);
        uint64_t memory_limit = MAX_SIZE;
        size_t used = 0, written = 0;
        status = decode(&memory_limit, 0, NULL, stream.data, &used, stream.size,
                        kp_buffer_reserve(into, room), &written, room);
        into->size = status == XZ_OK ? written : 0;
    }
    return status == XZ_OK;
}

kp_object *kp_elf_embedded(kp_object *object) {
    kp_section section;
    if (object->embedded || !kp_object_section(object, ".gnu_debugdata", &section))
        return object->embedded;
    void *library = load_liblzma();
    xz_decoder *decode = NULL;
    if (library)
        *(void **)&decode = dlsym(library, "lzma_stream_buffer_decode");
    kp_error error;
    if (decode && decompress(decode, section.bytes, &object->embedded_bytes) &&
        kp_is_elf(kp_buffer_bytes(&object->embedded_bytes)))
        object->embedded = kp_elf_create(kp_buffer_bytes(&object->embedded_bytes), &error);
    if (!object->embedded || object->embedded->damage)
        kp_object_note_damage(
            object, decode
                        ? "its .gnu_debugdata is damaged, or above the limit of 256 MB"
                        : "its .gnu_debugdata is compressed with xz, and liblzma is not installed");
    if (library)
        dlclose(library);
    return object->embedded;
}
