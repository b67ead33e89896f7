#include "tests/fuzz/object_exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kp_error error;
    kp_exercise_object(kp_elf_create(kp_bytes_of(data, size), &error));
    return 0;
}
