#include "formats/perf/format.h"
#include "formats/perf/record.h"
#include "tests/formats/perf/builder.h"
#include "tests/support/support.h"

#include <zlib.h>

enum { BATCHES = 3, STACK_WORDS = 64 };

// Mostly from a small set, so that predictions both hit and miss.
static uint64_t some_word(uint64_t *seed) {
    uint64_t choice = kp_test_random(seed) % 16;
    return choice < 12 ? 0x401000 + 24 * choice : choice < 14 ? 0 : kp_test_random(seed);
}

static void put_words(kp_buffer *out, size_t count, uint64_t *seed) {
    while (count--)
        kp_buffer_put_u64(out, some_word(seed));
}

static void put_chain(kp_buffer *out, uint64_t *seed) {
    static const uint64_t markers[] = {KP_PERF_KERNEL_MARKER, KP_PERF_USER_MARKER, UINT64_MAX};
    size_t count = kp_test_random(seed) % 24;
    kp_buffer_put_u64(out, count);
    while (count--) {
        uint64_t choice = kp_test_random(seed) % 20;
        kp_buffer_put_u64(out, choice < 3 ? markers[choice] : some_word(seed));
    }
}

static void put_variable_parts(kp_buffer *out, const kp_perf_attr *attr, uint64_t *seed) {
    uint64_t parts = attr->sample_type, count = kp_test_random(seed) % 4;
    if (parts & KP_PERF_HAS_READ) {
        kp_buffer_put_u64(out, count);
        put_words(out, 2 * count, seed);
    }
    if (parts & KP_PERF_HAS_CALLCHAIN)
        put_chain(out, seed);
    if (parts & KP_PERF_HAS_RAW)
        kp_buffer_put_u64(out, 4 | some_word(seed) << 32);
    if (parts & KP_PERF_HAS_BRANCH_STACK) {
        kp_buffer_put_u64(out, count);
        put_words(out, 1 + 3 * count, seed);
    }
    if (parts & KP_PERF_HAS_REGS_USER) {
        kp_buffer_put_u64(out, count ? KP_PERF_ABI_64 : 0);
        put_words(out, count ? 3 : 0, seed);
    }
    if (parts & KP_PERF_HAS_STACK_USER) {
        kp_buffer_put_u64(out, count * 80);
        put_words(out, count * 10, seed);
        if (count)
            kp_buffer_put_u64(out, kp_test_random(seed) % (count * 80 + 1));
    }
    put_words(out, parts >> 14 & 1, seed);
}

static void put_random_record(kp_buffer *out, const kp_perf_attr *attrs, uint64_t *seed) {
    uint64_t which = kp_test_random(seed) % 2;
    bool is_sample = kp_test_random(seed) % 4;
    kp_perf_attr parsed = kp_perf_test_parsed(&attrs[which]);
    kp_perf_fields fields = is_sample ? parsed.sample_fields : parsed.trailer_fields;
    kp_buffer body = {0};
    put_words(&body, is_sample ? 0 : kp_test_random(seed) % 9, seed);
    for (size_t i = 0; i < fields.count; i++)
        kp_buffer_put_u64(&body, fields.items[i] == KP_PERF_IDENTIFIER ? 10 * (which + 1)
                                                                       : some_word(seed));
    if (is_sample)
        put_variable_parts(&body, &attrs[which], seed);
    kp_perf_put_record(out, is_sample ? KP_PERF_SAMPLE : 1 + kp_test_random(seed) % 8,
                       kp_test_random(seed) % 3, kp_buffer_bytes(&body));
    kp_buffer_deinit(&body);
}

