// What many tests need: skipping, scratch folders, files, shell commands and captured messages.
// Each test runs in its own process, and the strings returned here last until it ends.
#pragma once

#include "base/buffer.h"
#include "base/log.h"

#include <criterion/criterion.h>

// Asserts that a call which takes `&error` succeeded, and shows the message if not.
#define kp_assert_ok(call) cr_assert(call, "%s: %s", #call, error.message)
#define kp_assert_contains(text, part)                                                             \
    do {                                                                                           \
        const char *whole_ = (text), *part_ = (part);                                              \
        cr_assert(strstr(whole_, part_), "'%s' is not in:\n%s", part_, whole_);                    \
    } while (0)

// Skips the test, or fails it under KPROF_NO_SKIP=1.
_Noreturn void kp_test_skip(const char *reason);
// The path of a file in the corpus; skips without it.
const char *kp_test_corpus(const char *name);
// The path of a tool, which may carry a version suffix as in dsymutil-14; skips without it.
const char *kp_test_tool(const char *name);

const char *kp_test_format(const char *format, ...) KP_PRINTF(1);
// A path in this test's scratch folder, which is removed when the test ends.
const char *kp_test_path(const char *name);
// The contents have a NUL after them.
kp_bytes kp_test_read(const char *path);
// Writes into the scratch folder, making folders as needed, and returns the path.
const char *kp_test_write(const char *name, kp_bytes contents);
// Runs a shell command in the scratch folder, asserts that it succeeds, and returns its stdout.
const char *kp_test_shell(const char *format, ...) KP_PRINTF(1);

// A log whose messages kp_test_logged returns.
kp_log *kp_test_log(void);
const char *kp_test_logged(void);

// Keeps a valid input as a seed for the fuzz target of this name, if KPROF_FUZZ_SEEDS is set.
void kp_test_seed(const char *target, kp_bytes input);

// A seeded generator for property tests.
uint64_t kp_test_random(uint64_t *state);
