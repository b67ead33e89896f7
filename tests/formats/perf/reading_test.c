#include "formats/perf/reading.h"

#include "formats/perf/abi.h"
#include "tests/support/support.h"

static void put_if(kp_buffer *out, uint64_t condition, uint64_t value) {
    if (condition)
        kp_buffer_put_u64(out, value);
}

// As perf_event_open(2) lays it out.
static void put_reading(kp_buffer *out, uint64_t format, uint64_t members) {
    bool is_group = format & KP_PERF_READ_GROUP;
    kp_buffer_put_u64(out, is_group ? members : 100);
    put_if(out, format & KP_PERF_READ_ENABLED, 900);
    put_if(out, format & KP_PERF_READ_RUNNING, 300);
    for (uint64_t i = 0; i < members; i++) {
        put_if(out, is_group, 100 + i);
        put_if(out, format & KP_PERF_READ_ID, 200 + i);
        put_if(out, format & KP_PERF_READ_LOST, 400 + i);
    }
}

Test(perf_reading, every_read_format_whole_and_cut_short) {
    for (uint64_t format = 0; format < 32; format++) {
        kp_buffer bytes = {0};
        uint64_t members = format & KP_PERF_READ_GROUP ? 3 : 1;
        put_reading(&bytes, format, members);
        kp_cursor cursor = kp_cursor_over(kp_buffer_bytes(&bytes), "test");
        kp_perf_reading reading = kp_perf_reading_take(&cursor, format);
        cr_assert(!cursor.failed && !kp_cursor_left(&cursor));
        cr_assert_eq(reading.count, members);
        cr_assert_eq(reading.enabled_ns, format & KP_PERF_READ_ENABLED ? 900 : 0);
        cr_assert_eq(reading.running_ns, format & KP_PERF_READ_RUNNING ? 300 : 0);
        for (size_t i = 0; i < members; i++) {
            kp_perf_count count = kp_perf_reading_member(&reading, i);
            cr_assert_eq(count.value, 100 + i);
            cr_assert_eq(count.id, format & KP_PERF_READ_ID ? 200 + i : 0);
            cr_assert_eq(count.lost, format & KP_PERF_READ_LOST ? 400 + i : 0);
        }
        cursor = kp_cursor_over(kp_bytes_of(bytes.data, bytes.size - 1), "test");
        cr_assert_eq(kp_perf_reading_take(&cursor, format).count, 0);
        cr_assert(cursor.failed);
        kp_buffer_deinit(&bytes);
    }
}

Test(perf_reading, a_member_count_that_overflows_is_refused) {
    uint64_t words[] = {(UINT64_C(1) << 61) + 1, 5};
    kp_cursor cursor = kp_cursor_over(kp_bytes_of(words, sizeof words), "test");
    cr_assert_eq(kp_perf_reading_take(&cursor, KP_PERF_READ_GROUP).count, 0);
}

static uint64_t scale(uint64_t value, uint64_t enabled, uint64_t running) {
    kp_perf_reading reading = {KP_PERF_READ_ENABLED | KP_PERF_READ_RUNNING, enabled, running};
    uint64_t scaled;
    cr_assert(kp_perf_reading_scale(&reading, value, &scaled));
    return scaled;
}

Test(perf_reading, scaling) {
    uint64_t scaled;
    kp_perf_reading never_ran = {KP_PERF_READ_ENABLED | KP_PERF_READ_RUNNING, 500, 0};
    cr_assert_not(kp_perf_reading_scale(&never_ran, 7, &scaled));
    cr_assert(kp_perf_reading_scale(&(kp_perf_reading){0}, 7, &scaled) && scaled == 7);
    cr_assert_eq(scale(1000, 500, 500), 1000);
    cr_assert_eq(scale(1000, 900, 600), 1500);
    cr_assert_eq(scale(UINT64_MAX, UINT64_MAX, UINT64_MAX), UINT64_MAX);
    cr_assert_eq(scale(UINT64_MAX / 2, UINT64_MAX - 1, UINT64_MAX / 2), UINT64_MAX - 1);
    cr_assert_eq(scale(UINT64_MAX - 1, UINT64_MAX, 2), UINT64_MAX);
}
