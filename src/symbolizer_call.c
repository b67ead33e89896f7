#include "src/symbolizer_call.h"

#include "base/input.h"
#include "base/output.h"
#include "base/process.h"
#include "src/target/child.h"

#include <unistd.h>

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
    if (status > 0)
        kp_error_set(error, KP_REFUSED, KP_SYMBOLIZER " %s ended with status %d", argv.items[1],
                     status);
    kp_vector_deinit(&argv);
    free(path);
    return status;
}

char *kp_ask_symbolizer(const char *const *words, kp_error *error) {
    int scratch = kp_open_scratch_file(error);
    if (scratch < 0)
        return NULL;
    int status = kp_call_symbolizer(words, scratch, error);
    kp_input input = {KP_SYMBOLIZER "'s output", (uint64_t)lseek(scratch, 0, SEEK_END), scratch};
    kp_buffer text = {0};
    bool ok = !status && kp_input_load(&input, 0, input.size, &text, error);
    close(scratch);
    if (!ok)
        kp_buffer_deinit(&text);
    return ok ? kp_buffer_text(&text) : NULL;
}
