#include "formats/perf/chain_codec.h"

#include "formats/perf/abi.h"

enum { MAX_CALLEES = 7, MAX_CALLERS = 1 << 18 };

// One cache line.
typedef struct kp_callees {
    uint64_t addresses[MAX_CALLEES];
    uint32_t count, newest;
} callees;

// Each chain's choices start on a byte, so that deflate can match chains that repeat.
typedef struct {
    uint32_t bits, count;
} bit_queue;

void kp_chain_model_deinit(kp_chain_model *model) {
    kp_map_deinit(&model->places);
    kp_vector_deinit(&model->callees);
}

void kp_last_chain_deinit(kp_last_chain *last) {
    kp_vector_deinit(&last->user);
    kp_vector_deinit(&last->other);
}

// Leaves are kept apart: they are many, and would push the few return addresses out.
static inline callees *callees_of(kp_chain_model *model, uint64_t caller, bool is_leaf) {
    uint64_t key = is_leaf ? ~caller : caller;
    const kp_map_value *place = kp_map_find(&model->places, key);
    if (place)
        return &model->callees.items[place->number];
    if (model->callees.count == MAX_CALLERS) {
        kp_map_deinit(&model->places);
        model->callees.count = 0;
    }
    kp_map_insert(&model->places, key)->number = model->callees.count;
    // With no callee yet, an address is coded as its distance from the caller.
    kp_vector_push(&model->callees, (callees){.addresses = {caller}});
    return &model->callees.items[model->callees.count - 1];
}

static void remember(callees *known, uint64_t address) {
    known->newest = known->count < MAX_CALLEES ? known->count++ : (known->newest + 1) % MAX_CALLEES;
    known->addresses[known->newest] = address;
}

static unsigned choice_width(const callees *known) {
    static const uint8_t widths[MAX_CALLEES + 1] = {0, 1, 2, 2, 3, 3, 3, 3};
    return widths[known->count];
}

static kp_u64s *resize_last(kp_last_chain *last, uint64_t marker, size_t count) {
    kp_u64s *frames = marker == KP_PERF_USER_MARKER ? &last->user : &last->other;
    kp_vector_reserve(frames, count);
    return frames;
}

static void pack_frame(callees *known, uint64_t address, bit_queue *queue, kp_buffer *columns) {
    // Without a branch on the match, which could not be predicted.
    uint32_t matches = 1U << known->count;
    for (unsigned i = 0; i < MAX_CALLEES; i++)
        matches |= (uint32_t)(known->addresses[i] == address) << i;
    uint32_t choice = (uint32_t)__builtin_ctz(matches);
    queue->bits |= choice << queue->count;
    queue->count += choice_width(known);
    if (queue->count >= 16) {
        kp_buffer_put_u16(&columns[KP_CHAIN_CHOICES], (uint16_t)queue->bits);
        queue->bits >>= 16;
        queue->count -= 16;
    }
    if (choice < known->count)
        return;
    kp_buffer_put_uleb(&columns[KP_CHAIN_ADDRESSES],
                       kp_zigzag(address - known->addresses[known->newest]));
    remember(known, address);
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
        for (size_t i = shared; i < count; i++) {
            frames->items[i] = kp_load_u64(root - 8 * i);
            pack_frame(callees_of(model, i ? frames->items[i - 1] : marker, i + 1 == count),
                       frames->items[i], &queue, columns);
        }
        frames->count = count;
    }
    kp_buffer_put(&columns[KP_CHAIN_CHOICES], &queue.bits, (queue.count + 7) / 8);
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
