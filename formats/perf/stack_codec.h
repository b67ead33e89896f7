// Stack copies, coded as the words that changed since the thread's last copy, at the same address.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum { KP_STACK_RUNS, KP_STACK_WORDS, KP_STACK_COLUMN_COUNT };

// All zeros is empty.
typedef struct {
    kp_buffer copy;
    uint64_t address; // Only the packer knows it.
} kp_last_stack;

// Sizes are multiples of 8. The address is that of the copy's first byte, or 0 if unknown.
void kp_stack_pack(kp_last_stack *last, kp_bytes stack, uint64_t address, kp_buffer *columns);
// Fills exactly size bytes. Damage shows in the cursors.
void kp_stack_unpack(kp_last_stack *last, kp_cursor *columns, uint8_t *stack, size_t size);
