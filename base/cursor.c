#include "base/cursor.h"

// Reads the groups of a LEB128 number. Linkers pad such numbers, so groups past 64 bits are
// allowed, up to a bound.
static uint64_t read_groups(kp_cursor *cursor, unsigned *bits) {
    uint64_t value = 0;
    for (*bits = 7; *bits <= 7 * 20 && kp_cursor_left(cursor); *bits += 7) {
        uint8_t group = cursor->data[cursor->offset++];
        if (*bits - 7 < 64)
            value |= (uint64_t)(group & 0x7f) << (*bits - 7);
        if (group < 0x80)
            return value;
    }
    kp_cursor_reject(cursor);
    return 0;
}

uint64_t kp_cursor_long_uleb(kp_cursor *cursor) {
    unsigned bits;
    return read_groups(cursor, &bits);
}

int64_t kp_cursor_sleb(kp_cursor *cursor) {
    unsigned bits;
    uint64_t value = read_groups(cursor, &bits);
    if (bits < 64 && value >> (bits - 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

void kp_cursor_seek(kp_cursor *cursor, uint64_t offset) {
    if (cursor->failed || offset > cursor->size)
        kp_cursor_reject(cursor);
    else
        cursor->offset = offset;
}

kp_bytes kp_cursor_sized(kp_cursor *cursor) {
    return kp_cursor_take(cursor, kp_cursor_uleb(cursor));
}

const char *kp_cursor_string(kp_cursor *cursor) {
    const uint8_t *start = cursor->data + cursor->offset;
    const uint8_t *end = memchr(start, 0, kp_cursor_left(cursor));
    if (!end) {
        kp_cursor_reject(cursor);
        return "";
    }
    cursor->offset += (size_t)(end - start) + 1;
    return (const char *)start;
}

bool kp_cursor_check(const kp_cursor *cursor, kp_error *error) {
    return !cursor->failed || kp_fail(error, KP_CORRUPT, "%s is cut off or damaged at offset %zu",
                                      cursor->section, cursor->failed_at);
}
