// Columns to records; this mirrors pack.c. A number that cannot be right fails its column, and
// decoding goes on harmlessly with zeros until the batch ends.
#include "formats/kdebug/codec.h"
#include "formats/kdebug/codec_state.h"

typedef struct {
    kp_kdebug_codec *codec;
    kp_cursor *columns;
    size_t room; // For the words of stacks: each takes a record's argument later in the batch.
} unpacker;

static unsigned take_byte(unpacker *in, kp_kdebug_column column) {
    return kp_cursor_u8(&in->columns[column]);
}

static uint64_t take_number(unpacker *in, kp_kdebug_column column) {
    return kp_cursor_uleb(&in->columns[column]);
}

static uint64_t take_split(unpacker *in, kp_kdebug_column low_column) {
    return take_byte(in, low_column) | take_number(in, low_column + 1) << 8;
}

static uint32_t reject(unpacker *in, kp_kdebug_column column) {
    kp_cursor_reject(&in->columns[column]);
    return 0;
}

static uint64_t take_numbered(unpacker *in, kp_kdebug_column column,
                              kp_kdebug_numbering *numbering) {
    uint64_t code = kp_cursor_uleb_up_to(&in->columns[column], numbering->values.count);
    if (code)
        return numbering->values.items[code - 1];
    uint64_t value = take_number(in, COLUMN_RAW);
    kp_kdebug_number(in->codec, numbering, value);
    return value;
}

static uint64_t take_new_word(unpacker *in, uint64_t code, uint64_t base) {
    if (code == EDGE_RAW)
        return kp_cursor_u64(&in->columns[COLUMN_RAW]);
    uint64_t difference = kp_unzigzag(take_split(in, COLUMN_NEAR_LOW));
    return base + (code == EDGE_NEAR_ALIGNED ? difference << 2 : difference);
}

// Returns the word's number.
static uint32_t take_edge(unpacker *in, kp_kdebug_column column, uint32_t from) {
    kp_kdebug_codec *codec = in->codec;
    uint64_t code = kp_cursor_uleb_up_to(&in->columns[column], UINT32_MAX), number;
    if (code >= EDGE_FIRST_RANK) {
        uint64_t edge = kp_kdebug_pair(from, (uint32_t)code - EDGE_FIRST_RANK);
        const kp_map_value *follower = kp_map_find(&codec->edges, edge);
        return follower ? (uint32_t)follower->number : reject(in, column);
    }
    if (code != EDGE_KNOWN_WORD)
        number = kp_kdebug_add_word(
            codec, take_new_word(in, code, codec->nodes.items[from].last_follower));
    else if ((number = take_split(in, COLUMN_WORD_LOW)) >= codec->nodes.count)
        return reject(in, COLUMN_WORD);
    kp_kdebug_add_edge(codec, from, (uint32_t)number);
    return (uint32_t)number;
}

static uint64_t word_of(const unpacker *in, uint32_t number) {
    return in->codec->words.values.items[number];
}

static uint32_t take_new_chain(unpacker *in) {
    uint64_t words[MAX_CODED_STACK];
    uint32_t depth = take_byte(in, COLUMN_DEPTH), word = 0;
    if (depth > MAX_CODED_STACK - 2 || depth > in->room)
        depth = reject(in, COLUMN_DEPTH);
    in->room -= depth;
    for (uint32_t i = depth; i--;) {
        word = take_edge(in, COLUMN_CALL, word);
        words[i] = word_of(in, word);
    }
    return kp_kdebug_add_chain(in->codec, kp_bytes_of(words, depth * sizeof *words), word);
}

static uint32_t take_chain(unpacker *in, uint32_t *last) {
    uint64_t code = take_split(in, COLUMN_CHAIN_LOW);
    uint64_t number = code == CHAIN_REPEATED ? (uint64_t)*last - 1 : code - CHAIN_FIRST_NUMBER;
    if (code != CHAIN_NEW && number >= in->codec->chains.count)
        code = reject(in, COLUMN_CHAIN);
    if (code == CHAIN_NEW)
        number = take_new_chain(in);
    *last = (uint32_t)number + 1;
    return (uint32_t)number;
}

static uint64_t take_extra_word(unpacker *in, kp_kdebug_chain *chain, uint32_t leaf,
                                uint64_t caller) {
    unsigned mode = take_byte(in, COLUMN_LINK_MODE);
    if (mode == LINK_ZERO)
        return 0;
    uint64_t address = mode == LINK_CALLER ? caller : word_of(in, take_edge(in, COLUMN_LINK, leaf));
    uint64_t code = take_number(in, COLUMN_SIGNATURE);
    if (code == SIGNATURE_NONE)
        return address;
    if (code != SIGNATURE_REPEATED)
        chain->signature = (uint32_t)code - 1;
    return address | (uint64_t)chain->signature << KP_KDEBUG_USER_ADDRESS_BITS;
}

