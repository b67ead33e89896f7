// Asks modules about addresses, and gives the answers as text.
#pragma once

#include "symbolizer/module/module.h"
#include "tests/support/support.h"
#include "tests/support/toolchain.h"

// `outer` has `inner` inlined into it, which has `innermost`; `hidden` is static and lies between
// `outer` and `last`; main calls the undefined `external`.
extern const char kp_sample_source[];

// Starts afresh, with the scratch folder's "home" as the home, its "root" as the system's root, and
// this folder of it, if not NULL, as --symbols. Earlier modules are destroyed.
kp_modules *kp_lookup_start(const char *symbols);
// For a suite's .fini.
void kp_lookup_finish(void);

// Starts afresh and opens the image.
kp_module *kp_lookup_open(const kp_image *image, const char *symbols);
// Frames from the innermost, as "inner@3 outer@7", without lines that are unknown. "outside" for a
// position that the module does not hold.
const char *kp_lookup(kp_module *module, uint64_t position);
// From KP_ANCHOR_HEADER.
uint64_t kp_lookup_position(const char *path, const char *symbol);

// A program built from kp_sample_source, and a position in `innermost`.
typedef struct {
    kp_image image;
    const char *dwarf; // The file inside the dSYM, for Mach-O.
    uint64_t position;
} kp_sample_program;

#define KP_SAMPLE_FRAMES "innermost@2 inner@3 outer@5"

kp_sample_program kp_sample_elf(const char *name, const char *flags);
// For arm64, with its dSYM and without its object.
kp_sample_program kp_sample_macho(const char *name);
// The frames at each of `size` addresses from a symbol on: a line for the name and one for
// FILE:LINE, and an empty line after each address.
const char *kp_lookup_listing(kp_module *module, const char *path, const char *symbol,
                              uint64_t size);

#define kp_assert_frames(module, position, expected)                                               \
    do {                                                                                           \
        const char *frames_ = kp_lookup(module, position), *expected_ = (expected);                \
        cr_assert(strcmp(frames_, expected_) == 0, "'%s', not '%s'\n%s", frames_, expected_,       \
                  kp_test_logged());                                                               \
    } while (0)
