#include "formats/kdebug/trace_file.h"
#include "tests/fuzz/import_exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kp_input input = kp_input_over(kp_bytes_of(data, size), "trace");
    kp_kdebug_trace trace = {0};
    kp_error error;
    if (kp_is_kdebug_trace(kp_bytes_of(data, size)) &&
        kp_kdebug_trace_read(&trace, &input, &error)) {
        for (size_t i = 0; i < trace.records.count; i++) {
            kp_kdebug_extent extent = trace.records.items[i];
            if (extent.offset > size || extent.size > size - extent.offset || extent.size % 64)
                abort();
        }
        kp_exercise_importer(&kp_kdebug_importer, kp_bytes_of(data, size));
    }
    kp_kdebug_trace_deinit(&trace);
    return 0;
}
