// kprof's FreeBSD platform on the model, recording into memory.
#pragma once

#include "src/freebsd/platform.h"
#include "tests/model/freebsd/model.h"
#include "tests/support/capture.h"
#include "tests/support/support.h"

enum { KP_RIG_PID = 700, KP_RIG_TID = KP_HWPMC_MODEL_TID(KP_RIG_PID) };
enum { KP_RIG_ABI_9 = 1302001, KP_RIG_ABI_10 = 1400097 };

// A stack for kp_hwpmc_model_slice.
#define KP_FRAMES(...) ((const uint64_t[]){__VA_ARGS__, 0})

typedef struct {
    kp_hwpmc_model *model;
    kp_platform platform;
    kp_plan plan; // At first: 1000 Hz, of KP_RIG_PID, which the owner has forked and holds.
    kp_source *source;
    kp_capture *capture;
} kp_freebsd_rig;

kp_freebsd_rig *kp_freebsd_rig_create(kp_hwpmc_model_setup setup);
// Asserts that the kernel is left as it was found.
void kp_freebsd_rig_destroy(kp_freebsd_rig *rig);

bool kp_freebsd_rig_try_start(kp_freebsd_rig *rig, kp_error *error);
// These three assert success.
void kp_freebsd_rig_start(kp_freebsd_rig *rig);
// For this much virtual time.
void kp_freebsd_rig_drain(kp_freebsd_rig *rig, unsigned ms);
// Also finishes the capture.
void kp_freebsd_rig_stop(kp_freebsd_rig *rig);

// Runs a thread in user mode with one frame.
void kp_freebsd_rig_spin(kp_freebsd_rig *rig, uint32_t tid, unsigned cpu, unsigned ms);
kp_event_choice kp_freebsd_rig_event(const char *name, uint64_t period);

// Runs the workload under one cycle counter at 1000 Hz in pmcstat's way, and appends the log.
void kp_freebsd_rig_pmcstat(kp_freebsd_rig *rig, void (*workload)(kp_freebsd_rig *rig),
                            kp_buffer *log);
