// Operands are opened first, because the timeline's slices depend on how long they all are.
#include "symbolizer/load/load.h"

#include "base/text.h"
#include "base/units.h"
#include "symbolizer/load/loader.h"
#include "symbolizer/load/warnings.h"

#include <errno.h>
#include <sys/stat.h>

typedef struct {
    const char *path;
    kp_input input; // Stays open only if it cannot be opened twice.
    bool is_open, is_recording, has_date;
    kp_span span;
} operand;

kp_view kp_load_view(const kp_load_settings *settings, const kp_profile *profile) {
    return (kp_view){(kp_split)settings->split, settings->tag_frames, profile->default_value};
}

static uint64_t moment(kp_when when, uint64_t origin_ns, uint64_t fallback_ns) {
    if (when.kind == KP_WHEN_OFFSET)
        return origin_ns + KP_MIN(when.ns, UINT64_MAX - origin_ns);
    return when.kind == KP_WHEN_UNIX ? when.ns : fallback_ns;
}

static bool measure_recording(kp_loader *loader, operand *entry, kp_error *error) {
    const kp_filter *filter = &loader->filter;
    kp_recording recording;
    bool ok = kp_recording_read(&recording, &entry->input, error);
    if (ok) {
        entry->has_date = kp_facts_number(&recording.facts, KP_FACT_START_UNIX_NS, 0);
        uint64_t start = kp_recording_origin(&recording);
        uint64_t end = start + (recording.end_ns - recording.start_ns);
        entry->span.from_ns = KP_MAX(start, moment(filter->since, start, 0));
        // One past the end keeps the last sample.
        entry->span.to_ns =
            KP_MIN(end + (filter->until.kind ? 1 : 0), moment(filter->until, start, UINT64_MAX));
    }
    kp_recording_deinit(&recording);
    if (ok && !entry->has_date &&
        (filter->since.kind == KP_WHEN_UNIX || filter->until.kind == KP_WHEN_UNIX))
        return kp_fail(error, KP_UNSUPPORTED,
                       "%s does not say when it was recorded; use times such as +2s",
                       entry->input.name);
    return ok;
}

static bool measure(kp_loader *loader, operand *entry, kp_error *error) {
    struct stat status;
    bool is_stdin = strcmp(entry->path, "-") == 0;
    bool exists = !is_stdin && stat(entry->path, &status) == 0;
    if (!kp_open_input(&entry->input, entry->path, error))
        return false;
    entry->is_open = true;
    if (!entry->input.size)
        return kp_fail(error, KP_CORRUPT, "%s is empty; record or save it again",
                       entry->input.name);
    uint8_t head[64];
    size_t size = KP_MIN(sizeof head, entry->input.size);
    if (!kp_input_read(&entry->input, 0, head, size, error))
        return false;
    entry->is_recording = kp_is_recording(kp_bytes_of(head, size));
    if (entry->is_recording && !measure_recording(loader, entry, error))
        return false;
    if (exists && S_ISREG(status.st_mode)) {
        kp_input_close(&entry->input);
        entry->is_open = false;
    }
    return true;
}

static void lay_out_timeline(kp_loader *loader, operand *operands, size_t count) {
    kp_profile *profile = loader->profile;
    bool all_have_times = true;
    for (size_t i = 0; i < count; i++) {
        kp_span *span = &operands[i].span;
        span->offset_ns = profile->duration_ns;
        profile->duration_ns += span->to_ns > span->from_ns ? span->to_ns - span->from_ns : 0;
        all_have_times &= operands[i].is_recording;
    }
    if (operands[0].has_date)
        profile->start_unix_ns = operands[0].span.from_ns;
    if (loader->request->slices && all_have_times)
        profile->slice_ns = profile->duration_ns / loader->request->slices + 1;
}

static bool load_recording(kp_loader *loader, const kp_input *input, const kp_span *span,
                           kp_error *error) {
    kp_reader *reader = kp_reader_create(input, loader->log, error);
    bool ok = reader && kp_load_recording(loader, input, reader, span, error);
    kp_reader_destroy(reader);
    return ok;
}

static bool load_operand(kp_loader *loader, operand *entry, kp_error *error) {
    if (!entry->is_open && !kp_open_input(&entry->input, entry->path, error))
        return false;
    bool ok = entry->is_recording ? load_recording(loader, &entry->input, &entry->span, error)
                                  : kp_load_profile_file(loader, &entry->input, error);
    kp_input_close(&entry->input);
    entry->is_open = false;
    return ok;
}

static void report(kp_loader *loader, const char *name) {
    const kp_load_observer *observer = loader->request->observer;
    kp_merging_finish(&loader->merging, loader->profile, loader->log);
    if (!observer || !observer->is_quiet) {
        kp_warn_of_loss(&loader->profile->loss, name, loader->log);
        if (loader->translated_samples)
            kp_warn(loader->log,
                    "%s sample%s come from processes under Rosetta, whose frames cannot be named; "
                    "profile a native build",
                    kp_show_count(loader->translated_samples).text,
                    kp_plural(loader->translated_samples));
        if (!loader->samples_seen && !loader->stop)
            kp_warn(loader->log, "%s has no samples", name);
        else if (!kp_profile_row_count(loader->profile) && kp_filter_is_active(&loader->filter))
            kp_warn(loader->log, "no sample passes the filters");
    }
    kp_coverage_report(&loader->coverage, loader->log);
}

static bool load_all(kp_loader *loader, kp_strings paths, kp_error *error) {
    operand *operands = kp_alloc(paths.count, sizeof *operands);
    bool ok = true;
    for (size_t i = 0; ok && i < paths.count; i++) {
        operands[i].path = paths.items[i];
        ok = measure(loader, &operands[i], error);
    }
    if (ok)
        lay_out_timeline(loader, operands, paths.count);
    for (size_t i = 0; ok && !loader->stop && i < paths.count; i++)
        ok = load_operand(loader, &operands[i], error);
    if (ok)
        report(loader, paths.count == 1 ? operands[0].input.name : "the merged input");
    for (size_t i = 0; i < paths.count; i++)
        if (operands[i].is_open)
            kp_input_close(&operands[i].input);
    free(operands);
    return ok;
}

static bool check_symbol_folders(kp_strings folders, kp_error *error) {
    struct stat status;
    for (size_t i = 0; i < folders.count; i++)
        if (stat(folders.items[i], &status) != 0)
            return kp_fail_os(error, errno, "cannot search --symbols %s", folders.items[i]);
    return true;
}

bool kp_load(const kp_load_request *request, kp_profile *profile, kp_log *log, kp_error *error) {
    kp_loader loader = {.request = request, .profile = profile, .log = log};
    const char *only = KP_DEFAULT_RECORDING;
    kp_strings paths = request->inputs.count ? request->inputs : (kp_strings){&only, 1};
    loader.library = kp_library_create(request->settings->symbol_folders, log);
    bool ok = kp_filter_init(&loader.filter, request->settings, error) &&
              check_symbol_folders(request->settings->symbol_folders, error) &&
              load_all(&loader, paths, error);
    kp_filter_deinit(&loader.filter);
    kp_coverage_deinit(&loader.coverage);
    kp_library_destroy(loader.library);
    return ok;
}
