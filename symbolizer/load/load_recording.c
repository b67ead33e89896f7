// One recording into the profile. Each distinct owner and frame is named once.
#include "base/units.h"
#include "symbolizer/load/loader.h"
#include "symbolizer/load/locations.h"
#include "symbolizer/load/warnings.h"

#include <inttypes.h>
#include <stdio.h>

// In the table of contexts, after 0 for not yet seen.
enum { DROPPED = 1, FIRST_CONTEXT = 2 };

typedef struct {
    kp_loader *loader;
    kp_reader *reader;
    kp_open_recording open;
    const kp_span *span;
    uint64_t origin_ns;
    kp_namer *namer;

    kp_u32s contexts;  // By owner.
    kp_u32s frames;    // By frame: its location, counted from 1, and below that a bit for unnamed.
    kp_map unnamed;    // How often each such frame occurred.
    kp_u32s locations; // Of the current sample.
    int columns[KP_MAX_VALUES]; // The profile's, for each of the reader's types.
    size_t column_count;
} job;

uint64_t kp_recording_origin(const kp_recording *recording) {
    return kp_facts_number(&recording->facts, KP_FACT_START_UNIX_NS, recording->start_ns);
}

// On the span's clock. Samples just outside the recording's own bounds count as at them.
static uint64_t span_time(const job *load, uint64_t time_ns) {
    const kp_recording *recording = load->open.recording;
    time_ns = KP_MIN(KP_MAX(time_ns, recording->start_ns), recording->end_ns);
    return load->origin_ns + (time_ns - recording->start_ns);
}

// The reverse.
static uint64_t own_time(const job *load, uint64_t span_ns) {
    const kp_recording *recording = load->open.recording;
    uint64_t elapsed_ns = span_ns - KP_MIN(span_ns, load->origin_ns);
    return recording->start_ns + KP_MIN(elapsed_ns, recording->end_ns - recording->start_ns);
}

static uint32_t add_context(job *load, const kp_owner *owner) {
    char unknown[24];
    snprintf(unknown, sizeof unknown, owner->pid < 0 ? "[unknown]" : "pid-%" PRId32, owner->pid);
    kp_context context = {*owner->process ? owner->process : unknown, owner->thread, owner->command,
                          owner->tid, KP_MAX(owner->pid, -1)};
    context.flags = (owner->flags & KP_OWNER_MAIN_THREAD ? KP_CONTEXT_MAIN_THREAD : 0U) |
                    (owner->flags & KP_OWNER_WAITING ? KP_CONTEXT_WAITING : 0U);
    if (!kp_filter_keeps_context(&load->loader->filter, &context))
        return DROPPED;
    return FIRST_CONTEXT + kp_profile_add_context(load->loader->profile, context);
}

static bool wants(void *context, uint32_t owner, uint64_t time_ns) {
    job *load = context;
    const kp_filter *filter = &load->loader->filter;
    load->loader->samples_seen++;
    uint64_t time = span_time(load, time_ns);
    if (load->loader->stop || (filter->since.kind && time < load->span->from_ns) ||
        (filter->until.kind && time >= load->span->to_ns))
        return false;
    uint32_t *known = kp_u32s_slot(&load->contexts, owner);
    if (!*known)
        *known = add_context(load, kp_placer_owner(load->open.placer, owner));
    return *known != DROPPED;
}

static uint32_t name_frame(job *load, uint32_t number) {
    kp_loader *loader = load->loader;
    const kp_placed_frame *frame = kp_placer_frame(load->open.placer, number);
    uint32_t location = kp_namer_add_location(load->namer, frame);
    const kp_line *line = kp_profile_location(loader->profile, location)->lines;
    return (location + 1) << 1 | kp_profile_function(loader->profile, line->function)->is_stand_in;
}

static kp_stack name_stack(job *load, const kp_numbered_sample *sample, bool *lacks_names) {
    kp_vector_reserve(&load->locations, sample->depth + 1);
    uint32_t *locations = load->locations.items, notes = 0;
    for (size_t i = 0; i < sample->depth; i++) {
        uint32_t *note = kp_u32s_slot(&load->frames, sample->frames[i]);
        if (!*note)
            *note = name_frame(load, sample->frames[i]);
        locations[i] = (*note >> 1) - 1;
        notes |= *note;
    }
    if (!sample->depth)
        locations[0] = kp_profile_add_marker(load->loader->profile, "[no stack]");
    *lacks_names = notes & 1;
    return (kp_stack){locations, KP_MAX(sample->depth, 1)};
}

