// The bytes as a log to import and record, as records for the codec, and as the codec's columns.
#include "formats/hwpmc/format.h"
#include "tests/fuzz/import_exercise.h"

enum { UNPACKED_SIZE = 4096 };

static bool unpack(kp_cursor *columns, size_t size, kp_buffer *records) {
    kp_error error;
    void *codec = kp_hwpmc_format.codec_create(NULL, &error);
    bool done = kp_hwpmc_format.unpack(codec, columns, size, records, &error);
    kp_hwpmc_format.codec_destroy(codec);
    return done;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kp_bytes bytes = kp_bytes_of(data, size);
    kp_exercise_importer(&kp_hwpmc_importer, bytes);

    kp_buffer columns[KP_COLUMN_COUNT] = {0}, out = {0};
    kp_cursor cursors[KP_COLUMN_COUNT];
    kp_error error;
    void *codec = kp_hwpmc_format.codec_create(NULL, &error);
    kp_hwpmc_format.pack(codec, bytes, columns);
    kp_hwpmc_format.codec_destroy(codec);
    for (size_t i = 0; i < KP_COLUMN_COUNT; i++)
        cursors[i] = kp_cursor_over(kp_buffer_bytes(&columns[i]), "a column");
    if (!unpack(cursors, size, &out) || !kp_bytes_equal(kp_buffer_bytes(&out), bytes))
        abort();

    for (size_t i = 0; i < KP_COLUMN_COUNT; i++) {
        kp_buffer_deinit(&columns[i]);
        cursors[i] = kp_cursor_over(bytes, "a column");
        kp_cursor_seek(&cursors[i], i * size / KP_COLUMN_COUNT);
    }
    unpack(cursors, UNPACKED_SIZE, &out);
    kp_hwpmc_format.describe(&(kp_facts){0}, bytes, &out);
    kp_buffer_deinit(&out);
    return 0;
}
