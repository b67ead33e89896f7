#include "symbolizer/names/symbol_map.h"

#include "tests/support/support.h"

static const char *name_at(kp_symbol_map *map, uint64_t position) {
    const kp_mapped_symbol *symbol = kp_symbol_map_find(map, position);
    return symbol ? kp_test_format("%.*s", (int)symbol->name.size, symbol->name.data) : "";
}

Test(symbol_map, reads_what_runtimes_write_and_counts_the_rest) {
    static const char text[] = "1000 10 JS:*fib app.js:1:13\n"
                               "0x0000000000002000 0x20\tvoid Main.run()\r\n"
                               "\n"
                               "3000 0 empty\n"
                               "4000 10\n"
                               "4000 10 \n"
                               "zz 10 bad\n"
                               "ffffffffffffffff 2 wraps\n"
                               "10000000000004000 10 overflows\n"
                               "4000 10 has\0nul\n"
                               "FFFFFFFF81000000 8 last";
    kp_symbol_map map = {0};
    kp_symbol_map_add(&map, kp_bytes_of(text, sizeof text - 1));
    kp_test_seed("perf_map", kp_bytes_of(text, sizeof text - 1));
    cr_assert_eq(map.bad_lines, 6);
    cr_assert_str_eq(name_at(&map, 0x100f), "JS:*fib app.js:1:13");
    cr_assert_str_eq(name_at(&map, 0x2000), "void Main.run()");
    cr_assert_str_eq(name_at(&map, 0xffffffff81000007), "last");
    static const uint64_t unnamed[] = {0, 0xfff, 0x1010, 0x3000, 0x4000, UINT64_MAX};
    for (size_t i = 0; i < KP_COUNT(unnamed); i++)
        cr_assert_null(kp_symbol_map_find(&map, unnamed[i]));
    kp_symbol_map_deinit(&map);
}

Test(symbol_map, later_lines_win_however_they_overlap) {
    enum { SPACE = 300, LINES = 60 };
    const char *expected[2 * SPACE] = {0};
    kp_symbol_map map = {0};
    uint64_t seed = 5;
    for (unsigned line = 0; line < LINES; line++) {
        unsigned start = kp_test_random(&seed) % SPACE, size = kp_test_random(&seed) % 40;
        const char *name = kp_test_format("f%u", line);
        kp_symbol_map_add(&map,
                          kp_bytes_of_string(kp_test_format("%x %x %s\n", start, size, name)));
        for (unsigned i = 0; i < size; i++)
            expected[start + i] = name;
        for (size_t at = 0; line % 10 == 9 && at < KP_COUNT(expected); at++)
            cr_assert_str_eq(name_at(&map, at), expected[at] ? expected[at] : "");
    }
    kp_symbol_map_deinit(&map);
}
