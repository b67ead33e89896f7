// The self-test's workload. Its functions have the names and take the times that the checks expect.
#pragma once

#include <stdint.h>

#define KP_WORKLOAD_WORD "self-test-workload"

// Milliseconds of CPU time, but for the sleep.
#define KP_MAJOR_MS 420
#define KP_MINOR_MS 180
#define KP_PART_MS 100
#define KP_SLEEP_MS 200

// External, so that no compiler renames or merges them.
void kp_workload_major(void);
void kp_workload_minor(void);
void kp_workload_kernel(void);
void kp_workload_leaf(uint64_t rounds);
void kp_workload_leaf_caller(void);
int kp_workload_compare(const void *a, const void *b);
void kp_workload_library(void);
void kp_workload_sleep(void);
void kp_workload_child(void);
