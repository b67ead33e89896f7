#include "symbolizer/demangle/rust.h"

#include "symbolizer/demangle/demangle.h"
#include "tests/support/support.h"

typedef bool scheme(const char *name, bool full, kp_buffer *out);

// "" when the name is refused.
static const char *demangled(scheme *demangle, const char *name, bool full) {
    kp_buffer out = {0};
    bool ok = demangle(name, full, &out);
    cr_assert_eq(ok, out.size > 0, "%s", name);
    const char *text = kp_test_format("%s", kp_buffer_text(&out));
    kp_buffer_deinit(&out);
    return text;
}

static void expect(scheme *demangle, const char *name, bool full, const char *expected) {
    const char *text = demangled(demangle, name, full);
    cr_expect_str_eq(text, expected, "%s gave '%s', not '%s'", name, text, expected);
}

static bool take_row(char **rest, char **fields, size_t count) {
    char *line = strsep(rest, "\n");
    if (!line || !*line)
        return false;
    for (size_t i = 0; i < count; i++)
        cr_assert((fields[i] = strsep(&line, "\t")));
    return true;
}

static char *corpus_text(const char *name) {
    return (char *)kp_test_read(kp_test_corpus(name)).data;
}

Test(rust, the_reference_cases_pass) {
    size_t count = 0;
    for (char *rest = corpus_text("demangle/rust-pairs.tsv"), *row[4]; take_row(&rest, row, 4);
         count++) {
        expect(strcmp(row[0], "v0") == 0 ? kp_rust_v0_demangle : kp_rust_legacy_demangle, row[2],
               strcmp(row[1], "full") == 0, row[3]);
        kp_test_seed("names", kp_bytes_of_string(row[2]));
    }
    cr_assert_eq(count, 85);
}

Test(rust, a_whole_programs_names_pass) {
    size_t count = 0;
    for (char *rest = corpus_text("demangle/rust-v0.tsv"), *row[3]; take_row(&rest, row, 3);
         count++) {
        expect(kp_rust_v0_demangle, row[0], true, row[1]);
        expect(kp_rust_v0_demangle, row[0], false, row[2]);
    }
    cr_assert_eq(count, 606);
}

Test(rust, types_and_constants) {
    static const char *const cases[][2] = {
        {"_RINvC1a1fFG_UKCRL0_hEmE", "a::f::<for<'a> unsafe extern \"C\" fn(&'a u8) -> u32>"},
        {"_RINvC1a1fFK8C_unwindEuE", "a::f::<extern \"C-unwind\" fn()>"},
        {"_RINvC1a1fThEAtj4_OSeE", "a::f::<(u8,), [u16; 4], *mut [str]>"},
        {"_RINvC1a1fKan7f_Kc27_Kc0_E", "a::f::<-127, '\\'', '\\0'>"},
        {"_RINvC1a1fKo10000000000000000_E", "a::f::<0x10000000000000000>"},
        {"_RINvC1a1fKRe1b22_E", "a::f::<\"\\u{1b}\\\"\">"},
        {"_RINvC1a1fDINtC1a1ThEp1OmNtC1a4SendEL_E", "a::f::<dyn a::T<u8, O = u32> + a::Send>"},
        {"_RNSNvC1a1f6vtable", "a::f::{shim:vtable#0}"},
        {"_RNvC1au8gdel_5qa", "a::gödel"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect(kp_rust_v0_demangle, cases[i][0], false, cases[i][1]);
        kp_test_seed("names", kp_bytes_of_string(cases[i][0]));
    }
    expect(kp_rust_v0_demangle, "_RINvCs1_1a1fKj2_E", true, "a[3]::f::<2usize>");
}

Test(rust, malformed_names_are_refused) {
    static const char *const v0[] = {"_R",          "_RNvC1a9f",       "_RB_",
                                     "_RNvB_1f",    "_RINvC1a1fh",     "_RINvC1a1fRL1_hE",
                                     "_RNvC1au1_",  "_RINvC1a1fKb2_E", "_RINvC1a1fKReff_E",
                                     "_RNvC1a1f x", "_Reset",          "_RC99999999999999999999a"};
    for (size_t i = 0; i < sizeof v0 / sizeof *v0; i++)
        expect(kp_rust_v0_demangle, v0[i], false, "");
    static const char *const legacy[] = {"_ZN", "_ZNE", "_ZN3fo", "_ZN3foo", "_ZN3fooEv"};
    for (size_t i = 0; i < sizeof legacy / sizeof *legacy; i++)
        expect(kp_rust_legacy_demangle, legacy[i], false, "");
    expect(kp_rust_legacy_demangle, "_ZN6a$u1b$E", false, "a$u1b$");
}

static const char *nested_slices(size_t depth) {
    kp_buffer name = {0};
    kp_buffer_print(&name, "_RINvC1a1f");
    for (size_t i = 0; i < depth; i++)
        kp_buffer_print(&name, "S");
    const char *text = kp_test_format("%shE", kp_buffer_text(&name));
    kp_buffer_deinit(&name);
    return text;
}

Test(rust, depth_is_bounded) {
    cr_assert_eq(strlen(demangled(kp_rust_v0_demangle, nested_slices(300), false)), 610);
    expect(kp_rust_v0_demangle, nested_slices(100000), false, "");
}

// Each tuple holds the one before it twice.
static const char *doubling_tuples(size_t count) {
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const char *name = "INvC1a1fThhE";
    for (size_t last = strlen("INvC1a1f"); count--;) {
        const char *reference =
            kp_test_format("B%c%c_", digits[(last - 1) / 62], digits[(last - 1) % 62]);
        last = strlen(name);
        name = kp_test_format("%sT%s%sE", name, reference, reference);
    }
    return kp_test_format("_R%sE", name);
}

Test(rust, output_is_bounded, .timeout = 60) {
    expect(kp_rust_v0_demangle, doubling_tuples(1), false,
           "a::f::<(u8, u8), ((u8, u8), (u8, u8))>");
    expect(kp_rust_v0_demangle, doubling_tuples(60), false, "");
}
