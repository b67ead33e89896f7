#include "symbolizer/commands/pack_command.h"

#include "base/text.h"
#include "base/units.h"
#include "symbolizer/commands/spare_inputs.h"
#include "symbolizer/load/packing.h"

typedef struct {
    kp_load_settings load;
    const char *output;
} pack_settings;

static int run(kp_invocation *invocation) {
    const pack_settings *settings = invocation->settings;
    kp_error error;
    if (!settings->output) {
        kp_error_set(&error, KP_USAGE, "pack needs a file to write; name it with -o");
        return kp_log_error(invocation->log, &error);
    }
    // Packing in place is a way to be rid of stack memory, but it must not lose samples.
    if (kp_load_has_filters(&settings->load) &&
        !kp_spare_inputs(settings->output, kp_input_operands(invocation), &error))
        return kp_log_error(invocation->log, &error);
    kp_output output;
    uint64_t samples;
    bool ok = kp_output_open(&output, settings->output,
                             KP_OUTPUT_BINARY | KP_OUTPUT_PRIVATE | KP_OUTPUT_DURABLE, &error) &&
              kp_pack(&settings->load, kp_input_operands(invocation), &output, &samples,
                      invocation->log, &error) &&
              kp_output_commit(&output, &error);
    if (ok)
        kp_note(invocation->log, "packed %s sample%s into %s (%s)", kp_show_count(samples).text,
                kp_plural(samples), output.name, kp_show_size(output.written).text);
    kp_output_deinit(&output);
    return ok ? KP_EXIT_DONE : kp_log_error(invocation->log, &error);
}

static const kp_option options[] = {
    {"output", 'o', KP_OPTION_TEXT, offsetof(pack_settings, output), "FILE", "The file to write"},
    {0},
};

const kp_command kp_pack_command = {
    .name = "pack",
    .operands = "[INPUT...] -o FILE",
    .summary = "Make a small file to share, with names and no stack memory",
    .details = "It holds only the samples that pass the filters, with their times, and opens\n"
               "wherever a recording does.",
    .groups = (const kp_option_group[]){{options, 0},
                                        {kp_load_options, offsetof(pack_settings, load)},
                                        {0}},
    .settings_size = sizeof(pack_settings),
    .run = run,
};
