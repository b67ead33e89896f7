#include "src/doctor/self_test.h"

#include "base/process.h"
#include "src/doctor/workload.h"
#include "src/record/recorder.h"
#include "src/record/sampling_options.h"
#include "src/symbolizer_call.h"

#include <unistd.h>

static void report(const kp_self_test *test, const char *subject, kp_verdict verdict) {
    test->report(test->context, subject, &verdict);
}

// part is the workload's operand, or NULL.
static bool record(const kp_self_test *test, const kp_sampling_settings *settings, char *part,
                   const char *path, kp_totals *totals, kp_error *error) {
    char *command[] = {kp_own_program(error), KP_WORKLOAD_WORD, part, NULL};
    kp_record_request request = {
        .plan.target = {.kind = KP_TARGET_LAUNCHED, .recorder_pid = getpid()},
        .command = command,
        .appends_names = true,
    };
    kp_recording_file file = {.output.descriptor = -1};
    bool ok = command[0] && kp_plan_sampling(settings, test->platform, &request.plan, error) &&
              kp_recording_file_open(&file, path, error);
    if (ok) {
        kp_log *log = test->log->verbose ? test->log : NULL;
        kp_record_outcome outcome = kp_record(&request, &file, test->platform, log);
        *totals = outcome.totals;
        *error = outcome.error;
        if (outcome.is_written && outcome.status)
            kp_error_set(error, KP_REFUSED, "the workload ended with status %d", outcome.status);
        ok = !outcome.status;
    }
    kp_recording_file_deinit(&file);
    free(command[0]);
    return ok;
}

// The caller frees the text.
static char *read_stacks(const char *path, const char *value, kp_error *error) {
    const char *words[] = {"symbolize",    "--split",  "pid",     "--no-inline",
                           "--tag-frames", "--strict", "--value", value,
                           "--",           path,       NULL};
    return kp_ask_symbolizer(words, error);
}

// Stack memory may hold the environment, which must not be in a file that is sent to others.
static void remove_stack_memory(const kp_self_test *test) {
    const char *words[] = {"pack", "-o", test->path, "--", test->path, NULL};
    kp_error error;
    char *answer = kp_ask_symbolizer(words, &error);
    if (!answer)
        kp_warn(test->log, "%s holds stack memory, so do not share it: %s", test->path,
                error.message);
    free(answer);
}

static bool check_stacks(const kp_self_test *test, bool has_waits, kp_error *error) {
    char *cpu = read_stacks(test->path, KP_VALUE_CPU, error);
    char *wall = cpu && has_waits ? read_stacks(test->path, KP_VALUE_WALL, error) : NULL;
    bool ok = cpu && (wall || !has_waits);
    // hwpmc logs neither the link register nor the top of the stack.
    kp_evidence evidence = {cpu, wall, test->is_root, strcmp(test->platform->os, "freebsd") != 0};
    for (const kp_workload_check *check = kp_workload_checks; ok && check->subject; check++)
        report(test, check->subject, check->judge(&evidence));
    free(cpu);
    free(wall);
    return ok;
}

// The first that is here exercises the most of the machinery. All grow with the work done.
static const char *choose_counter(const kp_platform *platform, kp_error *error) {
    static const char *const names[] = {"branches", "task-clock", "instructions"};
    kp_catalog catalog = {0};
    const char *chosen = NULL;
    if (platform->list_events(platform, &catalog, error))
        for (size_t i = 0; !chosen && i < KP_COUNT(names); i++)
            chosen = kp_catalog_find(&catalog, names[i], error) ? names[i] : NULL;
    kp_catalog_deinit(&catalog);
    return chosen;
}

static kp_verdict check_counters(const kp_self_test *test) {
    kp_error error;
    const char *event = choose_counter(test->platform, &error);
    if (!event)
        return kp_verdict_of(KP_UNAVAILABLE, "%s", error.message);
    char *path = kp_format("%s.counters-%ld", test->path, (long)getpid());
    kp_sampling_settings settings = {.counters = {&event, 1, 1}};
    kp_totals totals;
    char *stacks = record(test, &settings, "split", path, &totals, &error)
                       ? read_stacks(path, event, &error)
                       : NULL;
    kp_verdict verdict =
        stacks ? kp_judge_split(stacks, event)
               : kp_verdict_of(error.kind == KP_UNSUPPORTED ? KP_UNAVAILABLE : KP_FAIL, "%s",
                               error.message);
    unlink(path);
    free(path);
    free(stacks);
    return verdict;
}

static kp_verdict judge_recording(const kp_totals *totals) {
    kp_buffer loss = {0};
    if (totals->loss.events)
        kp_loss_describe(&totals->loss, &loss);
    kp_verdict verdict = kp_verdict_of(totals->samples && !loss.size ? KP_PASS : KP_FAIL,
                                       "%llu samples, %s", (unsigned long long)totals->samples,
                                       loss.size ? kp_buffer_text(&loss) : "no loss");
    kp_buffer_deinit(&loss);
    return verdict;
}

bool kp_self_test_run(const kp_self_test *test) {
    kp_sampling_settings settings = {.wall = true};
    kp_totals totals;
    kp_error error;
    bool ok = record(test, &settings, NULL, test->path, &totals, &error);
    if (!ok && (error.kind == KP_UNSUPPORTED || error.kind == KP_USAGE)) {
        settings.wall = false;
        ok = record(test, &settings, NULL, test->path, &totals, &error);
    }
    report(test, "recording",
           ok ? judge_recording(&totals) : kp_verdict_of(KP_FAIL, "%s", error.message));
    if (!ok)
        return false;
    if (check_stacks(test, settings.wall, &error))
        report(test, "counters", check_counters(test));
    else
        report(test, "reading", kp_verdict_of(KP_FAIL, "%s", error.message));
    if (totals.has_stack_memory)
        remove_stack_memory(test);
    return true;
}
