#include "src/import/import_command.h"

#include "base/process.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/recording/reader.h"
#include "formats/recording/writer.h"
#include "src/import/importer.h"

#include <sys/stat.h>

typedef struct {
    const char *output;
} import_settings;

static const kp_importer *find_importer(const kp_input *input, kp_error *error) {
    static const kp_importer *const importers[] = {
        &kp_kdebug_importer,
        &kp_perf_importer,
        &kp_hwpmc_importer,
    };
    uint8_t bytes[KP_IMPORT_HEAD_SIZE];
    kp_bytes head = kp_bytes_of(bytes, KP_MIN(input->size, sizeof bytes));
    if (!kp_input_read(input, 0, bytes, head.size, error))
        return NULL;
    for (size_t i = 0; i < KP_COUNT(importers); i++)
        if (importers[i]->recognizes(head))
            return importers[i];
    if (kp_is_recording(head))
        kp_error_set(error, KP_UNSUPPORTED,
                     "%s is a recording already; give it to 'kprof report' or 'kprof flame'",
                     input->name);
    else
        kp_error_set(error, KP_UNSUPPORTED,
                     "%s is %s; import takes a raw kdebug trace, a perf.data file or an hwpmc log",
                     input->name, head.size ? "in no format that kprof knows" : "empty");
    return NULL;
}

static void summarize(const kp_totals *totals, const kp_output *output, kp_log *log) {
    if (totals->loss.events) {
        kp_buffer loss = {0};
        kp_loss_describe(&totals->loss, &loss);
        kp_warn(log, "the trace has %s", kp_buffer_text(&loss));
        kp_buffer_deinit(&loss);
    }
    kp_note(log, "wrote %s sample%s to %s (%s)", kp_show_count(totals->samples).text,
            kp_plural(totals->samples), output->name, kp_show_size(output->written).text);
}

static bool spare_trace(const kp_input *input, const char *path, kp_error *error) {
    struct stat trace, output;
    return fstat(input->descriptor, &trace) != 0 || stat(path, &output) != 0 ||
           trace.st_dev != output.st_dev || trace.st_ino != output.st_ino ||
           kp_fail(error, KP_USAGE, "%s is also the input; name another file with -o", path);
}

// Nobody named the default file, so it may hold a recording that is still wanted.
static void keep_default_recording(kp_log *log) {
    static const char old[] = KP_DEFAULT_RECORDING ".old";
    struct stat status;
    if (lstat(KP_DEFAULT_RECORDING, &status) == 0 && S_ISREG(status.st_mode) &&
        rename(KP_DEFAULT_RECORDING, old) == 0)
        kp_note(log, "kept the earlier " KP_DEFAULT_RECORDING " as %s", old);
}

// named is what -o gave, or NULL.
static bool convert(const kp_input *input, const char *named, kp_log *log, kp_error *error) {
    const char *path = named ? named : KP_DEFAULT_RECORDING;
    const kp_importer *importer = find_importer(input, error);
    if (!importer || !spare_trace(input, path, error))
        return false;
    kp_detail(log, "%s is %s", input->name, importer->description);
    kp_output output;
    kp_writer *writer = kp_writer_create(&output, log);
    bool ok = kp_output_open(&output, path, KP_OUTPUT_BINARY | KP_OUTPUT_PRIVATE, error) &&
              importer->run(input, kp_writer_sink(writer), log, error) &&
              kp_writer_finish(writer, error);
    if (ok && !named)
        keep_default_recording(log);
    ok = ok && kp_output_commit(&output, error);
    if (ok)
        summarize(kp_writer_totals(writer), &output, log);
    kp_writer_destroy(writer);
    kp_output_deinit(&output);
    return ok;
}

static int run(kp_invocation *invocation) {
    const import_settings *settings = invocation->settings;
    const char *path;
    kp_input input;
    kp_error error;
    if (!kp_single_operand(invocation, "TRACE", NULL, &path, &error) ||
        !kp_drop_to_sudo_caller(&error) || !kp_input_open(&input, path, &error))
        return kp_log_error(invocation->log, &error);
    bool ok = convert(&input, settings->output, invocation->log, &error);
    kp_input_close(&input);
    return ok ? KP_EXIT_DONE : kp_log_error(invocation->log, &error);
}

static const kp_option options[] = {
    {"output", 'o', KP_OPTION_TEXT, offsetof(import_settings, output), "FILE",
     "The recording to write (default: " KP_DEFAULT_RECORDING ")"},
    {0},
};

const kp_command kp_import_command = {
    .name = "import",
    .operands = "TRACE",
    .summary = "Turn a raw kdebug trace, a perf.data file or an hwpmc log into a recording",
    .groups = (const kp_option_group[]){{options, 0}, {0}},
    .settings_size = sizeof(import_settings),
    .run = run,
};
