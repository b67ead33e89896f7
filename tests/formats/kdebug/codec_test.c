#include "formats/kdebug/format.h"
#include "tests/formats/kdebug/records.h"

typedef struct {
    kp_buffer columns[KP_COLUMN_COUNT];
    kp_u64s batches;
} packed;

static packed pack(kp_bytes records, uint64_t *seed, size_t largest_batch) {
    packed result = {0};
    kp_error error;
    void *codec = kp_kdebug_format.codec_create(&(kp_facts){0}, &error);
    for (size_t at = 0, size; at < records.size; at += size) {
        size = seed ? 64 * (1 + kp_test_random(seed) % largest_batch) : 64 * largest_batch;
        size = KP_MIN(size, records.size - at);
        kp_kdebug_format.pack(codec, kp_bytes_of(records.data + at, size), result.columns);
        kp_vector_push(&result.batches, size);
    }
    kp_kdebug_format.codec_destroy(codec);
    return result;
}

static size_t packed_size(const packed *input) {
    size_t size = 0;
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++)
        size += input->columns[i].size;
    return size;
}

static void packed_deinit(packed *input) {
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++)
        kp_buffer_deinit(&input->columns[i]);
    kp_vector_deinit(&input->batches);
}

// True when every batch unpacked and every column was used up.
static bool unpack(const packed *input, kp_buffer *records) {
    kp_cursor columns[KP_COLUMN_COUNT];
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++)
        columns[i] = kp_cursor_over(kp_buffer_bytes(&input->columns[i]), "column");
    kp_error error;
    void *codec = kp_kdebug_format.codec_create(&(kp_facts){0}, &error);
    bool ok = true;
    for (size_t i = 0; ok && i < input->batches.count; i++) {
        size_t before = records->size, size = input->batches.items[i];
        ok = kp_kdebug_format.unpack(codec, columns, size, records, &error);
        if (records->size - before != (ok ? size : 0))
            cr_assert_fail("batch %zu has the wrong size", i);
    }
    kp_kdebug_format.codec_destroy(codec);
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++)
        ok &= !kp_cursor_left(&columns[i]);
    return ok;
}

static void expect_round_trip(kp_bytes records, uint64_t *seed, size_t largest_batch) {
    packed columns = pack(records, seed, largest_batch);
    kp_buffer back = {0};
    cr_assert(unpack(&columns, &back));
    cr_assert(kp_bytes_equal(kp_buffer_bytes(&back), records));
    kp_buffer_deinit(&back);
    packed_deinit(&columns);
}

// Small, aligned, near the ends of the range, signed, or anything.
static uint64_t any_word(uint64_t *seed) {
    uint64_t word = kp_test_random(seed);
    const uint64_t shapes[] = {word % 4,
                               0x100000000 + word % 64 * 4,
                               0 - word % 9,
                               (UINT64_C(1) << 63) + word % 9 - 4,
                               word << 47 | 0x100000004,
                               KP_KERNEL(word % 999),
                               word};
    return shapes[kp_test_random(seed) % KP_COUNT(shapes)];
}

static void put_random_records(kp_records *in, uint64_t *seed, int rounds) {
    for (int round = 0; round < rounds; round++) {
        uint64_t words[260], choice = kp_test_random(seed);
        size_t count = kp_test_random(seed) % (choice % 16 ? 7 : KP_COUNT(words));
        for (size_t i = 0; i < count; i++)
            words[i] = any_word(seed);
        in->time += choice % 5 ? choice % 11 : any_word(seed);
        kp_records_as(in, (uint32_t)(choice % 7 ? choice % 40 : any_word(seed)), any_word(seed), 1);
        kp_records_tick(in, kp_bytes_of(words, count / 2 * 8));
        kp_records_stack(in, 0x245, kp_bytes_of(words, count * 8), 1, count / 3);
        kp_records_put(in, (uint32_t)any_word(seed), any_word(seed), any_word(seed), any_word(seed),
                       any_word(seed));
    }
}

// Swaps neighbours, as a merge of CPUs does, and now and then spoils a byte.
static void disturb(kp_buffer *bytes, uint64_t *seed) {
    for (size_t at = 0; at + 128 <= bytes->size; at += 64) {
        uint8_t record[64];
        if (kp_test_random(seed) % 8 == 0) {
            memcpy(record, bytes->data + at, 64);
            memcpy(bytes->data + at, bytes->data + at + 64, 64);
            memcpy(bytes->data + at + 64, record, 64);
        }
        if (kp_test_random(seed) % 16 == 0)
            bytes->data[at + kp_test_random(seed) % 64] ^= (uint8_t)(1 << kp_test_random(seed) % 8);
    }
}

