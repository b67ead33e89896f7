#include "base/intern.h"
#include "base/map.h"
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

Test(search, counts_keys_at_or_below) {
    const uint64_t keys[] = {10, 20, 20, 30};
    cr_assert_eq(kp_count_at_or_below(keys, 4, sizeof *keys, 9), 0);
    cr_assert_eq(kp_count_at_or_below(keys, 4, sizeof *keys, 20), 3);
    cr_assert_eq(kp_count_at_or_below(keys, 4, sizeof *keys, UINT64_MAX), 4);
}
