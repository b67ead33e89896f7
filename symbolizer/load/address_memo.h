// What addresses were found to mean, by address space. Every frame of every sample is looked up
// here, so entries are small, lookups are inline, and a full table simply starts again.
#pragma once

#include "base/memory.h"

typedef struct {
    uint64_t address;
    uint32_t space; // Above 0; 0 marks a free entry.
    uint32_t meaning;
} kp_memo_entry;

// All zeros is empty.
typedef struct {
    kp_memo_entry *entries;
    size_t mask, count;
} kp_address_memo;

void kp_address_memo_deinit(kp_address_memo *memo);

// The entry for this address, or the free one where it belongs. The memo must not be empty.
static inline kp_memo_entry *kp_address_memo_probe(const kp_address_memo *memo, uint32_t space,
                                                   uint64_t address) {
    size_t at = ((address ^ (uint64_t)space << 32) * 0x9e3779b97f4a7c15U) >> 43;
    for (;; at++) {
        kp_memo_entry *entry = &memo->entries[at & memo->mask];
        if ((entry->address == address && entry->space == space) || !entry->space)
            return entry;
    }
}

static inline bool kp_address_memo_find(const kp_address_memo *memo, uint32_t space,
                                        uint64_t address, uint32_t *meaning) {
    if (!memo->entries)
        return false;
    const kp_memo_entry *entry = kp_address_memo_probe(memo, space, address);
    *meaning = entry->meaning;
    return entry->space != 0;
}

// The address must be absent.
void kp_address_memo_add(kp_address_memo *memo, kp_memo_entry entry);