// Returns the size of the columns.
static size_t round_trip(const kp_facts *facts, const kp_buffer *batches, size_t count) {
    kp_error error;
    kp_buffer columns[KP_COLUMN_COUNT] = {0}, out = {0};
    kp_cursor cursors[KP_COLUMN_COUNT];
    void *packer = kp_perf_format.codec_create(facts, &error);
    void *unpacker = kp_perf_format.codec_create(facts, &error);
    for (size_t i = 0; i < count; i++)
        kp_perf_format.pack(packer, kp_buffer_bytes(&batches[i]), columns);
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++)
        cursors[i] = kp_cursor_over(kp_buffer_bytes(&columns[i]), "a column");
    for (size_t i = 0; i < count; i++) {
        out.size = 0;
        kp_assert_ok(kp_perf_format.unpack(unpacker, cursors, batches[i].size, &out, &error));
        cr_assert(kp_bytes_equal(kp_buffer_bytes(&out), kp_buffer_bytes(&batches[i])));
    }
    size_t size = 0;
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++) {
        cr_assert_eq(kp_cursor_left(&cursors[i]), 0);
        size += columns[i].size;
        kp_buffer_deinit(&columns[i]);
    }
    kp_buffer_deinit(&out);
    kp_perf_format.codec_destroy(packer);
    kp_perf_format.codec_destroy(unpacker);
    return size;
}

static void assert_all_parse(const kp_facts *facts, kp_bytes records) {
    kp_perf_attrs attrs;
    kp_error error;
    kp_perf_record record;
    kp_assert_ok(kp_perf_attrs_init(&attrs, facts, &error));
    for (kp_bytes bytes; kp_perf_record_take(&records, &bytes);)
        cr_assert(kp_perf_record_parse(&attrs, bytes, &record));
    kp_perf_attrs_deinit(&attrs);
}

Test(perf_codec, any_layout_round_trips_sound_or_damaged) {
    for (uint64_t round = 1; round <= 200; round++) {
        uint64_t seed = round;
        kp_perf_attr attrs[2];
        for (size_t i = 0; i < 2; i++)
            attrs[i] = (kp_perf_attr){.type = KP_PERF_TYPE_SOFTWARE,
                                      .config = 2 * i,
                                      .period = 1000,
                                      .sample_type =
                                          KP_PERF_HAS_IDENTIFIER | (kp_test_random(&seed) & 0x7fff),
                                      .read_format = KP_PERF_READ_GROUP | KP_PERF_READ_ID,
                                      .flags = KP_USUAL_FLAGS,
                                      .branch_type = KP_PERF_BRANCH_HAS_INDEX,
                                      .user_registers = 0x1c0};
        kp_facts facts = kp_perf_test_facts(attrs, 2);
        kp_buffer batches[BATCHES] = {0};
        for (size_t i = 0; i < 90; i++)
            put_random_record(&batches[i % BATCHES], attrs, &seed);
        assert_all_parse(&facts, kp_buffer_bytes(batches));
        round_trip(&facts, batches, BATCHES);
        for (size_t i = 0; i < 12; i++)
            batches[i % BATCHES].data[kp_test_random(&seed) % batches[i % BATCHES].size] ^= 0x55;
        batches[1].size -= 3;
        round_trip(&facts, batches, BATCHES);
        for (size_t i = 0; i < BATCHES; i++)
            kp_buffer_deinit(&batches[i]);
        kp_facts_deinit(&facts);
    }
}

static size_t packed_size(uint64_t parts, kp_buffer *records) {
    kp_facts facts = kp_perf_test_facts(&(kp_perf_attr){.type = KP_PERF_TYPE_SOFTWARE,
                                                        .period = 1000,
                                                        .sample_type = KP_USUAL_FIELDS | parts,
                                                        .user_registers = 1 << KP_PERF_X86_SP},
                                        1);
    size_t size = round_trip(&facts, records, 1);
    kp_facts_deinit(&facts);
    kp_buffer_deinit(records);
    return size;
}

