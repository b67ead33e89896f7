// Criterion's runner leaks a little when it runs several jobs. The tests have processes of their
// own, which never see this hook, so their leaks are still found.
#include <criterion/criterion.h>
#include <criterion/hooks.h>

static bool is_runner;

ReportHook(POST_ALL)(struct criterion_global_stats *stats) {
    (void)stats;
    is_runner = true;
}

int __lsan_is_turned_off(void) { // NOLINT(bugprone-reserved-identifier): LeakSanitizer's hook
    return is_runner;
}