// Returns the stack's word count.
static uint32_t take_stack(unpacker *in, kp_kdebug_lane *lane, uint32_t header_id) {
    uint64_t *words = lane->stack;
    lane->stack_id = kp_kdebug_data_id(header_id);
    uint32_t number = take_chain(in, &lane->chains[lane->stack_id == KP_KPERF_USER_WORDS]);
    kp_kdebug_chain *chain = &in->codec->chains.items[number];
    kp_bytes middle = in->codec->chain_words.keys.items[number];
    uint32_t count = 2 + (uint32_t)(middle.size / sizeof *words);
    uint32_t leaf = take_edge(in, COLUMN_LEAF, chain->last_word);
    words[0] = word_of(in, leaf);
    memcpy(words + 1, middle.data, middle.size);
    words[count - 1] = take_extra_word(in, chain, leaf, count > 2 ? words[1] : 0);
    lane->stack_next = 0;
    for (lane->stack_end = count; lane->stack_end % 4; lane->stack_end++)
        words[lane->stack_end] = 0;
    return count;
}

static void take_arguments(unpacker *in, kp_kdebug_record *record, const uint64_t *predicted) {
    unsigned modes = take_byte(in, COLUMN_MODES);
    for (unsigned i = 0; i < 4; i++) {
        unsigned mode = modes >> 2 * i & 3;
        if (mode == MODE_DELTA) {
            record->args[i] += kp_unzigzag(take_split(in, COLUMN_DELTA_LOW));
        } else if (mode == MODE_TWIN) {
            record->args[i] = kp_kdebug_twin(record, predicted, i);
        } else if (mode == MODE_WIDE) {
            in->codec->last_wide = take_edge(in, COLUMN_WIDE, in->codec->last_wide);
            record->args[i] = word_of(in, in->codec->last_wide);
        }
    }
}

static void take_step(unpacker *in, kp_kdebug_record *record) {
    kp_kdebug_codec *codec = in->codec;
    unsigned step = take_byte(in, COLUMN_STEP), rank = step >> 3, elapsed = step & 7;
    record->cpu =
        rank < RECENT_CPUS ? codec->recent_cpus[rank] : (uint32_t)take_number(in, COLUMN_RAW);
    codec->time += elapsed < LONG_TIME ? elapsed : kp_unzigzag(take_number(in, COLUMN_TIME));
    record->time = codec->time;
    kp_kdebug_promote_cpu(codec, rank, record->cpu);
}

static kp_kdebug_record take_record(unpacker *in) {
    kp_kdebug_codec *codec = in->codec;
    kp_kdebug_record record = {0};
    take_step(in, &record);
    kp_kdebug_lane *lane = kp_kdebug_lane_of(codec, record.cpu);
    record.tid = lane->tid;
    if (lane->stack_next < lane->stack_end) {
        record.id = lane->stack_id;
        memcpy(record.args, lane->stack + lane->stack_next, sizeof record.args);
        lane->stack_next += 4;
        return record;
    }
    unsigned head = take_byte(in, COLUMN_HEAD);
    uint32_t *expected = kp_kdebug_next_kind(codec, lane);
    if (head & HEAD_KIND)
        *expected = (uint32_t)take_numbered(in, COLUMN_KIND, &codec->kinds);
    record.id = *expected;
    if (head & HEAD_THREAD)
        record.tid = take_numbered(in, COLUMN_THREAD, &codec->threads);
    uint32_t count = head & HEAD_STACK ? take_stack(in, lane, record.id) : 0;
    kp_kdebug_prediction prediction = kp_kdebug_predict(codec, lane, record.id, record.tid);
    memcpy(record.args, prediction.of_thread, sizeof record.args);
    if (head & HEAD_ARGUMENTS)
        take_arguments(in, &record, prediction.of_thread);
    kp_kdebug_learn(lane, prediction, &record);
    if (count)
        record.args[1] = count - record.args[3];
    if (head & HEAD_UNUSED)
        record.unused = take_number(in, COLUMN_RAW);
    return record;
}

bool kp_kdebug_unpack(void *self, kp_cursor columns[KP_COLUMN_COUNT], size_t size,
                      kp_buffer *records, kp_error *error) {
    size_t count = size / KP_KDEBUG_RECORD_SIZE, rest = size % KP_KDEBUG_RECORD_SIZE;
    unpacker in = {self, columns, 4 * count};
    kp_kdebug_codec_begin_batch(in.codec, false);
    size_t before = records->size;
    for (size_t i = 0; i < count && !columns[COLUMN_STEP].failed; i++) {
        kp_kdebug_record record = take_record(&in);
        kp_buffer_put(records, &record, sizeof record);
    }
    kp_bytes tail = kp_cursor_take(&columns[COLUMN_RAW], rest);
    kp_buffer_put(records, tail.data, tail.size);
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++) {
        if (!kp_cursor_check(&columns[i], error)) {
            records->size = before;
            return false;
        }
    }
    return true;
}