Test(perf_codec, a_known_callee_costs_two_bits) {
    kp_buffer records = {0};
    uint64_t seed = 1, chain[2 + 40] = {41, KP_PERF_USER_MARKER};
    for (uint64_t i = 0; i < 2000; i++) {
        for (size_t depth = 0; depth < 40; depth++)
            chain[2 + depth] = 0x7f0000000000 + 0x1000 * depth + 16 * (kp_test_random(&seed) % 3);
        kp_perf_put_sample(&records, 10, KP_TASK(5, 5), 1000 * i, kp_bytes_of(chain, sizeof chain));
    }
    cr_assert_lt(packed_size(KP_PERF_HAS_CALLCHAIN, &records), 2000 * (10 + 11));
}

Test(perf_codec, more_callers_than_the_model_holds) {
    kp_buffer records = {0};
    uint64_t seed = 1, chain[1 + 500] = {500};
    for (uint64_t i = 0; i < 300; i++) {
        for (size_t depth = 0; depth < 500; depth++)
            chain[1 + depth] = kp_test_random(&seed) >> 32;
        kp_perf_put_sample(&records, 10, KP_TASK(5, 5), i, kp_bytes_of(chain, sizeof chain));
    }
    cr_assert_lt(packed_size(KP_PERF_HAS_CALLCHAIN, &records), 300 * 500 * 6);
}

// Data words in chains may look like markers, or be the complements of other callers. A round trip
// cannot show that both directions have changed alike, so the stored bytes are pinned.
Test(perf_codec, odd_chains_keep_their_stored_form) {
    kp_facts facts = kp_perf_test_facts(
        &(kp_perf_attr){.sample_type = KP_USUAL_FIELDS | KP_PERF_HAS_CALLCHAIN}, 1);
    kp_buffer records = {0}, columns[KP_COLUMN_COUNT] = {0};
    uint64_t seed = 1, chain[1 + 40];
    for (uint64_t i = 0; i < 25000; i++) {
        chain[0] = 1 + kp_test_random(&seed) % 40;
        for (size_t depth = 1; depth <= chain[0]; depth++) {
            uint64_t kind = kp_test_random(&seed) % 20, word = kp_test_random(&seed);
            chain[depth] = kind < 4    ? word % 600
                           : kind < 5  ? ~(word % 600)
                           : kind < 12 ? word >> 24
                                       : 0x400000 + word % 50;
        }
        kp_perf_put_sample(&records, 10, KP_TASK(5, 5), i, kp_bytes_of(chain, 8 + 8 * chain[0]));
    }
    round_trip(&facts, &records, 1);
    kp_error error;
    void *packer = kp_perf_format.codec_create(&facts, &error);
    kp_perf_format.pack(packer, kp_buffer_bytes(&records), columns);
    unsigned long sum = 0;
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++) {
        if (columns[i].size)
            sum = crc32(sum, columns[i].data, (unsigned)columns[i].size);
        kp_buffer_deinit(&columns[i]);
    }
    cr_assert_eq(sum, 0x8d71e4e7);
    kp_perf_format.codec_destroy(packer);
    kp_buffer_deinit(&records);
    kp_facts_deinit(&facts);
}

Test(perf_codec, a_stack_copy_costs_only_what_changed_wherever_it_starts) {
    uint64_t seed = 1, memory[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        memory[i] = kp_test_random(&seed);
    kp_buffer records = {0}, rest = {0};
    for (uint64_t i = 0; i < 100; i++) {
        uint64_t top = i % 3, size = 8 * (STACK_WORDS - top);
        rest.size = 0;
        kp_buffer_put(&rest, (uint64_t[]){KP_PERF_ABI_64, 0x7ffc0000 + 8 * top, size}, 24);
        kp_buffer_put(&rest, memory + top, size);
        kp_buffer_put_u64(&rest, size);
        kp_perf_put_sample(&records, 10, KP_TASK(5, 5), 1000 * i, kp_buffer_bytes(&rest));
    }
    kp_buffer_deinit(&rest);
    cr_assert_lt(packed_size(KP_PERF_HAS_REGS_USER | KP_PERF_HAS_STACK_USER, &records), 100 * 28);
}
