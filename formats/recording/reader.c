// Events are read a stretch at a time: the chunks from one restart to the next. Once anything in
// a stretch is damaged or missing, the rest of it is skipped, and the next restart's task table
// replaces ours. In a sound file those tables only repeat what the events have said.
#include "formats/recording/reader.h"

#include "base/units.h"
#include "formats/recording/stream.h"

struct kp_reader {
    const kp_input *input;
    kp_log *log;
    kp_recording recording;
    kp_stream stream;
    const kp_record_format *format; // NULL for a packed file.
    const kp_handlers *handlers;
    kp_error undecodable; // The first records that made no sense.

    bool in_stretch, needs_tasks;
    void *codec;
    kp_facts codec_facts;
    kp_unpacker unpacker;
    kp_buffer payload, records;
};

bool kp_is_recording(kp_bytes head) {
    return kp_has_file_header(head);
}

kp_reader *kp_reader_create(const kp_input *input, kp_log *log, kp_error *error) {
    kp_reader *reader = kp_new(kp_reader);
    reader->input = input;
    reader->log = log;
    kp_value_types_add(&reader->stream.values, KP_VALUE_SAMPLES, KP_UNIT_COUNT);
    if (kp_recording_read(&reader->recording, input, error)) {
        if (reader->recording.is_packed) {
            reader->stream.totals.loss = kp_packed_loss(&reader->recording.facts);
            return reader;
        }
        reader->format = kp_stream_format(&reader->recording.facts, error);
        if (reader->format)
            return reader;
        kp_error_prefix(error, "%s", input->name);
    }
    kp_reader_destroy(reader);
    return NULL;
}

static void drop_codec(kp_reader *reader) {
    if (reader->codec)
        reader->format->codec_destroy(reader->codec);
    reader->codec = NULL;
    kp_facts_deinit(&reader->codec_facts);
}

void kp_reader_destroy(kp_reader *reader) {
    if (!reader)
        return;
    drop_codec(reader);
    kp_stream_deinit(&reader->stream);
    kp_unpacker_deinit(&reader->unpacker);
    kp_recording_deinit(&reader->recording);
    kp_buffer_deinit(&reader->payload);
    kp_buffer_deinit(&reader->records);
    free(reader);
}

const kp_recording *kp_reader_recording(const kp_reader *reader) {
    return &reader->recording;
}

const kp_tasks *kp_reader_tasks(const kp_reader *reader) {
    return &reader->stream.tasks;
}

const kp_value_types *kp_reader_values(const kp_reader *reader) {
    return &reader->stream.values;
}

const kp_totals *kp_reader_totals(const kp_reader *reader) {
    return &reader->stream.totals;
}

static bool should_stop(const kp_reader *reader) {
    return reader->handlers->stop && *reader->handlers->stop;
}

static void abandon_stretch(kp_reader *reader) {
    kp_stream_stop(&reader->stream, 0);
    kp_tasks_clear(&reader->stream.tasks);
    reader->in_stretch = false;
}

static bool read_restart(kp_reader *reader, kp_error *error) {
    reader->needs_tasks = !reader->in_stretch;
    reader->in_stretch = true;
    kp_unpacker_restart(&reader->unpacker);
    if (!reader->format)
        return true;
    drop_codec(reader);
    kp_cursor cursor = kp_cursor_over(kp_buffer_bytes(&reader->payload), "a restart");
    kp_facts_decode(&reader->codec_facts, &cursor);
    if (!kp_cursor_check(&cursor, error))
        return false;
    reader->codec = reader->format->codec_create(&reader->codec_facts, error);
    if (!reader->codec)
        return false;
    return reader->stream.decoder || !reader->handlers->event ||
           kp_stream_start(&reader->stream, &reader->recording.facts, reader->log, error);
}

static bool read_tasks(kp_reader *reader, kp_error *error) {
    kp_cursor cursor = kp_cursor_over(kp_buffer_bytes(&reader->payload), "a task table");
    kp_event event;
    while (reader->needs_tasks && kp_cursor_left(&cursor))
        if (kp_event_decode(&cursor, &event))
            kp_stream_restore(&reader->stream, &event);
    return kp_cursor_check(&cursor, error);
}

static void read_stored_event(kp_reader *reader, kp_cursor *script) {
    kp_event event;
    if (!kp_event_decode(script, &event))
        return;
    if (reader->handlers->stored_event)
        reader->handlers->stored_event(reader->handlers->context, &event);
    kp_stream_add(&reader->stream, &event);
}