static void count_names(job *load, const kp_numbered_sample *sample, bool lacks_names) {
    size_t named = sample->depth;
    for (size_t i = 0; lacks_names && i < sample->depth; i++) {
        if (load->frames.items[sample->frames[i]] & 1) {
            kp_map_insert(&load->unnamed, sample->frames[i])->number++;
            named--;
        }
    }
    load->loader->coverage.named += named;
}

static void convert_values(job *load, const int64_t *values, int64_t converted[KP_MAX_VALUES]) {
    const kp_value_types *types = kp_reader_values(load->reader);
    for (; load->column_count < types->count; load->column_count++)
        load->columns[load->column_count] =
            kp_merging_column(load->loader->profile, &types->items[load->column_count]);
    memset(converted, 0, load->loader->profile->types.count * sizeof *converted);
    for (size_t i = 0; i < types->count; i++)
        if (load->columns[i] >= 0)
            converted[load->columns[i]] = values[i];
}

static uint32_t slice_of(const job *load, uint64_t time_ns) {
    uint64_t slice_ns = load->loader->profile->slice_ns;
    if (!slice_ns)
        return 0;
    uint64_t time = KP_MAX(span_time(load, time_ns), load->span->from_ns);
    uint64_t slice = (load->span->offset_ns + (time - load->span->from_ns)) / slice_ns;
    return (uint32_t)KP_MIN(slice, load->loader->request->slices - 1);
}

static void take(void *context, const kp_numbered_sample *sample) {
    job *load = context;
    kp_loader *loader = load->loader;
    const kp_load_request *request = loader->request;
    bool lacks_names;
    kp_stack stack = name_stack(load, sample, &lacks_names);
    bool is_waiting = kp_placer_owner(load->open.placer, sample->owner)->flags & KP_OWNER_WAITING;
    if (!kp_filter_keeps_stack(&loader->filter, loader->profile, stack, is_waiting))
        return;
    count_names(load, sample, lacks_names);
    int64_t values[KP_MAX_VALUES];
    convert_values(load, sample->values, values);
    kp_row row = {load->contexts.items[sample->owner] - FIRST_CONTEXT,
                  kp_profile_add_stack(loader->profile, stack.locations, stack.depth),
                  slice_of(load, sample->time_ns)};
    kp_profile_add(loader->profile, row, values);
    if (request->observer && request->observer->sample)
        request->observer->sample(request->context, &load->open, sample, values);
    if (request->watch) {
        kp_timed_sample timed = {row.context, row.stack, sample->cpu,
                                 sample->time_ns + load->open.clock_shift_ns, values};
        loader->stop = !request->watch(request->context, loader->profile, &timed);
    }
}

static kp_resolver *create_resolver(kp_loader *loader, const kp_recording *recording,
                                    const char *name) {
    kp_resolver *resolver = kp_resolver_create(loader->library, &recording->facts);
    for (size_t i = 0; i < recording->attachments.count; i++)
        kp_resolver_attach(resolver, &recording->attachments.items[i]);
    for (size_t i = 0; i < recording->names.count; i++) {
        kp_error problem;
        if (recording->names.items[i].size &&
            !kp_resolver_load_names(resolver, recording->names.items[i], &problem))
            kp_warn(loader->log, "%s: %s", name, problem.message);
    }
    return resolver;
}

static bool merge_values(const job *load, const char *name, kp_error *error) {
    const kp_facts *facts = &load->open.recording->facts;
    const kp_totals *totals = kp_reader_totals(load->reader);
    kp_input_values input = {name, kp_reader_values(load->reader)};
    input.is_empty = !totals->samples && !totals->waits;
    int wall = kp_value_types_find(input.types, KP_VALUE_WALL);
    input.default_value = wall > 0 && kp_facts_number(facts, KP_FACT_WALL, 0) ? (size_t)wall : 0;

    kp_value_types period = {0};
    const char *event = kp_facts_text(facts, KP_FACT_EVENT);
    uint64_t length = kp_facts_number(facts, event ? KP_FACT_EVENT_PERIOD : KP_FACT_PERIOD_NS, 0);
    if (event)
        kp_value_types_add(&period, event, KP_UNIT_COUNT);
    else if (length || kp_value_types_find(input.types, KP_VALUE_CPU) > 0)
        kp_value_types_add(&period, input.default_value ? KP_VALUE_WALL : KP_VALUE_CPU,
                           KP_UNIT_NANOSECONDS);
    input.period_type = period.items[0];
    input.period = (int64_t)KP_MIN(length, INT64_MAX);
    kp_loader *loader = load->loader;
    return kp_merging_add(&loader->merging, loader->profile, &input,
                          loader->request->settings->value, error);
}

