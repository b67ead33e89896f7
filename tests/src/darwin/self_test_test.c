// `kprof doctor --self-test` on the model kernel, whose script does what the real workload does.
#include "src/doctor/workload.h"
#include "src/program.h"
#include "tests/src/darwin/model_platform.h"
#include "tests/src/darwin/rig.h"
#include "tests/support/toolchain.h"

#include <fcntl.h>
#include <unistd.h>

TestSuite(darwin_self_test, .timeout = 120);

#define IS_WORKLOAD "KPROF_TEST_IS_WORKLOAD"

// The self-test launches its own program, which here is the test runner.
__attribute__((constructor)) static void leave_the_work_to_the_model(void) {
    if (getenv(IS_WORKLOAD))
        _exit(0);
}

static const char source[] =
    "volatile int sink;\n"
    "#define F(name, body) __attribute__((noinline)) void name(void) { body; sink = __LINE__; }\n"
    "F(kp_workload_leaf, sink = 0)\n"
    "F(kp_workload_major, kp_workload_leaf())\n"
    "F(kp_workload_minor, kp_workload_leaf())\n"
    "F(kp_workload_kernel, kp_workload_leaf())\n"
    "F(kp_workload_sleep, kp_workload_leaf())\n"
    "F(kp_workload_child, kp_workload_leaf())\n"
    "F(kp_workload_leaf_caller, kp_workload_leaf())\n"
    "F(kp_workload_compare, kp_workload_leaf())\n"
    "F(_isort, kp_workload_compare())\n"
    "F(kp_workload_library, _isort())\n"
    "int main(void) { kp_workload_library(); return sink; }\n";

static int run_self_test(kp_xnu_config config, const kp_xnu_program *workload) {
    kp_xnu *xnu = kp_xnu_create(&config);
    kp_model_platform model = kp_model_platform_of(xnu, workload);
    model.platform.has_one_owner = false; // A guard would be a fork of the test runner.
    char *argv[] = {"kprof", "doctor", "--self-test", "-o", (char *)kp_test_path("out"), NULL};
    int lines = open(kp_test_path("lines"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    cr_assert(dup2(lines, STDOUT_FILENO) >= 0 && dup2(lines, STDERR_FILENO) >= 0);
    close(lines);
    int status = kp_kprof_run(argv, &model.platform);
    cr_assert_null(kp_xnu_leftover(xnu));
    kp_xnu_destroy(xnu);
    return status;
}

static const char *verdicts(void) {
    return kp_test_shell("sed -En 's/^(pass|fail|unavailable) +([^ ]+( [^ ]+)?)  .*/\\2=\\1/p' "
                         "lines | tr '\\n' ,");
}

#define IN(function) kp_rig_return_address(path, function)
#define PART(name) STACK(IN("kp_workload_" name), IN("main"))
#define RATES .rates = {3000000, 6000000, 900000}

Test(darwin_self_test, passes_on_a_mac_and_in_a_virtual_machine) {
    const char *path = kp_test_build_macho("kprof", KP_ARCH_ARM64, source, "");
    kp_xnu_image image = {path, .address = kp_test_base_address(path)};
    memcpy(image.uuid, kp_test_image(path).id, sizeof image.uuid);
    const kp_xnu_program child = {"kprof", NULL, &image, 1,
                                  SCRIPT({KP_XNU_RUN, MS(KP_PART_MS), PART("child")})};
    const kp_xnu_step *script = SCRIPT(
        {KP_XNU_RUN, MS(KP_MAJOR_MS), PART("major"), RATES},
        {KP_XNU_RUN, MS(KP_MINOR_MS), PART("minor"), RATES},
        {KP_XNU_RUN, MS(KP_PART_MS), PART("kernel"), STACK(KP_XNU_KERNEL_TEXT + 8)},
        {KP_XNU_RUN, MS(KP_PART_MS),
         STACK(kp_test_symbol_address(path, "kp_workload_leaf") + 4, IN("main")),
         .link = IN("kp_workload_leaf_caller")},
        {KP_XNU_RUN, MS(KP_PART_MS),
         STACK(IN("kp_workload_compare"), IN("_isort"), IN("kp_workload_library"), IN("main"))},
        {KP_XNU_SLEEP, MS(KP_SLEEP_MS), PART("sleep")},
        {KP_XNU_FORK, .script = SCRIPT({KP_XNU_EXEC, .program = &child})}, {KP_XNU_WAIT});
    const kp_xnu_program workload = {"kprof", NULL, &image, 1, script};
    unsetenv("SUDO_UID");
    setenv("XDG_CACHE_HOME", kp_test_path("cache"), 1);
    setenv(IS_WORKLOAD, "1", 1);

    for (int is_virtual = 0; is_virtual < 2; is_virtual++) {
        int status = run_self_test((kp_xnu_config){.virtual_machine = is_virtual}, &workload);
        cr_assert_eq(status, 0, "%s", kp_test_read(kp_test_path("lines")).data);
        cr_assert_str_eq(verdicts(),
                         kp_test_format("recording=pass,split=pass,CPU time=pass,whole stacks=pass,"
                                        "kernel frames=pass,kernel names=unavailable,child=pass,"
                                        "sleep=pass,frameless leaf=pass,system library=pass,"
                                        "counters=%s,",
                                        is_virtual ? "unavailable" : "pass"),
                         "%s", kp_test_read(kp_test_path("lines")).data);
    }
}