static bool read_batch(kp_reader *reader, kp_cursor *columns, size_t size, kp_error *error) {
    reader->records.size = 0;
    if (!reader->format->unpack(reader->codec, columns, size, &reader->records, error))
        return false;
    kp_bytes records = kp_buffer_bytes(&reader->records);
    if (reader->handlers->records)
        reader->handlers->records(reader->handlers->context, records);
    kp_error problem;
    if (reader->stream.decoder &&
        !reader->format->decode(reader->stream.decoder, records, &problem) &&
        !reader->undecodable.kind)
        reader->undecodable = problem;
    return true;
}

static bool read_records(kp_reader *reader, kp_error *error) {
    kp_cursor columns[1 + KP_COLUMN_COUNT], *script = &columns[0];
    if (!reader->codec ||
        !kp_columns_open(kp_buffer_bytes(&reader->payload), columns, KP_COUNT(columns)))
        return kp_fail(error, KP_CORRUPT, "a chunk's columns are damaged");
    for (size_t total = 0; kp_cursor_left(script) && !should_stop(reader);) {
        size_t size = kp_cursor_uleb_up_to(script, KP_MAX_BATCH_SIZE);
        if ((total += size) > KP_MAX_CHUNK_RECORDS)
            kp_cursor_reject(script);
        else if (!size)
            read_stored_event(reader, script);
        else if (!read_batch(reader, columns + 1, size, error))
            return false;
    }
    return kp_cursor_check(script, error);
}

static bool read_samples(kp_reader *reader, kp_error *error) {
    return kp_unpacker_read(&reader->unpacker, kp_buffer_bytes(&reader->payload),
                            &reader->stream.values, &reader->stream.totals,
                            reader->handlers->packed, reader->handlers->context) ||
           kp_fail(error, KP_CORRUPT, "a chunk of samples is damaged");
}

static bool read_chunk(kp_reader *reader, const kp_chunk *chunk, kp_error *error) {
    static bool (*const readers[])(kp_reader *, kp_error *) = {
        [KP_CHUNK_RESTART] = read_restart,
        [KP_CHUNK_TASKS] = read_tasks,
        [KP_CHUNK_RECORDS] = read_records,
        [KP_CHUNK_SAMPLES] = read_samples,
    };
    if (chunk->kind >= KP_COUNT(readers) || !readers[chunk->kind])
        return true;
    if (!reader->in_stretch && chunk->kind != KP_CHUNK_RESTART)
        return kp_fail(error, KP_CORRUPT, "chunk %u depends on a damaged one", chunk->sequence);
    return kp_chunk_load(reader->input, chunk, &reader->payload, error) &&
           readers[chunk->kind](reader, error);
}

bool kp_reader_run(kp_reader *reader, const kp_handlers *handlers, kp_error *error) {
    kp_recording *recording = &reader->recording;
    reader->handlers = handlers;
    reader->stream.handler = handlers->event;
    reader->stream.context = handlers->context;
    for (size_t i = 0; i < recording->index.chunks.count && !should_stop(reader); i++) {
        const kp_chunk *chunk = &recording->index.chunks.items[i];
        kp_progress(reader->log, "reading", chunk->offset, reader->input->size);
        if (chunk->follows_gap)
            abandon_stretch(reader);
        if (read_chunk(reader, chunk, error))
            continue;
        if (error->kind != KP_CORRUPT) {
            kp_error_prefix(error, "%s", reader->input->name);
            return false;
        }
        kp_detail(reader->log, "%s: %s", reader->input->name, error->message);
        recording->damaged_bytes += KP_CHUNK_HEADER_SIZE + (uint64_t)chunk->stored_size;
        abandon_stretch(reader);
    }
    kp_stream_stop(&reader->stream, recording->is_closed ? recording->end_ns : 0);
    kp_status_clear(reader->log);
    return true;
}

bool kp_reader_is_complete(const kp_reader *reader, kp_error *problem) {
    const kp_recording *recording = &reader->recording;
    const char *name = reader->input->name;
    if (recording->damaged_bytes)
        return kp_fail(problem, KP_CORRUPT, "%s is %s: %s of it cannot be read", name,
                       recording->is_closed ? "damaged" : "cut off or damaged",
                       kp_show_size(recording->damaged_bytes).text);
    if (recording->index.missing_chunks)
        return kp_fail(problem, KP_CORRUPT, "%s is damaged: %u of its chunks are missing", name,
                       recording->index.missing_chunks);
    if (!recording->is_closed)
        return kp_fail(problem, KP_CORRUPT, "%s is cut off: its recorder never closed it", name);
    if (reader->undecodable.kind)
        return kp_fail(problem, KP_CORRUPT, "%s has damaged records: %s", name,
                       reader->undecodable.message);
    if (kp_facts_number(&recording->facts, KP_FACT_DAMAGED_INPUT, 0))
        return kp_fail(problem, KP_CORRUPT, "%s was made from a cut-off or damaged file", name);
    return true;
}
