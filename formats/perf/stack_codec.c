#include "formats/perf/stack_codec.h"

// Word i of the new copy lay at word i + shift of the last one. What lay outside counts as zero.
static uint64_t old_word(const kp_last_stack *last, uint64_t index) {
    return index < last->copy.size / 8 ? kp_load_u64(last->copy.data + 8 * index) : 0;
}

static void keep(kp_last_stack *last, const uint8_t *stack, size_t size) {
    last->copy.size = 0;
    kp_buffer_put(&last->copy, stack, size);
}

void kp_stack_pack(kp_last_stack *last, kp_bytes stack, uint64_t address, kp_buffer *columns) {
    uint64_t shift = (uint64_t)((int64_t)(address - last->address) / 8);
    kp_buffer_put_uleb(&columns[KP_STACK_RUNS], kp_zigzag(shift));
    for (size_t at = 0, count = stack.size / 8; at < count;) {
        size_t start = at;
        while (at < count && kp_load_u64(stack.data + 8 * at) == old_word(last, at + shift))
            at++;
        size_t changed = at;
        while (at < count && kp_load_u64(stack.data + 8 * at) != old_word(last, at + shift))
            at++;
        kp_buffer_put_uleb(&columns[KP_STACK_RUNS], changed - start);
        kp_buffer_put_uleb(&columns[KP_STACK_RUNS], at - changed);
        kp_buffer_put(&columns[KP_STACK_WORDS], stack.data + 8 * changed, 8 * (at - changed));
    }
    keep(last, stack.data, stack.size);
    last->address = address;
}

void kp_stack_unpack(kp_last_stack *last, kp_cursor *columns, uint8_t *stack, size_t size) {
    kp_cursor *runs = &columns[KP_STACK_RUNS];
    uint64_t shift = kp_unzigzag(kp_cursor_uleb(runs));
    for (size_t at = 0, count = size / 8; at < count;) {
        size_t same = kp_cursor_uleb_up_to(runs, count - at);
        size_t changed = kp_cursor_uleb_up_to(runs, count - at - same);
        if (!same && !changed) {
            kp_cursor_reject(runs);
            changed = count - at;
        }
        for (; same; same--, at++) {
            uint64_t word = old_word(last, at + shift);
            memcpy(stack + 8 * at, &word, 8);
        }
        kp_cursor_read(&columns[KP_STACK_WORDS], stack + 8 * at, 8 * changed);
        at += changed;
    }
    keep(last, stack, size);
}