// How much of the span this recording was recording.
static uint64_t covered_time(const job *load) {
    const kp_recording *recording = load->open.recording;
    uint64_t length = recording->end_ns - recording->start_ns;
    uint64_t covered = kp_facts_number(&recording->facts, KP_FACT_COVERED_NS, length);
    return length ? kp_scale(load->open.to_ns - load->open.from_ns, KP_MIN(covered, length), length)
                  : 0;
}

// Keeps a fact for as long as every recording agrees on it.
static void merge_fact(const job *load, const char *key, const char **merged) {
    const char *text = kp_facts_text(&load->open.recording->facts, key);
    if (text && !load->loader->recordings)
        *merged = kp_intern_string(&load->loader->profile->strings, text);
    else if (!text || !*merged || strcmp(text, *merged) != 0)
        *merged = NULL;
}

static bool account(job *load, const char *name, kp_error *error) {
    kp_loader *loader = load->loader;
    const kp_load_observer *observer = loader->request->observer;
    const kp_map_entry *entry;
    for (size_t at = 0; (entry = kp_map_next(&load->unnamed, &at));)
        kp_coverage_add_unnamed(&loader->coverage, load->open.resolver,
                                kp_placer_frame(load->open.placer, (uint32_t)entry->key),
                                entry->value.number);
    merge_fact(load, KP_FACT_HOST, &loader->profile->host);
    merge_fact(load, KP_FACT_OS, &loader->profile->os);
    merge_fact(load, KP_FACT_ARCH, &loader->profile->arch);
    loader->recordings++;
    loader->translated_samples += kp_placer_translated_samples(load->open.placer);
    loader->profile->covered_ns += covered_time(load);
    kp_loss_merge(&loader->profile->loss, &kp_reader_totals(load->reader)->loss);
    loader->profile->damaged |= !kp_reader_is_complete(load->reader, error);
    return kp_check_complete(load->reader, loader->request->settings->strict,
                             observer && observer->is_quiet ? NULL : loader->log, error) &&
           merge_values(load, name, error);
}

bool kp_load_recording(kp_loader *loader, const kp_input *input, kp_reader *reader,
                       const kp_span *span, kp_error *error) {
    const kp_recording *recording = kp_reader_recording(reader);
    const kp_load_observer *observer = loader->request->observer;
    kp_resolver *resolver = create_resolver(loader, recording, input->name);
    kp_placer *placer = kp_placer_create(reader, resolver, observer && observer->is_for_sharing);
    job load = {
        loader, reader, {recording, resolver, placer}, span, kp_recording_origin(recording)};
    load.namer =
        kp_namer_create(loader->profile, loader->library, resolver, loader->request->settings);
    load.open.clock_shift_ns = loader->has_many_clocks ? load.origin_ns - recording->start_ns : 0;
    load.open.from_ns = own_time(&load, span->from_ns);
    load.open.to_ns = own_time(&load, KP_MAX(span->from_ns, span->to_ns));
    if (observer && observer->begin)
        observer->begin(loader->request->context, &load.open);
    kp_placer_client client = {wants, take, &load, &loader->stop};
    bool ok = kp_placer_run(placer, &client, error) && account(&load, input->name, error);
    if (ok && observer && observer->end)
        observer->end(loader->request->context, &load.open);
    kp_vector_deinit(&load.contexts);
    kp_vector_deinit(&load.frames);
    kp_map_deinit(&load.unnamed);
    kp_vector_deinit(&load.locations);
    kp_namer_destroy(load.namer);
    kp_placer_destroy(placer);
    kp_resolver_destroy(resolver);
    return ok;
}
