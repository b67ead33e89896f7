// Raw kdebug traces. The records are stored as they are; the header and thread map become facts and
// events.
#include "base/map.h"
#include "base/units.h"
#include "formats/kdebug/trace_file.h"
#include "src/import/importer.h"

enum { BATCH_SIZE = 256 * 1024, BATCHES_TO_SURVEY = 16 };

typedef struct {
    const kp_input *input;
    const kp_kdebug_trace *trace;
    size_t extent;
    uint64_t done; // Of that extent.
    kp_buffer batch;
} record_reader;

// The batch is empty at the end.
static bool read_batch(record_reader *reader, kp_error *error) {
    reader->batch.size = 0;
    if (reader->extent == reader->trace->records.count)
        return true;
    kp_kdebug_extent extent = reader->trace->records.items[reader->extent];
    uint64_t size = KP_MIN(BATCH_SIZE, extent.size - reader->done);
    uint64_t offset = extent.offset + reader->done;
    reader->done += size;
    if (reader->done == extent.size) {
        reader->extent++;
        reader->done = 0;
    }
    return kp_input_load(reader->input, offset, size, &reader->batch, error);
}

// What the first records tell of how the trace was made.
typedef struct {
    uint64_t period_ticks;
    bool has_waits;
    kp_arch arch;
} survey;

static kp_arch arch_of(const kp_kdebug_record *record) {
    if (record->id == KP_KPERF_KERNEL_WORDS && record->args[0] >> 40 == 0xfffffe)
        return KP_ARCH_ARM64;
    if (record->id == KP_KPERF_KERNEL_WORDS && record->args[0] >> 36 == 0xffffff8)
        return KP_ARCH_X86_64;
    return KP_ARCH_UNKNOWN;
}

static bool take_survey(const kp_input *input, const kp_kdebug_trace *trace, survey *found,
                        kp_error *error) {
    record_reader reader = {input, trace};
    bool ok = true;
    for (int i = 0; i < BATCHES_TO_SURVEY && (ok = read_batch(&reader, error)); i++) {
        for (size_t at = 0; at < reader.batch.size / KP_KDEBUG_RECORD_SIZE; at++) {
            kp_kdebug_record record = kp_kdebug_record_at(kp_buffer_bytes(&reader.batch), at);
            if (record.id == KP_KPERF_TIMER_FIRED && !found->period_ticks)
                found->period_ticks = record.args[2];
            found->has_waits |= record.id == KP_KPERF_LAZY_WAIT;
            if (!found->arch)
                found->arch = arch_of(&record);
        }
    }
    kp_buffer_deinit(&reader.batch);
    return ok;
}

static void send_facts(const kp_input *input, const kp_kdebug_trace *trace, survey found,
                       kp_sink *sink, kp_log *log) {
    static const kp_kdebug_timebase apple_silicon = {125, 3}, intel = {1, 1};
    kp_kdebug_setup setup = {.timebase = trace->timebase};
    if (!setup.timebase.denominator) {
        setup.timebase = found.arch == KP_ARCH_ARM64 ? apple_silicon : intel;
        if (!found.arch)
            kp_warn(log,
                    "%s does not say how long a tick is; taking it for a nanosecond, so times from "
                    "Apple silicon will be 42 times too short",
                    input->name);
    } else if (!found.arch) {
        // Only Intel Macs count in nanoseconds.
        bool counts_ns = setup.timebase.numerator == setup.timebase.denominator;
        found.arch = counts_ns ? KP_ARCH_X86_64 : KP_ARCH_ARM64;
    }
    kp_facts facts = {0};
    kp_facts_set_text(&facts, KP_FACT_SOURCE, "kdebug");
    kp_facts_set_text(&facts, KP_FACT_OS, "macos");
    kp_facts_set_text(&facts, KP_FACT_ARCH, kp_arch_name(found.arch));
    kp_facts_set_number(&facts, "kdebug.trace_version", trace->version);
    kp_kdebug_setup_store(&setup, &facts);
    if (found.period_ticks)
        kp_facts_set_number(&facts, KP_FACT_PERIOD_NS,
                            kp_kdebug_ns(setup.timebase, found.period_ticks));
    if (found.has_waits)
        kp_facts_set_number(&facts, KP_FACT_WALL, 1);
    if (trace->start_unix_ns)
        kp_facts_set_number(&facts, KP_FACT_START_UNIX_NS, trace->start_unix_ns);
    if (trace->cut_off)
        kp_facts_set_number(&facts, KP_FACT_DAMAGED_INPUT, 1);
    sink->facts(sink, &facts);
    kp_facts_deinit(&facts);
}

static void send_threads(const kp_kdebug_trace *trace, kp_sink *sink) {
    kp_map named = {0};
    for (size_t i = 0; i < trace->threads.count; i++) {
        const kp_kdebug_thread_entry *entry = &trace->threads.items[i];
        if (entry->pid <= 0 || !entry->tid)
            continue;
        int32_t pid = kp_kdebug_entry_pid(entry);
        sink->event(sink, &(kp_event){KP_EVENT_THREAD, pid, entry->tid});
        char name[sizeof entry->name + 1] = {0};
        memcpy(name, entry->name, sizeof entry->name);
        if (name[0] && !kp_map_insert(&named, (uint32_t)pid)->number++)
            sink->event(sink, &(kp_event){KP_EVENT_PROCESS_NAME, pid, .text = name});
    }
    kp_map_deinit(&named);
}

// A batch spans a quarter of a second at most, so that chunks can end on time.
static void send_batch(kp_bytes records, uint64_t span, kp_sink *sink) {
    size_t start = 0;
    for (size_t at = 0; at < records.size; at += KP_KDEBUG_RECORD_SIZE) {
        uint64_t first = kp_load_u64(records.data + start), time = kp_load_u64(records.data + at);
        if (time > first && time - first > span) {
            sink->records(sink, kp_bytes_of(records.data + start, at - start));
            start = at;
        }
    }
    sink->records(sink, kp_bytes_of(records.data + start, records.size - start));
}

static bool send_records(const kp_input *input, const kp_kdebug_trace *trace, kp_sink *sink,
                         kp_log *log, kp_error *error) {
    kp_kdebug_timebase timebase = trace->timebase;
    uint64_t span = timebase.numerator ? KP_SECOND / 4 * timebase.denominator / timebase.numerator
                                       : 24000000 / 4;
    record_reader reader = {input, trace};
    bool ok;
    for (uint64_t sent = 0; (ok = read_batch(&reader, error)) && reader.batch.size;) {
        send_batch(kp_buffer_bytes(&reader.batch), span, sink);
        kp_progress(log, "importing", sent += reader.batch.size, input->size);
    }
    kp_buffer_deinit(&reader.batch);
    return ok;
}

static bool run(const kp_input *input, kp_sink *sink, kp_log *log, kp_error *error) {
    kp_kdebug_trace trace;
    survey found = {0};
    bool ok =
        kp_kdebug_trace_read(&trace, input, error) && take_survey(input, &trace, &found, error);
    if (ok) {
        send_facts(input, &trace, found, sink, log);
        send_threads(&trace, sink);
        ok = send_records(input, &trace, sink, log, error);
    }
    if (ok && trace.cut_off)
        kp_warn(log, "%s is cut off; importing the records before that point", input->name);
    kp_kdebug_trace_deinit(&trace);
    return ok;
}

const kp_importer kp_kdebug_importer = {"a raw kdebug trace", kp_is_kdebug_trace, run};
