#include "base/intern.h"

#include "base/map.h"

void kp_interner_deinit(kp_interner *interner) {
    kp_vector_deinit(&interner->keys);
    kp_arena_deinit(&interner->copies);
    free(interner->slots);
    *interner = (kp_interner){0};
}

// The slot that holds key, or the free one where it belongs.
static uint64_t *probe(const kp_interner *interner, kp_bytes key, uint64_t hash) {
    size_t mask = interner->capacity - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        uint64_t slot = interner->slots[i];
        if (!slot ||
            (slot >> 32 == hash && kp_bytes_equal(interner->keys.items[(uint32_t)slot - 1], key)))
            return &interner->slots[i];
    }
}

static void grow(kp_interner *interner) {
    size_t capacity = KP_MAX(interner->capacity * 2, 16), mask = capacity - 1;
    uint64_t *slots = kp_alloc_table(capacity, sizeof *slots);
    for (size_t i = 0; i < interner->capacity; i++) {
        if (!interner->slots[i])
            continue;
        size_t at = (interner->slots[i] >> 32) & mask;
        while (slots[at])
            at = (at + 1) & mask;
        slots[at] = interner->slots[i];
    }
    free(interner->slots);
    interner->slots = slots;
    interner->capacity = capacity;
}

uint32_t kp_intern(kp_interner *interner, const void *key, size_t size) {
    if (interner->keys.count * 8 >= interner->capacity * 5)
        grow(interner);
    uint64_t hash = kp_hash_bytes(kp_bytes_of(key, size)) >> 32;
    uint64_t *slot = probe(interner, kp_bytes_of(key, size), hash);
    if (!*slot) {
        kp_bytes copy = kp_bytes_of(kp_arena_copy(&interner->copies, key, size), size);
        kp_vector_push(&interner->keys, copy);
        *slot = hash << 32 | interner->keys.count;
    }
    return (uint32_t)*slot - 1;
}

bool kp_interner_find(const kp_interner *interner, const void *key, size_t size, uint32_t *number) {
    if (!interner->capacity)
        return false;
    kp_bytes bytes = kp_bytes_of(key, size);
    uint64_t slot = *probe(interner, bytes, kp_hash_bytes(bytes) >> 32);
    if (slot)
        *number = (uint32_t)slot - 1;
    return slot != 0;
}

const char *kp_intern_string(kp_interner *interner, const char *text) {
    uint32_t number = kp_intern(interner, text, text ? strlen(text) : 0);
    return (const char *)interner->keys.items[number].data;
}
