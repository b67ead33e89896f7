#include "formats/hwpmc/batch.h"

#include "formats/hwpmc/record.h"

enum { FULL_SIZE = KP_MAX_BATCH_SIZE / 4, BATCHES_PER_SECOND = 10 };

void kp_hwpmc_batch_deinit(kp_hwpmc_batch *batch) {
    kp_buffer_deinit(&batch->records);
}

void kp_hwpmc_batch_send(kp_hwpmc_batch *batch) {
    if (batch->records.size)
        batch->sink->records(batch->sink, kp_buffer_bytes(&batch->records));
    batch->records.size = 0;
}

void kp_hwpmc_batch_add(kp_hwpmc_batch *batch, kp_bytes record) {
    if (batch->records.size) {
        uint64_t first = kp_hwpmc_ticks_of(kp_buffer_bytes(&batch->records));
        if (batch->records.size >= FULL_SIZE ||
            kp_hwpmc_ticks_of(record) - first > batch->tick_rate / BATCHES_PER_SECOND)
            kp_hwpmc_batch_send(batch);
    }
    kp_buffer_put(&batch->records, record.data, record.size);
}
