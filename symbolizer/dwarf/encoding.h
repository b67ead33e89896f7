// The sizes that DWARF's structures share.
#pragma once

#include "base/cursor.h"

typedef struct {
    uint16_t version;
    uint8_t offset_size, address_size;
} kp_dwarf_encoding;

// A number of at most 8 bytes.
static inline uint64_t kp_dwarf_number(kp_cursor *cursor, size_t size) {
    uint64_t value = 0;
    if (size > sizeof value)
        kp_cursor_reject(cursor);
    else
        kp_cursor_read(cursor, &value, size);
    return value;
}

// The length that opens a unit or table, which also tells the size of its offsets.
uint64_t kp_dwarf_length(kp_cursor *cursor, kp_dwarf_encoding *encoding);

enum { KP_FORM_VARIES = -1 };

// The size of every value of a form, or KP_FORM_VARIES.
int kp_form_size(uint64_t form, kp_dwarf_encoding encoding);
// An unknown form fails the cursor.
void kp_form_skip(kp_cursor *cursor, uint64_t form, kp_dwarf_encoding encoding);
