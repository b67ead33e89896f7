#include "tests/fuzz/object_exercise.h"
#include "tests/symbolizer/module/lookup.h"

TestSuite(dwarf_damage, .fini = kp_lookup_finish, .timeout = 120);

// The bytes of a section, inside a file's contents, for changing.
static uint8_t *section_in(kp_bytes file, const char *name, size_t *size) {
    kp_error error;
    kp_object *object = kp_object_create(file, (kp_bytes){0}, KP_ARCH_UNKNOWN, &error);
    kp_section section;
    cr_assert(object && kp_object_section(object, name, &section));
    kp_object_destroy(object);
    *size = section.bytes.size;
    return (uint8_t *)section.bytes.data;
}

static size_t count_warnings(void) {
    size_t count = 0;
    for (const char *at = kp_test_logged(); (at = strstr(at, "warning")) != NULL; at++)
        count++;
    return count;
}

Test(dwarf_damage, a_damaged_unit_costs_only_its_own_lines) {
    kp_test_write("first.c", kp_bytes_of_string("int first(void) { return 1; }"));
    kp_sample_program sample = kp_sample_elf("elf", "first.c");
    uint64_t first = kp_lookup_position(sample.image.path, "first");
    kp_bytes file = kp_test_read(sample.image.path);
    size_t size;
    section_in(file, ".debug_info", &size)[11] = 0x7f; // An abbreviation that does not exist.
    kp_test_write("elf", file);
    kp_module *module = kp_lookup_open(&sample.image, NULL);
    kp_assert_frames(module, first, "first");
    kp_assert_frames(module, sample.position, KP_SAMPLE_FRAMES);
    kp_assert_contains(kp_test_logged(), "elf: a DWARF unit is damaged");
    kp_assert_contains(kp_module_explain(module), "damaged");
    cr_assert_eq(count_warnings(), 1);
}

Test(dwarf_damage, a_cut_dsym_leaves_the_symbol_table) {
    kp_sample_program sample = kp_sample_macho("app");
    kp_test_shell("head -c 200 '%s' >cut && mv cut '%s'", sample.dwarf, sample.dwarf);
    kp_assert_frames(kp_lookup_open(&sample.image, NULL), sample.position, "outer");
    kp_assert_contains(kp_test_logged(), "DWARF/app: the Mach-O header is cut off");
    cr_assert_eq(count_warnings(), 1);
}

// A program whose main is 16 bytes long, with a unit of these entries. Abbreviation 2 is a function
// at main with a name; 3 is a block with a sibling link; 4 is a call at main with an origin; 5 is a
// function with a range list.
static kp_module *open_with_entries(const char *entries, const char *ranges, uint64_t *position) {
    const char *source = kp_test_format(
        ".text\n.globl main\nmain: .space 16\n.size main, 16\n"
        ".section .debug_abbrev\n"
        ".byte 1, 0x11, 1, 0x11, 1, 0x12, 0x0b, 0, 0, 2, 0x2e, 1, 0x11, 1, 0x12, 0x0b, 3, 8, 0, 0\n"
        ".byte 3, 0x0b, 1, 1, 0x13, 0, 0, 4, 0x1d, 1, 0x11, 1, 0x12, 0x0b, 0x31, 0x13, 0, 0\n"
        ".byte 5, 0x2e, 0, 0x55, 0x17, 0, 0, 0\n"
        ".macro at_main code\n.byte \\code\n.quad main\n.byte 16\n.endm\n"
        ".section .debug_info\nunit: .long end - unit - 4\n.short 4\n.long 0\n.byte 8\nat_main 1\n"
        "function: at_main 2\n.asciz \"described\"\n%s\n.byte 0, 0\nend:\n"
        ".section .debug_ranges\n%s\n.quad 0, 0\n",
        entries, ranges);
    const char *program = kp_test_build_elf("elf", KP_ARCH_X86_64, source, "-g0 -x assembler");
    kp_image image = kp_test_image(program);
    *position = kp_lookup_position(program, "main");
    return kp_lookup_open(&image, NULL);
}

