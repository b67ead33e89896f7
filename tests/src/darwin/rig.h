// The real macOS source or counting, on the model kernel, with a recording to read back.
#pragma once

#include "src/darwin/platform.h"
#include "tests/model/darwin/xnu.h"
#include "tests/support/capture.h"
#include "tests/support/support.h"

#define MS KP_XNU_MS
#define STACK KP_XNU_STACK
#define SCRIPT KP_XNU_SCRIPT
#define APP_BASE UINT64_C(0x100000000)
// Addresses in a program, to tell its steps apart by.
#define PC(number) (APP_BASE + UINT64_C(0x1000) * (number))
// Steps.
#define RUN(ms, number) KP_XNU_RUN, MS(ms), STACK(PC(number), PC(99))
#define SLEEP(ms, number) KP_XNU_SLEEP, MS(ms), STACK(PC(number), PC(99))
#define FAILED_EXEC KP_XNU_EXEC, .program = NULL
#define FOR_EVER KP_XNU_REPEAT, .count = UINT64_MAX
// A program of one image, whose file does not exist.
#define PROGRAM(name, ...)                                                                         \
    (&(kp_xnu_program){name, NULL, &(kp_xnu_image){"/model/" name, name, APP_BASE}, 1,             \
                       SCRIPT(__VA_ARGS__)})

typedef struct {
    kp_xnu *xnu;
    kp_platform platform;
    kp_plan plan; // At 1000 Hz, of everything, until a target is chosen.
    kp_source *source;
    kp_capture *capture;
    kp_error error;
} kp_rig;

kp_rig *kp_rig_create(kp_xnu_config config);
void kp_rig_destroy(kp_rig *rig);

// Each returns the pid.
int kp_rig_run_beside(kp_rig *rig, const kp_xnu_program *program);
int kp_rig_launch(kp_rig *rig, const kp_xnu_program *program);
int kp_rig_attach(kp_rig *rig, const kp_xnu_program *program);
// A root process that only makes calls.
kp_platform kp_rig_other_tool(kp_rig *rig, int pid);

// The model's own functions, for a replacement in a table to pass its call on to.
kp_darwin_calls kp_rig_plain_calls(void);

// As typed: "cycles", "branches:u".
kp_event_choice kp_rig_event(const char *label);

// The linked address after the first call in a function of an arm64 Mach-O file.
uint64_t kp_rig_return_address(const char *path, const char *function);

// These stop at the first failure, which is then in rig->error.
bool kp_rig_start(kp_rig *rig);
// For this long, or until a launched command has ended.
bool kp_rig_drain(kp_rig *rig, unsigned ms);
// Stops a source that has started, then destroys it.
bool kp_rig_stop(kp_rig *rig);
// After a failure: destroys the source without stopping it.
void kp_rig_abandon(kp_rig *rig);
// Asserts that the stop works and leaves nothing in the kernel, and reads the recording back.
void kp_rig_finish(kp_rig *rig);
// Start, drain and finish, asserting that each works.
void kp_rig_record(kp_rig *rig, unsigned ms);
// Asserts that the start fails with a message that holds this text, and leaves nothing behind.
void kp_rig_assert_refused(kp_rig *rig, const char *text);
void kp_rig_assert_clean(kp_rig *rig);

// Counts the target for this long, or until a launched command has ended. labels ends with NULL.
bool kp_rig_count(kp_rig *rig, const char *const *labels, bool is_default, unsigned ms,
                  kp_count_result *result);

// A value summed over the samples of a process (0: any) whose user PC is this (0: any).
int64_t kp_rig_sum(const kp_rig *rig, const char *value, int pid, uint64_t pc);
// The last event of a kind for a process, or NULL; with a text, the last that has it as its text
// or its image's path.
const kp_event *kp_rig_find(const kp_rig *rig, kp_event_kind kind, int pid, const char *text);
uint64_t kp_rig_fact(const kp_rig *rig, const char *key);
// Asserts that the kernel saw these calls in this order, among others. names ends with NULL.
void kp_rig_assert_order(kp_rig *rig, const char *const *names);
