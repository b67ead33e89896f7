#include "symbolizer/module/binary.h"

#include "symbolizer/object/elf.h"

kp_binary *kp_binary_create(kp_search *search) {
    kp_binary *binary = kp_new(kp_binary);
    binary->places = search->places;
    binary->path = search->path;
    binary->found = search->found;
    binary->object =
        search->found.code.object ? search->found.code.object : search->found.symbols.object;
    return binary;
}

void kp_binary_destroy(kp_binary *binary) {
    if (!binary)
        return;
    kp_symbols_deinit(&binary->symbols);
    kp_vector_deinit(&binary->frames);
    kp_binary_files_deinit(&binary->found);
    free(binary);
}

uint64_t kp_binary_stamp(kp_binary *binary) {
    uint64_t stamp = 0;
    for (size_t i = 0; i < binary->found.all.count; i++)
        stamp = kp_hash_mix(stamp, binary->found.all.items[i].file->stamp);
    return stamp;
}

static void add_symbols(kp_binary *binary, kp_found found) {
    kp_symbols_add_object(&binary->symbols, found.object);
    kp_files_report(&binary->places->files, found.file, kp_object_damage(found.object));
}

static const kp_symbol *find_symbol(kp_binary *binary, uint64_t address) {
    const kp_binary_files *found = &binary->found;
    if (!binary->has_read_symbols) {
        binary->has_read_symbols = true;
        add_symbols(binary, found->symbols);
        if (found->code.object && found->code.object != found->symbols.object)
            add_symbols(binary, found->code);
        if (binary->is_vdso)
            kp_elf_add_jump_targets(binary->object, &binary->symbols);
        kp_symbols_finish(&binary->symbols);
    }
    const kp_symbol *symbol = kp_symbols_find(&binary->symbols, address);
    return symbol && symbol->certainty != KP_END_DOUBTFUL ? symbol : NULL;
}

bool kp_binary_function(kp_binary *binary, uint64_t address, uint64_t *start, uint64_t *end) {
    const kp_symbol *symbol = find_symbol(binary, address);
    if (symbol) {
        *start = symbol->start;
        *end = symbol->end;
    }
    return symbol;
}

size_t kp_binary_frames(kp_binary *binary, uint64_t address, const kp_source_frame **frames) {
    binary->frames.count = 0;
    const kp_symbol *symbol = find_symbol(binary, address);
    if (symbol && *symbol->name)
        kp_vector_push(&binary->frames, (kp_source_frame){symbol->name, "", ""});
    *frames = binary->frames.items;
    return binary->frames.count;
}
