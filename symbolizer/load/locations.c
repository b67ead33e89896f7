#include "symbolizer/load/locations.h"

#include "base/text.h"

#include <inttypes.h>

enum { MAX_INLINE_DEPTH = 512 };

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

static uint32_t add_image(kp_profile *profile, const kp_place *place) {
    kp_buffer id = {0};
    kp_put_hex(&id, place->id);
    uint32_t number = kp_profile_add_image(
        profile, (kp_image_file){place->path, kp_buffer_text(&id), place->is_program});
    kp_buffer_deinit(&id);
    return number;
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

static uint32_t add_named(kp_profile *profile, kp_library *library,
                          const kp_load_settings *settings, kp_location *head,
                          const kp_place *place) {
    kp_line lines[MAX_INLINE_DEPTH];
    size_t count = settings->no_inline ? 1 : KP_MIN(place->frame_count, MAX_INLINE_DEPTH);
    const kp_source_frame *frames = place->frames + place->frame_count - count;
    for (size_t i = 0; i < count; i++) {
        kp_function function = {kp_library_display_name(library, &frames[i], settings->full_names),
                                frames[i].linkage_name, frames[i].file, frames[i].start_line};
        lines[i] = (kp_line){kp_profile_add_function(profile, function), frames[i].line};
    }
    head->line_count = (uint16_t)count;
    return kp_profile_add_location(profile, head, lines);
}

uint32_t kp_add_frame_location(kp_profile *profile, kp_library *library, kp_resolver *resolver,
                               const kp_load_settings *settings, const kp_placed_frame *frame) {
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
    head.image = add_image(profile, place);
    if (place->frame_count)
        return add_named(profile, library, settings, &head, place);
    // Without a function to group by, show the address that a disassembler or the kernel would.
    uint64_t moved_back = frame->flags & KP_FRAME_RETURN ? 1 : 0;
    if (image->kind == KP_IMAGE_JIT || (image->anchor == KP_ANCHOR_ADDRESS && !place->is_inside))
        return add_stand_in(profile, &head, "", frame->position + moved_back);
    const char *name = *place->path ? kp_base_name(place->path) : "[unknown]";
    return add_stand_in(profile, &head, name,
                        place->function_offset == place->offset ? place->offset + moved_back
                                                                : place->function_offset);
}
