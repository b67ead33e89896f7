#include "formats/perf/reading.h"

#include "base/units.h"
#include "formats/perf/abi.h"

enum { TIMES = KP_PERF_READ_ENABLED | KP_PERF_READ_RUNNING };

static size_t size_of_fields(uint64_t format, uint64_t fields) {
    return 8 * (size_t)__builtin_popcountll(format & fields);
}

static size_t member_size(uint64_t format) {
    return 8 + size_of_fields(format, KP_PERF_READ_ID | KP_PERF_READ_LOST);
}

kp_perf_reading kp_perf_reading_take(kp_cursor *cursor, uint64_t format) {
    kp_perf_reading reading = {.format = format};
    size_t start = cursor->offset;
    uint64_t first = kp_cursor_u64(cursor), count = 1;
    if (format & KP_PERF_READ_ENABLED)
        reading.enabled_ns = kp_cursor_u64(cursor);
    if (format & KP_PERF_READ_RUNNING)
        reading.running_ns = kp_cursor_u64(cursor);
    if (format & KP_PERF_READ_GROUP) {
        count = first;
        kp_cursor_take(cursor, count > cursor->size ? UINT64_MAX : count * member_size(format));
    } else {
        kp_cursor_take(cursor, member_size(format) - 8);
    }
    if (!cursor->failed) {
        reading.count = count;
        reading.bytes = kp_bytes_of(cursor->data + start, cursor->offset - start);
    }
    return reading;
}

kp_perf_count kp_perf_reading_member(const kp_perf_reading *reading, size_t index) {
    kp_cursor cursor = kp_cursor_over(reading->bytes, "a counter reading");
    size_t times = size_of_fields(reading->format, TIMES);
    bool is_group = reading->format & KP_PERF_READ_GROUP;
    if (is_group)
        kp_cursor_take(&cursor, 8 + times + index * member_size(reading->format));
    kp_perf_count count = {.value = kp_cursor_u64(&cursor)};
    if (!is_group)
        kp_cursor_take(&cursor, times);
    if (reading->format & KP_PERF_READ_ID)
        count.id = kp_cursor_u64(&cursor);
    if (reading->format & KP_PERF_READ_LOST)
        count.lost = kp_cursor_u64(&cursor);
    return count;
}

bool kp_perf_reading_scale(const kp_perf_reading *reading, uint64_t value, uint64_t *scaled) {
    if ((reading->format & KP_PERF_READ_RUNNING) && !reading->running_ns)
        return false;
    bool was_shared = reading->running_ns && reading->running_ns < reading->enabled_ns;
    *scaled = was_shared ? kp_scale(value, reading->enabled_ns, reading->running_ns) : value;
    return true;
}
