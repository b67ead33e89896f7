#include "src/symbolizer_call.h"

#include "base/process.h"
#include "src/target/child.h"

int kp_call_symbolizer(const char *const *words, int stdout_descriptor, kp_error *error) {
    char *path = kp_sibling_program(KP_SYMBOLIZER, error);
    if (!path)
        return -1;
    kp_strings argv = {0};
    kp_vector_push(&argv, path);
    for (; *words; words++)
        kp_vector_push(&argv, *words);
    kp_vector_push(&argv, NULL);
    int status = kp_run_program((char *const *)argv.items, stdout_descriptor, error);
    kp_vector_deinit(&argv);
    free(path);
    return status;
}
