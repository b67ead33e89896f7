#include "symbolizer/object/macho.h"
#include "tests/fuzz/object_exercise.h"

static void keep_last(void *context, kp_bytes id) {
    *(kp_bytes *)context = id;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kp_bytes file = kp_bytes_of(data, size), id = {0};
    kp_macho_list_ids(file, keep_last, &id);
    kp_error error;
    kp_exercise_object(kp_macho_create(file, id, KP_ARCH_ARM64, &error));
    return 0;
}
