// What the model's files share.
#pragma once

#include "tests/model/freebsd/model.h"

#include <errno.h>

enum { SS, SC, TS, TC };
enum { F_DESCENDANTS = 2, F_CALLCHAIN = 0x80, F_USERCALLCHAIN = 0x100 };
enum { CLASS_TSC = 0, CLASS_K8 = 2, CLASS_IAF = 6, CLASS_IAP = 7, CLASS_SOFT = 15 };
enum { SELECT_USER = 1 << 16, SELECT_KERNEL = 1 << 17 };
enum { MODEL_EPROGMISMATCH = 75, MODEL_EDOOFUS = 88, READ_END = 1000, WRITE_END = 1001 };

typedef enum { NOTHING, CYCLES, INSTRUCTIONS, HARD_CLOCK, PROFILING_CLOCK, FAULTS } measure;

typedef struct {
    const char *name;
    uint32_t class_id, code, selector;
    measure measures;
} model_event;

typedef struct {
    uint32_t id, flags, selector;
    const model_event *event;
    int mode, cpu, row;
    enum { ALLOCATED, RUNNING, STOPPED } state;
    uint64_t period, value;
    kp_u32s targets;
    bool was_attached, needs_log;
} model_counter;

typedef struct {
    uint32_t tid;
    char name[20];
} model_thread;

typedef struct {
    int32_t pid, parent_pid;
    uint32_t user;
    bool is_kernel;
    char name[20];
    const char *path, *arguments;
    uint64_t user_ns, system_ns;
    KP_VECTOR(model_thread) threads;
    KP_VECTOR(kp_freebsd_region) regions;
} model_process;

// A sample that waits in its CPU's ring for the next clock tick.
typedef struct {
    uint32_t counter;
    kp_buffer record;
} model_sample;

struct kp_hwpmc_model {
    kp_hwpmc_model_setup setup;
    kp_freebsd_calls calls;
    const char *complaint;
    unsigned calls_until_failure;
    bool is_initialized;
    uint64_t ticks, ms;
    unsigned cpu;
    KP_VECTOR(model_process) processes;
    KP_VECTOR(model_counter) counters;
    uint32_t last_selector;

    bool has_log, is_shut, is_starved, logged_kernel, logged_everyone, is_open[2];
    kp_buffer buffers[KP_HWPMC_MODEL_CPUS], queue, pipe;
    KP_VECTOR(model_sample) rings[KP_HWPMC_MODEL_CPUS];
    uint32_t buffers_refused;
    uint64_t overwrites;
};

// 0, or the errno with which a libpmc call fails before it does anything.
int kp_hwpmc_model_enter(kp_hwpmc_model *model, bool sets_up);
void kp_hwpmc_model_fill_libpmc(kp_freebsd_calls *calls);
void kp_hwpmc_model_fill_driver(kp_freebsd_calls *calls);
void kp_hwpmc_model_fill_log(kp_freebsd_calls *calls);

model_process *kp_hwpmc_model_process(const kp_hwpmc_model *model, int32_t pid);
model_counter *kp_hwpmc_model_counter(const kp_hwpmc_model *model, uint32_t id);
bool kp_hwpmc_model_targets(const model_counter *counter, int32_t pid);
void kp_hwpmc_model_untarget(model_counter *counter, int32_t pid);
bool kp_hwpmc_model_samples_everything(const kp_hwpmc_model *model);
int kp_hwpmc_model_allocate(kp_hwpmc_model *model, const kp_pmc_request *request,
                            const model_event *event, uint32_t selector, uint32_t *id);

// Builds a record. In fields, each `w` takes a uint32_t, each `q` a uint64_t and `s` a string; `n`
// takes a string and the size of its field, as an unsigned.
void kp_hwpmc_model_build(kp_hwpmc_model *model, kp_buffer *record, unsigned type,
                          const char *fields, ...);
// Takes the record's bytes into the current CPU's buffer. It may be dropped.
void kp_hwpmc_model_commit(kp_hwpmc_model *model, kp_buffer *record, bool at_once);
#define MODEL_LOG(model, at_once, ...)                                                             \
    do {                                                                                           \
        kp_buffer record_ = {0};                                                                   \
        kp_hwpmc_model_build(model, &record_, __VA_ARGS__);                                        \
        kp_hwpmc_model_commit(model, &record_, at_once);                                           \
    } while (0)
// Moves the current CPU's waiting samples to its buffer.
void kp_hwpmc_model_sweep(kp_hwpmc_model *model);
