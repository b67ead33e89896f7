// Each CPU has a ring of its own, so records arrive out of order. They wait here, beside events
// that belong between them, until nothing earlier can come. All zeros is empty.
#pragma once

#include "formats/perf/record.h"
#include "formats/recording/sink.h"

typedef struct {
    KP_VECTOR(kp_map_entry) waiting;
    kp_buffer bytes, spare, batch;
} kp_perf_order;

void kp_perf_order_deinit(kp_perf_order *order);
// Leaves out the invalid part of a stack copy. Equal times keep the order of arrival.
void kp_perf_order_add(kp_perf_order *order, const kp_perf_record *record, uint64_t time_ns);
void kp_perf_order_add_event(kp_perf_order *order, const kp_event *event);
// Sends everything up to and including this time.
void kp_perf_order_release(kp_perf_order *order, uint64_t until_ns, kp_sink *sink);
