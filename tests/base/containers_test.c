#include "base/fingerprint.h"
#include "base/intern.h"
#include "base/pairs.h"
#include "base/sort.h"
#include "tests/support/support.h"

Test(map, agrees_with_an_array_under_random_changes) {
    enum { KEYS = 500 };
    uint64_t expected[KEYS] = {0}, seed = 1;
    size_t count = 0;
    kp_map map = {0};
    for (uint64_t step = 1; step < 20000; step++) {
        uint64_t key = kp_test_random(&seed) % KEYS;
        count -= expected[key] != 0;
        if (kp_test_random(&seed) % 3) {
            kp_map_value *value = kp_map_insert(&map, key << 40);
            cr_assert_eq(value->number, expected[key]);
            value->number = expected[key] = step;
            count++;
        } else {
            cr_assert_eq(kp_map_remove(&map, key << 40), expected[key] != 0);
            expected[key] = 0;
        }
        cr_assert_eq(map.count, count);
    }
    const kp_map_entry *entry;
    for (size_t at = 0; (entry = kp_map_next(&map, &at)); count--)
        cr_assert_eq(entry->value.number, expected[entry->key >> 40]);
    cr_assert_eq(count, 0);
    kp_map_deinit(&map);
}

Test(interner, numbers_keys_in_order_and_never_moves_them) {
    kp_interner interner = {0};
    const char *empty = kp_intern_string(&interner, NULL);
    for (uint32_t round = 0; round < 2; round++)
        for (uint32_t i = 1; i < 5000; i++)
            cr_assert_eq(kp_intern(&interner, &i, sizeof i), i);
    cr_assert_eq(kp_intern_string(&interner, ""), empty);
    uint32_t key = 77, number;
    cr_assert(kp_interner_find(&interner, &key, sizeof key, &number) && number == 77);
    cr_assert_not(kp_interner_find(&interner, &key, 3, &number));
    kp_interner_deinit(&interner);
}

Test(hash, every_byte_of_a_key_counts_whatever_its_length) {
    uint8_t key[50] = {0};
    kp_map seen = {0};
    size_t keys = 0;
    for (size_t size = 0; size <= sizeof key; size++, keys++) {
        kp_map_insert(&seen, kp_hash_bytes(kp_bytes_of(key, size)));
        for (size_t at = 0; at < size; at++, keys++) {
            key[at] = 1;
            kp_map_insert(&seen, kp_hash_bytes(kp_bytes_of(key, size)));
            key[at] = 0;
        }
    }
    cr_assert_eq(seen.count, keys);
    kp_map_deinit(&seen);
}

// Among so many, even 32 bits that were poorly mixed would collide far more often than by chance.
Test(fingerprint, runs_of_nearby_words_differ_in_each_half) {
    enum { RUNS = 1 << 16, BY_CHANCE = 4 };
    kp_map lows = {0}, highs = {0};
    for (uint64_t run = 0; run < RUNS; run++) {
        kp_fingerprint print = KP_EMPTY_FINGERPRINT;
        for (unsigned word = 0; word < 8; word++)
            print = kp_fingerprint_add(print, 0x401000 + 16 * (run >> 2 * word & 3), 1);
        print = kp_fingerprint_add(print, 0, 8);
        kp_map_insert(&lows, (uint32_t)print.low);
        kp_map_insert(&highs, (uint32_t)print.high);
    }
    cr_assert(lows.count >= RUNS - BY_CHANCE && highs.count >= RUNS - BY_CHANCE);
    kp_map_deinit(&lows);
    kp_map_deinit(&highs);
}

Test(pairs, numbers_each_once_in_order_of_first_sight) {
    enum { SIDE = 30 };
    uint32_t expected[SIDE][SIDE] = {0}, count = 0;
    uint64_t seed = 1;
    kp_pairs pairs = {0};
    for (int step = 0; step < 3000; step++) {
        uint32_t first = kp_test_random(&seed) % SIDE, second = kp_test_random(&seed) % SIDE;
        if (!expected[first][second])
            expected[first][second] = ++count;
        cr_assert_eq(kp_pairs_number(&pairs, first, second), expected[first][second] - 1);
    }
    cr_assert_eq(pairs.count, count);
    kp_pairs_deinit(&pairs);
}

Test(sort, orders_by_any_bits_and_keeps_equal_keys_in_order) {
    enum { COUNT = 700 };
    const uint64_t masks[] = {0, 1, 0x1ff, 0xf0000000f0, UINT64_C(7) << 61, UINT64_MAX};
    uint64_t seed = 1, keys[COUNT];
    kp_map_entry entries[COUNT];
    for (size_t m = 0; m < KP_COUNT(masks); m++) {
        for (size_t i = 0; i < COUNT; i++)
            entries[i] = (kp_map_entry){keys[i] = kp_test_random(&seed) & masks[m], {i}};
        kp_sort_entries(entries, COUNT);
        for (size_t i = 0; i < COUNT; i++) {
            cr_assert_eq(entries[i].key, keys[entries[i].value.number]);
            cr_assert(!i || entries[i - 1].key < entries[i].key ||
                      (entries[i - 1].key == entries[i].key &&
                       entries[i - 1].value.number < entries[i].value.number));
        }
    }
}

Test(search, counts_keys_at_or_below) {
    const uint64_t keys[] = {10, 20, 20, 30};
    cr_assert_eq(kp_count_at_or_below(keys, 4, sizeof *keys, 9), 0);
    cr_assert_eq(kp_count_at_or_below(keys, 4, sizeof *keys, 20), 3);
    cr_assert_eq(kp_count_at_or_below(keys, 4, sizeof *keys, UINT64_MAX), 4);
}
