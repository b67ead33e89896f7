#include "src/platform.h"
#include "src/program.h"

int main(int argc, char **argv) {
    (void)argc;
#if __has_include("src/linux/native.c")
    return kp_kprof_run(argv, kp_native_platform());
#else
    return kp_kprof_run(argv, NULL);
#endif
}
