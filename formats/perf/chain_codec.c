#include "formats/perf/chain_codec.h"

#include "formats/perf/abi.h"

enum { MAX_CALLEES = 6, MAX_CALLERS = 1 << 17, FIRST_CAPACITY = 256 };

// The profiled program keeps pushing the table out of the caches, so a lookup touches one line, and
// a chain's lines are all fetched ahead. That is why this is not a kp_map.
typedef struct kp_callees {
    uint64_t caller;
    uint64_t addresses[MAX_CALLEES];
    uint8_t count, newest;
    bool is_used;
} callees;

// Each chain's choices start on a byte, so that deflate can match chains that repeat.
typedef struct {
    uint32_t bits, count;
} bit_queue;

void kp_chain_model_deinit(kp_chain_model *model) {
    free(model->memory);
    *model = (kp_chain_model){0};
}

void kp_last_chain_deinit(kp_last_chain *last) {
    kp_vector_deinit(&last->user);
    kp_vector_deinit(&last->other);
}

// Leaves are kept apart: they are many, and would push the few return addresses out.
static uint64_t caller_key(uint64_t caller, bool is_leaf) {
    return is_leaf ? ~caller : caller;
}

static size_t home_of(const kp_chain_model *model, uint64_t key) {
    return (key * UINT64_C(0x9e3779b97f4a7c15)) >> 40 & (model->capacity - 1);
}

static inline callees *probe(const kp_chain_model *model, uint64_t key) {
    size_t place = home_of(model, key);
    while (model->table[place].is_used && model->table[place].caller != key)
        place = (place + 1) & (model->capacity - 1);
    return &model->table[place];
}

// Called for each part, with its length, so that the table stays put meanwhile.
static void make_room(kp_chain_model *model, size_t extra) {
    if (model->count >= MAX_CALLERS)
        kp_chain_model_deinit(model);
    if (3 * (model->count + extra) < 2 * model->capacity)
        return;
    kp_chain_model old = *model;
    model->capacity = KP_MAX(old.capacity, (size_t)FIRST_CAPACITY);
    while (3 * (model->count + extra) >= 2 * model->capacity)
        model->capacity *= 2;
    model->memory = kp_alloc(model->capacity + 1, sizeof(callees));
    model->table =
        (callees *)((uint8_t *)model->memory + -(uintptr_t)model->memory % sizeof(callees));
    // Written before it is read, so that each page faults once.
    memset(model->table, 0, model->capacity * sizeof(callees));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.table[i].is_used)
            *probe(model, old.table[i].caller) = old.table[i];
    free(old.memory);
}

static inline callees *callees_of(kp_chain_model *model, uint64_t caller, bool is_leaf) {
    uint64_t key = caller_key(caller, is_leaf);
    callees *known = probe(model, key);
    if (!known->is_used) {
        // With no callee yet, an address is coded as its distance from the caller.
        *known = (callees){key, {caller}, .is_used = true};
        model->count++;
    }
    return known;
}

static void remember(callees *known, uint64_t address) {
    known->newest = (uint8_t)(known->count ? (known->newest + 1) % MAX_CALLEES : 0);
    if (known->count < MAX_CALLEES)
        known->count++;
    known->addresses[known->newest] = address;
}

static unsigned choice_width(const callees *known) {
    static const uint8_t widths[MAX_CALLEES + 1] = {0, 1, 2, 2, 3, 3, 3};
    return widths[known->count];
}

static kp_u64s *resize_last(kp_last_chain *last, uint64_t marker, size_t count) {
    kp_u64s *frames = marker == KP_PERF_USER_MARKER ? &last->user : &last->other;
    kp_vector_reserve(frames, count);
    return frames;
}

static inline uint32_t matches_of_three(const uint64_t *known, uint64_t address) {
    return (known[0] == address) + 2U * (known[1] == address) + 4U * (known[2] == address);
}

// Nothing branches on the choice, which could not be predicted, unless the address is new.
static inline void pack_frame(callees *known, uint64_t address, bit_queue *queue, uint8_t **choices,
                              kp_buffer *columns) {
    uint32_t matches = 1U << known->count;
    matches |= matches_of_three(known->addresses, address);
    if (known->count > 3)
        matches |= matches_of_three(known->addresses + 3, address) << 3;
    uint32_t choice = (uint32_t)__builtin_ctz(matches);
    queue->bits |= choice << queue->count;
    queue->count += choice_width(known);
    memcpy(*choices, &queue->bits, sizeof queue->bits);
    *choices += queue->count / 8;
    queue->bits >>= queue->count & 8;
    queue->count %= 8;
    if (choice < known->count)
        return;
    kp_buffer_put_uleb(&columns[KP_CHAIN_ADDRESSES],
                       kp_zigzag(address - known->addresses[known->newest]));
    remember(known, address);
}

