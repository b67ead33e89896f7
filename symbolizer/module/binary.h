// One program or library, answering from the best that its files have: DWARF, a debug map, symbol
// tables, or the bounds of functions alone. Each is read when first needed.
#pragma once

#include "symbolizer/module/module.h"
#include "symbolizer/module/search.h"
#include "symbolizer/object/symbols.h"

struct kp_binary {
    kp_places *places;
    const char *path;
    kp_binary_files found;
    kp_object *object; // The code's if that was found; NULL only when nothing was.
    bool is_vdso;
    bool has_read_symbols;
    kp_symbols symbols;
    KP_VECTOR(kp_source_frame) frames;
};

// Takes over what the search found.
kp_binary *kp_binary_create(kp_search *search);
void kp_binary_destroy(kp_binary *binary);

// Changes when any of its files does.
uint64_t kp_binary_stamp(kp_binary *binary);
