#include "base/input.h"
#include "base/output.h"
#include "tests/support/support.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void start_writing(kp_output *output, const char *path) {
    kp_error error;
    kp_assert_ok(kp_output_open(output, path, 0, &error));
    kp_buffer_print(&output->pending, "new");
    kp_assert_ok(kp_output_flush(output, &error));
}

static void assert_only_the_old_file(const char *path) {
    cr_assert_str_eq((const char *)kp_test_read(path).data, "old");
    cr_assert_str_eq(kp_test_shell("ls -A folder"), "out\n");
}

Test(output, an_abandoned_file_leaves_what_was_there) {
    const char *path = kp_test_write("folder/out", kp_bytes_of_string("old"));
    kp_output output;
    start_writing(&output, path);
    kp_output_deinit(&output);
    assert_only_the_old_file(path);
}

Test(output, so_does_a_fatal_signal) {
    const char *path = kp_test_path("folder/out");
    kp_test_shell("mkdir folder && printf old >folder/out");
    pid_t child = fork();
    if (!child) {
        kp_output output;
        kp_error error;
        signal(SIGHUP, SIG_DFL);
        if (kp_output_open(&output, path, 0, &error))
            raise(SIGHUP);
        _exit(0);
    }
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGHUP);
    assert_only_the_old_file(path);
}

Test(output, a_link_keeps_pointing_at_the_result) {
    kp_test_shell("printf old >real && ln -s real link");
    kp_output output;
    kp_error error;
    start_writing(&output, kp_test_path("link"));
    kp_assert_ok(kp_output_commit(&output, &error));
    kp_output_deinit(&output);
    cr_assert_str_eq(kp_test_shell("test -L link && cat real"), "new");
}

Test(input, a_fifo_is_not_mapped_and_does_not_block) {
    kp_test_shell("mkfifo pipe");
    kp_bytes bytes;
    kp_error error;
    cr_assert_not(kp_map_file(kp_test_path("pipe"), &bytes, &error));
    kp_assert_contains(error.message, "not a regular file");
}

Test(input, a_range_past_the_end_is_refused_before_allocating) {
    kp_input input = kp_input_over(kp_bytes_of_string("abc"), "it");
    kp_buffer bytes = {0};
    kp_error error;
    cr_assert_not(kp_input_load(&input, 1, UINT64_MAX, &bytes, &error));
    cr_assert(error.kind == KP_CORRUPT && !bytes.data);
}
