// DWARF written by hand, for what compilers and linkers give only in large programs.
#include "symbolizer/dwarf/debug_info.h"
#include "tests/support/support.h"
#include "tests/support/toolchain.h"

enum { MAIN = 0x10000 };

// 1: a unit with low_pc and ranges. Functions: 2 with a name and ranges, 3 with a name, low_pc and
// a size, and 4 the same with an origin in the supplement for its name.
static const char abbreviations[] = ".byte 1, 0x11, 1, 0x11, 0x01, 0x55, 0x17, 0, 0;"
                                    ".byte 2, 0x2e, 0, 0x03, 0x08, 0x55, 0x17, 0, 0;"
                                    ".byte 3, 0x2e, 0, 0x03, 0x08, 0x11, 0x01, 0x12, 0x0b, 0, 0;"
                                    ".byte 4, 0x2e, 0, 0x31, 0xa0, 0x3e, 0x11, 0x01, 0x12, 0x0b;"
                                    ".byte 0, 0, 0;";

// The list is at the label 2. The unit's own ranges hold main.
static kp_object *build(const char *name, int version, const char *functions, const char *list) {
    bool is_5 = version == 5;
    const char *source = kp_test_format(
        "int main(void) { return 0; }\n"
        "__asm__(\".section .debug_abbrev; %s .section .debug_info; .long 9f - 8f; 8: .short %d;"
        "%s; .byte 1; .quad 0; .long 1f; %s; .byte 0; 9:; .section %s; 1: %s; 2: %s; .text\");",
        abbreviations, version, is_5 ? ".byte 1, 8; .long 0" : ".long 0; .byte 8", functions,
        is_5 ? ".debug_rnglists" : ".debug_ranges",
        is_5 ? ".byte 7; .quad main; .byte 2, 0" : ".quad main, main + 2, 0, 0", list);
    const char *path = kp_test_build_elf(name, KP_ARCH_X86_64, source, "-g0 -Wl,-Ttext=0x10000");
    cr_assert_eq(kp_test_symbol_address(path, "main"), MAIN);
    kp_error error;
    kp_object *object;
    kp_assert_ok(object = kp_object_create(kp_test_read(path), (kp_bytes){0}, 0, &error));
    return object;
}

static const char *name_of_main(kp_dwarf *dwarf) {
    kp_source_frames frames = {0};
    kp_dwarf_frames(dwarf, MAIN, &frames);
    cr_assert_eq(frames.count, 1, "%s", kp_dwarf_damage(dwarf));
    const char *name = kp_test_format("%s", frames.items[0].name);
    kp_vector_deinit(&frames);
    return name;
}

Test(dwarf_entries, offsets_from_dropped_code_name_nothing) {
    static const struct {
        int version;
        const char *list, *name;
    } cases[] = {
        {4, ".quad -1, 1, main - 1, main + 1, 0, 0", "other"},
        {4, ".quad -1, 0, main, main + 2, 0, 0", "listed"},
        {4, ".quad -1, 1, 0, 2, -1, main, 0, 2, 0, 0", "listed"},
        {5, ".byte 5; .quad 0; .byte 4; .uleb128 0x10000, 0x10002; .byte 0", "other"},
        {5, ".byte 4; .uleb128 0x10000, 0x10002; .byte 0", "listed"},
        {5, ".byte 5; .quad main; .byte 4, 0, 2, 0", "listed"},
    };
    const char *functions = ".byte 2; .asciz \\\"listed\\\"; .long 2f;"
                            ".byte 3; .asciz \\\"other\\\"; .quad main; .byte 2";
    for (size_t i = 0; i < KP_COUNT(cases); i++) {
        kp_object *object = build("program", cases[i].version, functions, cases[i].list);
        kp_dwarf *dwarf = kp_dwarf_create(object, NULL);
        const char *name = name_of_main(dwarf);
        cr_expect_str_eq(name, cases[i].name, "%s gives %s", cases[i].list, name);
        cr_assert_null(kp_dwarf_damage(dwarf));
        kp_dwarf_destroy(dwarf);
        kp_object_destroy(object);
    }
}

Test(dwarf_entries, damage_to_the_supplement_is_reported) {
    enum { FIRST_FUNCTION = 24 };
    const char *borrower =
        kp_test_format(".byte 4; .long %d; .quad main; .byte 2", (int)FIRST_FUNCTION);
    kp_object *object = build("program", 4, borrower, "");
    for (int is_damaged = 0; is_damaged < 2; is_damaged++) {
        const char *lender =
            is_damaged ? ".byte 99" : ".byte 3; .asciz \\\"shared\\\"; .quad 0; .byte 0";
        kp_object *supplement = build("supplement", 4, lender, "");
        kp_dwarf *dwarf = kp_dwarf_create(object, supplement);
        cr_assert_str_eq(name_of_main(dwarf), is_damaged ? "" : "shared");
        if (is_damaged)
            kp_assert_contains(kp_test_format("%s", kp_dwarf_damage(dwarf)), "supplement");
        else
            cr_assert_null(kp_dwarf_damage(dwarf));
        kp_dwarf_destroy(dwarf);
        kp_object_destroy(supplement);
    }
    kp_object_destroy(object);
}
