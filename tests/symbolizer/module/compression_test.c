// Debug information and symbols that are stored compressed with something other than zlib.
#include "tests/symbolizer/module/lookup.h"

TestSuite(compressed_elf, .fini = kp_lookup_finish, .timeout = 120);

Test(compressed_elf, zstd_sections_give_lines_and_inlined_calls) {
    kp_sample_program sample = kp_sample_elf("elf", "-gdwarf-5");
    const char *objcopy = kp_test_tool("objcopy");
    if (!strstr(kp_test_shell("'%s' --help", objcopy), "zstd"))
        kp_test_skip("this objcopy cannot compress with zstd");
    kp_test_shell("'%s' --compress-debug-sections=zstd elf", objcopy);
    static const uint8_t zstd_magic[] = {0x28, 0xb5, 0x2f, 0xfd};
    kp_bytes file = kp_test_read(sample.image.path);
    uint8_t *frame = memmem(file.data, file.size, zstd_magic, sizeof zstd_magic);
    cr_assert_not_null(frame);
    kp_assert_frames(kp_lookup_open(&sample.image, NULL), sample.position, KP_SAMPLE_FRAMES);
    cr_assert_str_empty(kp_test_logged());

    for (; frame; frame = memmem(file.data, file.size, zstd_magic, sizeof zstd_magic))
        *frame = 0;
    kp_test_write("elf", file);
    kp_assert_frames(kp_lookup_open(&sample.image, NULL), sample.position, "outer");
    kp_assert_contains(kp_test_logged(), "a compressed section is damaged");
}

Test(compressed_elf, gnu_debugdata_names_a_stripped_program) {
    const char *program = kp_test_build_elf("elf", KP_ARCH_X86_64, kp_sample_source, "-g0");
    kp_image image = kp_test_image(program);
    uint64_t position = kp_lookup_position(program, "hidden");
    const char *objcopy = kp_test_tool("llvm-objcopy");
    // The padding makes the first guess at the size too small.
    kp_test_shell("'%s' --only-keep-debug elf mini && head -c 1000000 /dev/zero >> mini && "
                  "'%s' mini && '%s' --strip-all elf bare && cp bare elf",
                  objcopy, kp_test_tool("xz"), objcopy);
    kp_assert_frames(kp_lookup_open(&image, NULL), position, "");
    kp_test_shell("'%s' --add-section .gnu_debugdata=mini.xz bare elf", objcopy);
    kp_assert_frames(kp_lookup_open(&image, NULL), position, "hidden");
    cr_assert_str_empty(kp_test_logged());

    kp_test_shell("head -c 100 mini.xz > cut && '%s' --add-section .gnu_debugdata=cut bare elf",
                  objcopy);
    kp_assert_frames(kp_lookup_open(&image, NULL), position, "");
    kp_assert_contains(kp_test_logged(), ".gnu_debugdata is damaged");
}