// Works on copies, which the compiler can keep in registers although bytes are being stored.
static void pack_frames(kp_chain_model *model, uint64_t caller, const uint64_t *frames,
                        size_t count, bit_queue *queue, kp_buffer *columns) {
    if (!count)
        return;
    kp_chain_model copy = *model;
    bit_queue bits = *queue;
    uint8_t *choices = kp_buffer_reserve(&columns[KP_CHAIN_CHOICES], count + sizeof bits);
    for (size_t i = 1; i < count; i++)
        __builtin_prefetch(&copy.table[home_of(&copy, caller_key(frames[i - 1], i + 1 == count))]);
    for (size_t i = 0; i < count; caller = frames[i++])
        pack_frame(callees_of(&copy, caller, i + 1 == count), frames[i], &bits, &choices, columns);
    columns[KP_CHAIN_CHOICES].size = (size_t)(choices - columns[KP_CHAIN_CHOICES].data);
    model->count = copy.count;
    *queue = bits;
}

static uint64_t unpack_frame(callees *known, bit_queue *queue, kp_cursor *columns) {
    unsigned width = choice_width(known);
    if (queue->count < width) {
        queue->bits |= (uint32_t)kp_cursor_u8(&columns[KP_CHAIN_CHOICES]) << queue->count;
        queue->count += 8;
    }
    uint32_t choice = queue->bits & ((1U << width) - 1);
    queue->bits >>= width;
    queue->count -= width;
    if (choice < known->count)
        return known->addresses[choice];
    uint64_t address =
        known->addresses[known->newest] + kp_unzigzag(kp_cursor_uleb(&columns[KP_CHAIN_ADDRESSES]));
    remember(known, address);
    return address;
}

// Parts are coded from the chain's end. A part is a marker and the frames after it; only the first
// part can lack the marker.
void kp_chain_pack(kp_chain_model *model, kp_last_chain *last, kp_bytes chain, kp_buffer *columns) {
    bit_queue queue = {0};
    for (size_t left = chain.size / 8; left;) {
        const uint8_t *root = chain.data + 8 * (left - 1);
        size_t count = 0, shared = 0;
        while (count < left && kp_load_u64(root - 8 * count) < KP_PERF_FIRST_MARKER)
            count++;
        uint64_t marker = count < left ? kp_load_u64(root - 8 * count) : 0;
        left -= count + (marker != 0);
        kp_u64s *frames = resize_last(last, marker, count);
        while (shared < KP_MIN(count, frames->count) &&
               frames->items[shared] == kp_load_u64(root - 8 * shared))
            shared++;
        kp_buffer_put_uleb(&columns[KP_CHAIN_SHAPES], left);
        kp_buffer_put_uleb(&columns[KP_CHAIN_SHAPES], 0 - marker);
        kp_buffer_put_uleb(&columns[KP_CHAIN_SHAPES], shared);
        for (size_t i = shared; i < count; i++)
            frames->items[i] = kp_load_u64(root - 8 * i);
        make_room(model, count);
        pack_frames(model, shared ? frames->items[shared - 1] : marker, frames->items + shared,
                    count - shared, &queue, columns);
        frames->count = count;
    }
    if (queue.count)
        kp_buffer_put_u8(&columns[KP_CHAIN_CHOICES], (uint8_t)queue.bits);
}

void kp_chain_unpack(kp_chain_model *model, kp_last_chain *last, kp_cursor *columns, uint8_t *chain,
                     size_t count) {
    kp_cursor *shapes = &columns[KP_CHAIN_SHAPES];
    bit_queue queue = {0};
    for (size_t end = count; end;) {
        size_t left = kp_cursor_uleb_up_to(shapes, end - 1);
        uint64_t marker = 0 - kp_cursor_uleb(shapes);
        size_t length = end - left - (marker != 0);
        kp_u64s *frames = resize_last(last, marker, length);
        size_t shared = kp_cursor_uleb_up_to(shapes, KP_MIN(length, frames->count));
        make_room(model, length);
        for (size_t i = shared; i < length; i++)
            frames->items[i] =
                unpack_frame(callees_of(model, i ? frames->items[i - 1] : marker, i + 1 == length),
                             &queue, columns);
        frames->count = length;
        for (size_t i = 0; i < length; i++)
            memcpy(chain + 8 * (end - 1 - i), &frames->items[i], 8);
        if (marker)
            memcpy(chain + 8 * left, &marker, 8);
        end = left;
    }
}
