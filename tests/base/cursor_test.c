#include "base/cursor.h"
#include "tests/support/support.h"

Test(cursor, reads_back_numbers_of_every_size) {
    kp_buffer bytes = {0};
    for (unsigned bits = 0; bits < 64; bits++) {
        kp_buffer_put_uleb(&bytes, UINT64_MAX >> bits);
        kp_buffer_put_uleb(&bytes, kp_zigzag(0 - (UINT64_C(1) << bits)));
    }
    kp_cursor cursor = kp_cursor_over(kp_buffer_bytes(&bytes), "numbers");
    for (unsigned bits = 0; bits < 64; bits++) {
        cr_assert_eq(kp_cursor_uleb(&cursor), UINT64_MAX >> bits);
        cr_assert_eq(kp_unzigzag(kp_cursor_uleb(&cursor)), 0 - (UINT64_C(1) << bits));
    }
    cr_assert(!cursor.failed && !kp_cursor_left(&cursor));
    kp_buffer_deinit(&bytes);
}

Test(cursor, extends_the_sign_of_signed_numbers) {
    kp_cursor cursor = kp_cursor_over(kp_bytes_of("\x7f\x80\x7f\xc0\x00", 5), "numbers");
    cr_assert_eq(kp_cursor_sleb(&cursor), -1);
    cr_assert_eq(kp_cursor_sleb(&cursor), -128);
    cr_assert_eq(kp_cursor_sleb(&cursor), 64);
}

Test(cursor, stays_failed_and_says_where) {
    kp_cursor cursor = kp_cursor_over(kp_bytes_of("\x01\x02\x03", 3), "the header");
    cr_assert_eq(kp_cursor_u16(&cursor), 0x0201);
    cr_assert_eq(kp_cursor_u32(&cursor), 0);
    kp_cursor_seek(&cursor, 0);
    cr_assert_eq(kp_cursor_u8(&cursor), 0);
    kp_error error;
    cr_assert_not(kp_cursor_check(&cursor, &error));
    cr_assert_str_eq(error.message, "the header is cut off or damaged at offset 2");
}

Test(cursor, refuses_a_string_without_an_end) {
    kp_cursor cursor = kp_cursor_over(kp_bytes_of("abc", 3), "names");
    cr_assert_str_eq(kp_cursor_string(&cursor), "");
    cr_assert(cursor.failed);
}
