// Aligned columns for the terminal. Cells are made printable, and cut to fit the width.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/memory.h"

typedef enum {
    KP_COLUMN_NUMBER, // Aligned right.
    KP_COLUMN_EXTRA,  // The same, but left out when there is no room.
    KP_COLUMN_NAME,   // Aligned left, and shortened in the middle when there is no room.
    KP_COLUMN_TEXT,   // The same, but shortened at the end.
    KP_COLUMN_NOTE,   // Aligned left, and the first to be left out.
} kp_column_kind;

// All zeros is empty.
typedef struct {
    KP_VECTOR(kp_column_kind) columns;
    kp_strings cells; // Row by row, headings first.
    kp_arena storage;
} kp_text_table;

void kp_text_table_column(kp_text_table *table, kp_column_kind kind, const char *heading);
void kp_text_table_cell(kp_text_table *table, const char *format, ...) KP_PRINTF(2);
// A cell with a percentage.
void kp_text_table_share(kp_text_table *table, double part, double whole);
// Prints the table and frees it. A width of 0 is no limit. Empty columns are left out.
void kp_text_table_finish(kp_text_table *table, size_t width, kp_buffer *out);
