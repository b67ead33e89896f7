#include "formats/profile/pattern.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "tests/support/support.h"

static const char *repeated(const char *start, const char *part, size_t times, const char *end) {
    kp_buffer text = {0};
    while (times--)
        kp_buffer_print(&text, part);
    const char *whole = kp_test_format("%s%s%s", start, kp_buffer_text(&text), end);
    kp_buffer_deinit(&text);
    return whole;
}

Test(pattern, one_that_would_fill_the_memory_or_the_stack_is_refused) {
    const char *patterns[] = {
        repeated("1", "+", 78, ".5M"), repeated("a", "*", 100000, ""),
        repeated("", "(", 100000, ""), repeated(repeated("", "(", 40, "a"), "[)])+", 40, ""),
        "((a{1,200}){1,200}){1,200}",  "a{,32767}",
    };
    for (size_t i = 0; i < KP_COUNT(patterns); i++) {
        regex_t compiled;
        kp_error error;
        cr_assert_not(kp_compile_pattern(&compiled, "--focus", patterns[i], &error), "%zu", i);
        cr_assert_eq(error.kind, KP_USAGE);
        kp_assert_contains(error.message, "beyond the limit");
    }
}

Test(pattern, long_and_intricate_real_ones_are_taken) {
    const char *cases[][2] = {
        {repeated("^((", "some_function|", 500, "main)(\\.cold)?)+$"), "main.cold"},
        {"^(([a-z]+::)*[A-Z][[:alnum:]_]{0,60}<.*>::)?operator\\+\\+$", "std::It<int>::operator++"},
        {repeated("[][:digit:]", "+(", 150, "]"), "("},
        {repeated("", "\\+", 40, ""), repeated("", "+", 40, "")},
        {"^0x[0-9a-f]{1,16}$", "0x1f"},
    };
    for (size_t i = 0; i < KP_COUNT(cases); i++) {
        regex_t compiled;
        kp_error error;
        kp_assert_ok(kp_compile_pattern(&compiled, "--focus", cases[i][0], &error));
        cr_assert_eq(regexec(&compiled, cases[i][1], 0, NULL, 0), 0, "%zu", i);
        regfree(&compiled);
    }
}
