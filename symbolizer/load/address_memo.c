#include "symbolizer/load/address_memo.h"

// The hash has 21 bits.
enum { FIRST_CAPACITY = 1 << 10, LARGEST_CAPACITY = 1 << 21 };

void kp_address_memo_deinit(kp_address_memo *memo) {
    free(memo->entries);
    *memo = (kp_address_memo){0};
}

static void make_room(kp_address_memo *memo) {
    if (memo->mask + 1 == LARGEST_CAPACITY)
        kp_address_memo_deinit(memo);
    kp_address_memo old = *memo;
    size_t capacity = old.entries ? 2 * (old.mask + 1) : FIRST_CAPACITY;
    memo->entries = kp_alloc(capacity, sizeof *memo->entries);
    memo->mask = capacity - 1;
    for (size_t i = 0; old.entries && i <= old.mask; i++)
        if (old.entries[i].space)
            *kp_address_memo_probe(memo, old.entries[i].space, old.entries[i].address) =
                old.entries[i];
    free(old.entries);
}

void kp_address_memo_add(kp_address_memo *memo, kp_memo_entry entry) {
    if (memo->count * 2 >= memo->mask)
        make_room(memo);
    *kp_address_memo_probe(memo, entry.space, entry.address) = entry;
    memo->count++;
}
