#include "formats/perf/data_records.h"

#include "formats/perf/record.h"

enum { WINDOW_SIZE = 512 * 1024 };

// Two kinds of record are followed by data that their size leaves out.
static uint64_t hidden_size(kp_bytes record) {
    kp_cursor cursor = kp_cursor_over(record, "a perf record");
    uint32_t type = kp_cursor_u32(&cursor);
    kp_cursor_u32(&cursor);
    if (type == KP_PERF_TRACING_DATA)
        return kp_cursor_u32(&cursor);
    return type == KP_PERF_AUXTRACE ? kp_cursor_u64(&cursor) : 0;
}

bool kp_perf_data_next(kp_perf_data_records *records, kp_bytes *record) {
    if (!kp_perf_record_take(&records->unread, record)) {
        uint64_t end = KP_MIN(records->end, records->input->size);
        if (records->offset >= end ||
            !kp_input_load(records->input, records->offset,
                           KP_MIN(end - records->offset, (uint64_t)WINDOW_SIZE), &records->window,
                           &records->error))
            return false;
        records->unread = kp_buffer_bytes(&records->window);
        if (!kp_perf_record_take(&records->unread, record))
            return false;
    }
    uint64_t hidden = KP_MIN(hidden_size(*record), records->input->size);
    records->offset += record->size + hidden;
    if (hidden)
        records->unread.size = 0;
    return true;
}
