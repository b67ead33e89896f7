#include "src/platform.h"
#include "src/program.h"

int main(int argc, char **argv) {
    (void)argc;
    return kp_kprof_run(argv, kp_native_platform());
}
