// The log, after sys/dev/hwpmc/hwpmc_logging.c: a buffer for each CPU, a queue of full ones, and a
// kernel thread that writes the queue to the pipe. Here that thread runs only while the owner
// waits.
#include "tests/model/freebsd/state.h"

#include <stdarg.h>

enum { BUFFER_SIZE = 32 * 1024, LARGEST_READ = 1001, STALE = 0xa5 };

static void put_stale(kp_buffer *record, size_t size) {
    while (size--)
        kp_buffer_put_u8(record, STALE);
}

void kp_hwpmc_model_build(kp_hwpmc_model *model, kp_buffer *record, unsigned type,
                          const char *fields, ...) {
    kp_buffer_put_u32(record, 0xeeU << 24 | type << 16);
    put_stale(record, 4);
    kp_buffer_put_u64(record, ++model->ticks);
    va_list values;
    va_start(values, fields);
    for (; *fields; fields++) {
        if (*fields == 'w') {
            kp_buffer_put_u32(record, va_arg(values, uint32_t));
        } else if (*fields == 'q') {
            kp_buffer_put_u64(record, va_arg(values, uint64_t));
        } else {
            const char *text = va_arg(values, const char *);
            kp_buffer_put_string(record, text);
            if (*fields == 'n')
                kp_buffer_put_zeros(record, va_arg(values, unsigned) - strlen(text) - 1);
        }
    }
    va_end(values);
    put_stale(record, -record->size % 4);
}

static void queue_buffer(kp_hwpmc_model *model) {
    kp_buffer *buffer = &model->buffers[model->cpu];
    kp_buffer_put(&model->queue, buffer->data, buffer->size);
    buffer->size = 0;
}

void kp_hwpmc_model_commit(kp_hwpmc_model *model, kp_buffer *record, bool at_once) {
    bool is_wanted = model->has_log && !model->is_shut, is_kept = is_wanted && !model->is_starved;
    model->buffers_refused += is_wanted && !is_kept;
    if (is_kept) {
        record->data[0] = (uint8_t)record->size;
        record->data[1] = (uint8_t)(record->size >> 8);
        if (model->buffers[model->cpu].size + record->size > BUFFER_SIZE)
            queue_buffer(model);
        kp_buffer_put(&model->buffers[model->cpu], record->data, record->size);
        if (at_once)
            queue_buffer(model);
    }
    kp_buffer_deinit(record);
}

void kp_hwpmc_model_sweep(kp_hwpmc_model *model) {
    for (size_t i = 0; i < model->rings[model->cpu].count; i++) {
        model_sample *sample = &model->rings[model->cpu].items[i];
        const model_counter *counter = kp_hwpmc_model_counter(model, sample->counter);
        if (counter && counter->state == RUNNING &&
            !kp_hwpmc_model_targets(counter, KP_HWPMC_MODEL_OWNER))
            kp_hwpmc_model_commit(model, &sample->record, false);
        kp_buffer_deinit(&sample->record);
    }
    model->rings[model->cpu].count = 0;
}

static int flush_log(void *os) {
    kp_hwpmc_model *model = os;
    int cause = kp_hwpmc_model_enter(model, false);
    if (cause || !model->has_log)
        return cause ? cause : EINVAL;
    unsigned own_cpu = model->cpu;
    for (model->cpu = 0; model->cpu < KP_HWPMC_MODEL_CPUS; model->cpu++) {
        kp_hwpmc_model_sweep(model);
        queue_buffer(model);
    }
    model->cpu = own_cpu;
    return 0;
}

static int close_log(void *os) {
    kp_hwpmc_model *model = os;
    MODEL_LOG(model, true, 1, "");
    model->is_shut = model->has_log;
    return flush_log(model);
}

static int configure_log(void *os, int descriptor) {
    kp_hwpmc_model *model = os;
    int cause = kp_hwpmc_model_enter(model, descriptor >= 0);
    if (!cause && descriptor < 0) {
        cause = close_log(model);
        model->has_log = model->is_shut = model->logged_kernel = model->logged_everyone = false;
        model->queue.size = 0;
        return cause;
    }
    if (cause || model->has_log || descriptor != WRITE_END || !model->is_open[1])
        return cause ? cause : model->has_log ? EBUSY : EBADF;
    model->has_log = true;
    kp_pmc_machine machine;
    model->calls.machine(model, &machine);
    MODEL_LOG(model, true, 3, "wwqqqn", model->calls.abi == 9 ? 0x09030000 : 0x0a000000,
              machine.cpu_type, model->calls.tick_rate(model),
              model->calls.unix_ns(model) / 1000000000, model->calls.unix_ns(model) % 1000000000,
              "GenuineIntel-6-5E-3", 64U);
    return 0;
}

static int write_log(void *os, uint32_t value) {
    kp_hwpmc_model *model = os;
    if (!model->has_log)
        return EINVAL;
    MODEL_LOG(model, false, 13, "ww", value, 0xa5a5a5a5);
    return model->is_starved ? ENOMEM : 0;
}

// These count from the driver's loading, and this one is about to wrap.
static int statistics(void *os, kp_pmc_statistics *into) {
    kp_hwpmc_model *model = os;
    *into = (kp_pmc_statistics){77, UINT32_MAX - 2 + model->buffers_refused};
    return kp_hwpmc_model_enter(model, false);
}

static int open_pipe(void *os, int ends[2]) {
    kp_hwpmc_model *model = os;
    int cause = kp_hwpmc_model_enter(model, true);
    ends[0] = READ_END;
    ends[1] = WRITE_END;
    model->is_open[0] = model->is_open[1] = !cause;
    return cause;
}

static void close_pipe(void *os, int end) {
    kp_hwpmc_model *model = os;
    if (end == READ_END && model->has_log)
        model->complaint = "the log's pipe was broken";
    if (end != READ_END && end != WRITE_END)
        model->complaint = "another descriptor was closed";
    model->is_open[end == WRITE_END] = false;
}

static int read_pipe(void *os, int end, void *into, size_t *size, unsigned timeout_ms) {
    kp_hwpmc_model *model = os;
    if (end != READ_END || !model->is_open[0])
        return EBADF;
    if (timeout_ms && !model->pipe.size) {
        if (model->setup.on_wait)
            model->setup.on_wait(model, model->setup.context);
        kp_buffer_put(&model->pipe, model->queue.data, model->queue.size);
        model->queue.size = 0;
        model->ticks +=
            (uint64_t)(model->pipe.size ? 1 : timeout_ms) * KP_HWPMC_MODEL_CYCLES_PER_MS;
    }
    *size = KP_MIN(*size, KP_MIN(model->pipe.size, (size_t)LARGEST_READ));
    if (*size) {
        memcpy(into, model->pipe.data, *size);
        memmove(model->pipe.data, model->pipe.data + *size, model->pipe.size -= *size);
    }
    return 0;
}

void kp_hwpmc_model_fill_log(kp_freebsd_calls *calls) {
    calls->configure_log = configure_log;
    calls->write_log = write_log;
    calls->flush_log = flush_log;
    calls->close_log = close_log;
    calls->statistics = statistics;
    calls->open_pipe = open_pipe;
    calls->read_pipe = read_pipe;
    calls->close_pipe = close_pipe;
}
