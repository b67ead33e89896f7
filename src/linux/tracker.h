// Adds what the kernel's records leave out: the state of processes that were running already or
// whose records were lost, arguments, and where files and perf maps can be reached.
#pragma once

#include "formats/perf/order.h"
#include "src/linux/files.h"
#include "src/linux/jit_maps.h"
#include "src/source.h"

typedef struct {
    const kp_plan *plan;
    kp_perf_order *order; // Where its events go.
    kp_map family;        // The live targets, each with its parent's pid.
    kp_u64s exited;       // Processes whose main thread has ended since the last pass.
    kp_map fresh_execs;   // The time of each exec whose arguments have not been read.
    kp_file_hints hints;
    kp_jit_maps jit_maps;
} kp_tracker;

// Both are borrowed.
void kp_tracker_init(kp_tracker *tracker, const kp_plan *plan, kp_perf_order *order);
void kp_tracker_deinit(kp_tracker *tracker);
// For each record that is not a sample, just after it has joined the order.
void kp_tracker_notice(kp_tracker *tracker, const kp_perf_record *record);
// After each pass over the rings.
void kp_tracker_end_pass(kp_tracker *tracker);
// Tells of every target as /proc shows it now. A scan can be long, so it calls keep_up between
// processes.
void kp_tracker_scan(kp_tracker *tracker, uint64_t time_ns, void (*keep_up)(void *context),
                     void *context);
