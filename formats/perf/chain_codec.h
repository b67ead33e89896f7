// Call chains, coded root first. The frames that a chain shares with its thread's last one cost
// nothing, and each further frame is picked, in a few bits, from those seen under its caller.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "formats/perf/callees.h"

enum { KP_CHAIN_SHAPES, KP_CHAIN_CHOICES, KP_CHAIN_ADDRESSES, KP_CHAIN_COLUMN_COUNT };

// A thread's last user frames and its last other frames, root first. All zeros is empty.
typedef struct {
    kp_u64s user, other;
} kp_last_chain;

void kp_last_chain_deinit(kp_last_chain *last);

void kp_chain_pack(kp_callers *callers, kp_last_chain *last, kp_bytes chain, kp_buffer *columns);
// Fills exactly count entries. Damage shows in the cursors.
void kp_chain_unpack(kp_callers *callers, kp_last_chain *last, kp_cursor *columns, uint8_t *chain,
                     size_t count);