Test(kdebug_codec, any_records_in_any_batches_come_back) {
    kp_records *in = kp_records_create();
    for (uint64_t round = 1; round <= 60; round++) {
        uint64_t seed = round;
        in->bytes.size = 0;
        put_random_records(in, &seed, 100);
        if (round % 2)
            disturb(&in->bytes, &seed);
        in->bytes.size -= round % 3 ? 0 : round;
        expect_round_trip(kp_buffer_bytes(&in->bytes), &seed, round % 4 ? 500 : 5);
    }
    kp_records_destroy(in);
}

Test(kdebug_codec, noise_comes_back_across_a_restart_of_the_dictionaries) {
    kp_buffer noise = {0};
    uint64_t seed = 1;
    // A record adds about ten entries.
    for (size_t i = 0; i < 8 * 125000; i++)
        kp_buffer_put_u64(&noise, kp_test_random(&seed));
    expect_round_trip(kp_buffer_bytes(&noise), NULL, 4096);
    kp_buffer_deinit(&noise);
}

Test(kdebug_codec, a_stack_that_was_seen_before_costs_the_same_at_any_depth) {
    size_t costs[2];
    for (size_t deep = 0; deep < 2; deep++) {
        uint64_t words[200], seed = 5;
        size_t depth = deep ? 200 : 8, sizes[2];
        for (size_t i = 0; i < depth; i++)
            words[i] = kp_test_random(&seed) >> 20;
        kp_records *in = kp_records_create();
        for (size_t pass = 0; pass < 2; pass++) {
            for (int i = 0; i < 10; i++)
                kp_records_deferred(in, kp_bytes_of(words, depth * 8));
            packed columns = pack(kp_buffer_bytes(&in->bytes), NULL, 4096);
            // Each record has one byte for its time and CPU.
            sizes[pass] = packed_size(&columns) - in->bytes.size / 64;
            packed_deinit(&columns);
        }
        costs[deep] = sizes[1] - sizes[0];
        kp_records_destroy(in);
    }
    cr_assert_eq(costs[0], costs[1]);
    cr_assert_leq(costs[0], 10 * 10);
}

// The fuzz target cuts its input into equal columns, and unpacks batches of eight records.
static void seed_columns(const packed *input) {
    size_t width = 0;
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++)
        width = KP_MAX(width, input->columns[i].size);
    kp_buffer seed = {0};
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++) {
        kp_buffer_put(&seed, input->columns[i].data, input->columns[i].size);
        kp_buffer_put_zeros(&seed, width - input->columns[i].size);
    }
    kp_test_seed("kdebug_columns", kp_buffer_bytes(&seed));
    kp_buffer_deinit(&seed);
}

Test(kdebug_codec, stacks_come_back_from_batches_that_cut_them) {
    kp_records *in = kp_records_create();
    for (uint64_t round = 1; round <= 8; round++) {
        uint64_t seed = round;
        in->bytes.size = 0;
        put_random_records(in, &seed, 4);
        expect_round_trip(kp_buffer_bytes(&in->bytes), NULL, 8);
        packed columns = pack(kp_buffer_bytes(&in->bytes), NULL, 8);
        seed_columns(&columns);
        packed_deinit(&columns);
    }
    kp_records_destroy(in);
}

Test(kdebug_codec, damaged_columns_give_an_error_or_records_of_the_right_size) {
    kp_records *in = kp_records_create();
    uint64_t seed = 9;
    put_random_records(in, &seed, 30);
    kp_test_seed("kdebug_records", kp_buffer_bytes(&in->bytes));
    packed columns = pack(kp_buffer_bytes(&in->bytes), &seed, 100);
    int refused = 0;
    for (int round = 0; round < 400; round++) {
        kp_buffer *column = &columns.columns[kp_test_random(&seed) % KP_COLUMN_COUNT], back = {0};
        if (!column->size)
            continue;
        uint8_t *byte = &column->data[kp_test_random(&seed) % column->size], saved = *byte;
        *byte = (uint8_t)kp_test_random(&seed);
        refused += !unpack(&columns, &back);
        *byte = saved;
        kp_buffer_deinit(&back);
    }
    cr_assert_gt(refused, 100);
    packed_deinit(&columns);
    kp_records_destroy(in);
}

Test(kdebug_codec, records_are_described_with_their_text_made_harmless) {
    kp_records *in = kp_records_create();
    kp_records_text(in, 0x07010013, "a\x1b");
    kp_records_put(in, 0x31a00035, 1, 2, 3, 0xff);
    kp_buffer text = {0};
    kp_kdebug_format.describe(&in->facts, kp_buffer_bytes(&in->bytes), &text);
    cr_assert_str_eq(kp_buffer_text(&text),
                     "1000000000 cpu 0 tid 7 07010013 thread-name:both 0x1b61 0x0 0x0 0x0 \"a?\"\n"
                     "1000000000 cpu 0 tid 7 31a00035 -:start 0x1 0x2 0x3 0xff\n");
    kp_buffer_deinit(&text);
    kp_records_destroy(in);
}
