#include "symbolizer/object/spans.h"

void kp_spans_add(kp_spans *spans, uint64_t start, uint64_t end, uint64_t value) {
    if (start < end)
        kp_vector_push(spans, (kp_span){start, end, value});
}

static int compare_starts(const void *a, const void *b) {
    return KP_COMPARE(((const kp_span *)a)->start, ((const kp_span *)b)->start);
}

static void heap_push(kp_spans *heap, kp_span span) {
    size_t at = heap->count;
    kp_vector_push(heap, span);
    for (; at && heap->items[(at - 1) / 2].value < span.value; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = span;
}

static void heap_pop(kp_spans *heap) {
    kp_span last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && heap->items[child + 1].value > heap->items[child].value;
        if (heap->items[child].value <= last.value)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
}

static bool is_flat(const kp_spans *spans) {
    for (size_t i = 1; i < spans->count; i++)
        if (spans->items[i].start < spans->items[i - 1].end)
            return false;
    return true;
}

// Sweeps upwards with the open ranges in a heap, the winner on top.
void kp_spans_flatten(kp_spans *spans) {
    if (is_flat(spans))
        return;
    kp_vector_sort(spans, compare_starts);
    kp_spans flat = {0}, open = {0};
    uint64_t at = 0;
    for (size_t next = 0; next < spans->count || open.count;) {
        if (!open.count)
            at = spans->items[next].start;
        while (next < spans->count && spans->items[next].start <= at)
            heap_push(&open, spans->items[next++]);
        kp_span piece = {at, open.items[0].end, open.items[0].value};
        if (next < spans->count)
            piece.end = KP_MIN(piece.end, spans->items[next].start);
        kp_span *last = flat.count ? &flat.items[flat.count - 1] : NULL;
        if (last && last->end == at && last->value == piece.value)
            last->end = piece.end;
        else
            kp_vector_push(&flat, piece);
        at = piece.end;
        while (open.count && open.items[0].end <= at)
            heap_pop(&open);
    }
    kp_vector_deinit(&open);
    kp_vector_deinit(spans);
    *spans = flat;
}

const kp_span *kp_spans_find(const kp_spans *spans, uint64_t address) {
    size_t count = kp_count_at_or_below(spans->items, spans->count, sizeof(kp_span), address);
    return count && address < spans->items[count - 1].end ? &spans->items[count - 1] : NULL;
}
