// Takes the input as equal columns, and unpacks until they give out.
#include "formats/kdebug/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { BATCH_SIZE = 8 * 64 };
    size_t column_size = size / KP_COLUMN_COUNT;
    kp_cursor columns[KP_COLUMN_COUNT];
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++)
        columns[i] = kp_cursor_over(kp_bytes_of(data + i * column_size, column_size), "column");
    kp_error error;
    kp_buffer records = {0};
    void *codec = kp_kdebug_format.codec_create(&(kp_facts){0}, &error);
    for (; kp_kdebug_format.unpack(codec, columns, BATCH_SIZE, &records, &error); records.size = 0)
        if (records.size != BATCH_SIZE)
            abort();
    kp_kdebug_format.codec_destroy(codec);
    kp_buffer_deinit(&records);
    return 0;
}
