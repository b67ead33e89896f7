#include "formats/perf/order.h"

#include "base/units.h"

// A batch that stays in the cache while it is packed and decoded, and is well under a second long.
enum { BATCH_SIZE = 256 * 1024 };
#define BATCH_NS (100 * KP_MILLISECOND)

typedef struct kp_perf_waiting {
    uint64_t time_ns, offset;
    uint32_t size;
    bool is_event;
} waiting;

void kp_perf_order_deinit(kp_perf_order *order) {
    kp_vector_deinit(&order->waiting);
    kp_buffer_deinit(&order->bytes);
    kp_buffer_deinit(&order->spare);
    kp_buffer_deinit(&order->batch);
}

void kp_perf_order_add(kp_perf_order *order, const kp_perf_record *record, uint64_t time_ns) {
    size_t size = kp_perf_record_trim(record, kp_buffer_reserve(&order->bytes, record->bytes.size));
    kp_vector_push(&order->waiting, (waiting){time_ns, order->bytes.size, (uint32_t)size, false});
    order->bytes.size += size;
}

void kp_perf_order_add_event(kp_perf_order *order, const kp_event *event) {
    size_t offset = order->bytes.size;
    kp_event_encode(event, &order->bytes);
    kp_vector_push(&order->waiting,
                   (waiting){event->time_ns, offset, (uint32_t)(order->bytes.size - offset), true});
}

static int compare_waiting(const void *left, const void *right) {
    const waiting *a = left, *b = right;
    return a->time_ns != b->time_ns ? KP_COMPARE(a->time_ns, b->time_ns)
                                    : KP_COMPARE(a->offset, b->offset);
}

static void send_batch(kp_perf_order *order, kp_sink *sink) {
    if (order->batch.size)
        sink->records(sink, kp_buffer_bytes(&order->batch));
    order->batch.size = 0;
}

static void send_event(kp_bytes bytes, kp_sink *sink) {
    kp_cursor cursor = kp_cursor_over(bytes, "a waiting event");
    kp_event event;
    if (kp_event_decode(&cursor, &event))
        sink->event(sink, &event);
}

static void keep_from(kp_perf_order *order, size_t first) {
    kp_buffer kept = order->spare;
    kept.size = 0;
    for (size_t i = first; i < order->waiting.count; i++) {
        waiting item = order->waiting.items[i];
        kp_buffer_put(&kept, order->bytes.data + item.offset, item.size);
        item.offset = kept.size - item.size;
        order->waiting.items[i - first] = item;
    }
    order->waiting.count -= first;
    // Copied back, so that only one of the two buffers ever grows large.
    order->bytes.size = 0;
    kp_buffer_put(&order->bytes, kept.data, kept.size);
    order->spare = kept;
}

void kp_perf_order_release(kp_perf_order *order, uint64_t until_ns, kp_sink *sink) {
    kp_vector_sort(&order->waiting, compare_waiting);
    size_t sent = 0;
    for (uint64_t batch_start_ns = 0; sent < order->waiting.count; sent++) {
        const waiting *item = &order->waiting.items[sent];
        if (item->time_ns > until_ns)
            break;
        if (item->is_event || order->batch.size + item->size > BATCH_SIZE ||
            item->time_ns - batch_start_ns > BATCH_NS) {
            send_batch(order, sink);
            batch_start_ns = item->time_ns;
        }
        if (item->is_event)
            send_event(kp_bytes_of(order->bytes.data + item->offset, item->size), sink);
        else
            kp_buffer_put(&order->batch, order->bytes.data + item->offset, item->size);
    }
    send_batch(order, sink);
    if (sent)
        keep_from(order, sent);
}
