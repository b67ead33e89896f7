#include "tests/symbolizer/module/lookup.h"

TestSuite(symbol_table, .fini = kp_lookup_finish, .timeout = 120);

static void check_names(const char *program) {
    kp_image image = kp_test_image(program);
    cr_assert_geq(image.id_size, 16);
    kp_module *module = kp_lookup_open(&image, NULL);
    uint64_t hidden = kp_lookup_position(program, "hidden");
    kp_assert_frames(module, kp_lookup_position(program, "outer") + 4, "outer");
    kp_assert_frames(module, hidden, "hidden");
    kp_assert_frames(module, 0, "");
    kp_assert_frames(module, 1 << 30, "outside");
    kp_spot spot;
    cr_assert(kp_module_locate(module, hidden, &spot));
    cr_assert_eq(spot.offset, hidden);
    cr_assert(kp_object_summarize(spot.object)->is_program);
    cr_assert_str_empty(kp_test_logged());
}

Test(symbol_table, names_functions_in_both_formats) {
    check_names(kp_test_build_elf("elf", KP_ARCH_X86_64, kp_sample_source, "-g0"));
    check_names(kp_test_build_elf("elf32", KP_ARCH_X86_64, kp_sample_source, "-g0 -m32"));
    check_names(kp_test_build_macho("macho", KP_ARCH_ARM64, kp_sample_source, "-g0"));
}

Test(symbol_table, each_slice_of_a_fat_file_is_chosen_by_uuid) {
    const char *thin[] = {kp_test_build_macho("arm", KP_ARCH_ARM64, kp_sample_source, "-g0"),
                          kp_test_build_macho("intel", KP_ARCH_X86_64, kp_sample_source, "-g0")};
    const char *fat = kp_test_make_fat("fat", thin[0], thin[1]);
    for (size_t i = 0; i < KP_COUNT(thin); i++) {
        kp_image image = kp_test_image(thin[i]);
        image.path = fat;
        uint64_t position = kp_lookup_position(thin[i], "last");
        kp_assert_frames(kp_lookup_open(&image, NULL), position, "last");
        image.id[0] ^= 1;
        kp_module *module = kp_lookup_open(&image, NULL);
        kp_assert_frames(module, position, "outside");
        kp_assert_contains(kp_module_explain(module), "wrong UUID");
    }
}
