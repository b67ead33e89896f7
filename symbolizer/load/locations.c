#include "symbolizer/load/locations.h"

#include "base/text.h"

#include <inttypes.h>

enum { MAX_INLINE_DEPTH = 512, RECENT_FUNCTIONS = 8192 };

typedef struct {
    kp_source_frame frame;
    uint32_t function;
} recent_function;

// A resolver's strings stay put, so what was seen before is known by its pointers, without hashing
// any text.
struct kp_namer {
    kp_profile *profile;
    kp_library *library;
    kp_resolver *resolver;
    const kp_load_settings *settings;
    const kp_place *last_place;
    uint32_t last_image;
    recent_function recent[RECENT_FUNCTIONS];
};

kp_namer *kp_namer_create(kp_profile *profile, kp_library *library, kp_resolver *resolver,
                          const kp_load_settings *settings) {
    kp_namer *namer = kp_new(kp_namer);
    namer->profile = profile;
    namer->library = library;
    namer->resolver = resolver;
    namer->settings = settings;
    return namer;
}

void kp_namer_destroy(kp_namer *namer) {
    free(namer);
}

static kp_code_kind code_kind(const kp_placed_frame *frame, const kp_image *image,
                              const char *path) {
    static const char *const system_folders[] = {
        "/System/", "/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/bin/", "/sbin/",
    };
    if (frame->flags & KP_FRAME_KERNEL)
        return KP_CODE_KERNEL;
    if (!image)
        return KP_CODE_OWN;
    if (image->kind == KP_IMAGE_JIT)
        return KP_CODE_JIT;
    if (image->kind != KP_IMAGE_FILE)
        return KP_CODE_SYSTEM;
    for (size_t i = 0; i < KP_COUNT(system_folders); i++)
        if (kp_starts_with(path, system_folders[i]))
            return KP_CODE_SYSTEM;
    return KP_CODE_OWN;
}

static uint32_t add_image(kp_namer *namer, const kp_place *place) {
    const kp_place *last = namer->last_place;
    if (last && last->path == place->path && kp_bytes_equal(last->id, place->id) &&
        last->is_program == place->is_program)
        return namer->last_image;
    kp_buffer id = {0};
    kp_put_hex(&id, place->id);
    namer->last_place = place;
    namer->last_image = kp_profile_add_image(
        namer->profile, (kp_image_file){place->path, kp_buffer_text(&id), place->is_program});
    kp_buffer_deinit(&id);
    return namer->last_image;
}

static uint32_t add_function(kp_namer *namer, const kp_source_frame *frame) {
    uint64_t hash = kp_hash_mix((uintptr_t)frame->linkage_name + (uintptr_t)frame->file,
                                (uintptr_t)frame->name);
    recent_function *recent = &namer->recent[hash % RECENT_FUNCTIONS];
    const kp_source_frame *seen = &recent->frame;
    if (seen->linkage_name != frame->linkage_name || seen->name != frame->name ||
        seen->file != frame->file || seen->start_line != frame->start_line) {
        kp_function function = {
            kp_library_display_name(namer->library, frame, namer->settings->full_names),
            frame->linkage_name, frame->file, frame->start_line};
        *recent = (recent_function){*frame, kp_profile_add_function(namer->profile, function)};
    }
    return recent->function;
}

// image_name may be empty.
static uint32_t add_stand_in(kp_profile *profile, kp_location *head, const char *image_name,
                             uint64_t number) {
    char *name = kp_format("%s%s0x%" PRIx64, image_name, *image_name ? "+" : "", number);
    kp_line line = {kp_profile_add_function(profile, (kp_function){name, .is_stand_in = true})};
    free(name);
    head->line_count = 1;
    return kp_profile_add_location(profile, head, &line);
}

static uint32_t add_named(kp_namer *namer, kp_location *head, const kp_place *place) {
    kp_line lines[MAX_INLINE_DEPTH];
    size_t count = namer->settings->no_inline ? 1 : KP_MIN(place->frame_count, MAX_INLINE_DEPTH);
    const kp_source_frame *frames = place->frames + place->frame_count - count;
    for (size_t i = 0; i < count; i++)
        lines[i] = (kp_line){add_function(namer, &frames[i]), frames[i].line};
    head->line_count = (uint16_t)count;
    return kp_profile_add_location(namer->profile, head, lines);
}

uint32_t kp_namer_add_location(kp_namer *namer, const kp_placed_frame *frame) {
    kp_profile *profile = namer->profile;
    kp_resolver *resolver = namer->resolver;
    if (frame->flags & KP_FRAME_TRUNCATED)
        return kp_profile_add_marker(profile, "[truncated]");
    kp_location head = {.address = frame->position, .image = KP_NO_IMAGE};
    if (!frame->image) {
        head.code = (uint16_t)code_kind(frame, NULL, "");
        return add_stand_in(profile, &head, "", frame->position);
    }
    const kp_image *image = kp_resolver_image(resolver, frame->image);
    const kp_place *place = kp_resolver_place(resolver, frame->image, frame->position);
    head.code = (uint16_t)code_kind(frame, image, place->path);
    head.address = place->offset;
    head.image = add_image(namer, place);
    if (place->frame_count)
        return add_named(namer, &head, place);
    // Without a function to group by, show the address that a disassembler or the kernel would.
    uint64_t moved_back = frame->flags & KP_FRAME_RETURN ? 1 : 0;
    if (image->kind == KP_IMAGE_JIT || (image->anchor == KP_ANCHOR_ADDRESS && !place->is_inside))
        return add_stand_in(profile, &head, "", frame->position + moved_back);
    const char *name = *place->path ? kp_base_name(place->path) : "[unknown]";
    return add_stand_in(profile, &head, name,
                        place->function_offset == place->offset ? place->offset + moved_back
                                                                : place->function_offset);
}