Test(dwarf_damage, circles_and_endless_work_are_cut_short) {
    uint64_t main_at;
    kp_module *module =
        open_with_entries("at_main 4\n.long function - unit\n.byte 0", "", &main_at);
    kp_assert_frames(module, main_at, "described main");
    module = open_with_entries("block: .byte 3\n.long block - unit\n.byte 0\n"
                               "call: at_main 4\n.long call - unit\n.byte 0",
                               "", &main_at);
    kp_assert_frames(module, main_at, "main");
    module = open_with_entries(".rept 5000\nat_main 4\n.long function - unit\n.endr", "", &main_at);
    kp_assert_frames(module, main_at, "main");
    kp_assert_contains(kp_test_logged(), "a DWARF unit is damaged");
    module = open_with_entries(".rept 20000\n.byte 5\n.long 0\n.endr",
                               ".rept 20000\n.quad 1, 2\n.endr", &main_at);
    kp_assert_frames(module, main_at, "main");
    kp_assert_contains(kp_test_logged(), "would take too much work");
}

Test(dwarf_damage, a_name_beyond_the_limit_is_dropped) {
    uint64_t main_at;
    kp_module *module = open_with_entries("long: at_main 2\n.space 300000, 'x'\n.byte 0, 0\n"
                                          "at_main 4\n.long long - unit\n.byte 0",
                                          "", &main_at);
    kp_assert_frames(module, main_at, "main");
    kp_assert_contains(kp_test_logged(), "longer than the limit of 256 KB");
}

Test(dwarf_damage, a_section_that_claims_a_huge_size_is_refused) {
    kp_sample_program sample = kp_sample_elf("elf", "-Wl,--compress-debug-sections=zlib");
    const char *offset =
        kp_test_shell("'%s' -SW elf | sed -n 's/.* .debug_info *PROGBITS *[0-9]* //p'",
                      kp_test_tool("llvm-readelf"));
    kp_bytes file = kp_test_read(sample.image.path);
    ((uint8_t *)file.data)[strtoull(offset, NULL, 16) + 11] = 0x7f;
    kp_test_write("elf", file);
    kp_assert_frames(kp_lookup_open(&sample.image, NULL), sample.position, "outer");
    kp_assert_contains(kp_test_logged(), "a compressed section is damaged or too large");
}

// The sanitizers and the exercise's own checks decide; so must some of the changes be noticed.
static void change_each_byte(kp_bytes file, uint8_t *start, size_t size) {
    uint64_t state = size;
    size_t refused = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t original = start[i];
        start[i] = (uint8_t)(i % 3 ? kp_test_random(&state) : 0xff);
        kp_error error;
        kp_object *object = kp_object_create(file, (kp_bytes){0}, KP_ARCH_UNKNOWN, &error);
        refused += !object;
        kp_exercise_object(object);
        start[i] = original;
    }
    cr_assert_eq(refused > 0, start == file.data);
}

Test(dwarf_damage, no_changed_byte_crashes) {
    static const char *const sections[] = {".debug_info", ".debug_abbrev", ".debug_line"};
    const kp_bytes files[] = {
        kp_test_read(kp_sample_macho("app").dwarf),
        kp_test_read(kp_test_build_elf("elf", KP_ARCH_X86_64, kp_sample_source,
                                       "-gdwarf-5 -ffunction-sections"))};
    for (size_t i = 0; i < KP_COUNT(files); i++) {
        change_each_byte(files[i], (uint8_t *)files[i].data, 1024);
        for (size_t j = 0; j < KP_COUNT(sections); j++) {
            size_t size;
            uint8_t *start = section_in(files[i], sections[j], &size);
            change_each_byte(files[i], start, size);
        }
    }
}
