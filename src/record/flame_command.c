#include "base/arena.h"
#include "formats/profile/load_options.h"
#include "src/record/record_command.h"
#include "src/symbolizer_call.h"
#include "src/target/signals.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

typedef struct {
    const char *page;
    bool no_open;
    kp_load_settings load;
    kp_record_settings record;
    const char *recording;
} settings;

static const kp_option page_options[] = {
    {"output", 'o', KP_OPTION_TEXT, offsetof(settings, page), "FILE", "The page to write"},
    {"no-open", 0, KP_OPTION_FLAG, offsetof(settings, no_open), NULL, "Do not open the page"},
    {0},
};

static const kp_option recording_options[] = {
    {"recording", 0, KP_OPTION_TEXT, offsetof(settings, recording), "FILE",
     "Where to keep the recording (default: " KP_DEFAULT_RECORDING ")"},
    {0},
};

// The symbolizer's groups come first.
enum { SYMBOLIZER_GROUP_COUNT = 2 };

static const kp_option_group groups[] = {
    {page_options, 0},
    {kp_load_options, offsetof(settings, load)},
    {kp_target_options, offsetof(settings, record.target)},
    {kp_sampling_options, offsetof(settings, record.sampling)},
    {recording_options, 0},
    {0},
};

typedef struct {
    kp_strings words;
    kp_arena texts;
} command_line;

static void add_option(command_line *line, const char *name, const char *value, size_t length) {
    char *word = kp_format("--%s%s%.*s", name, value ? "=" : "", (int)length, value ? value : "");
    kp_vector_push(&line->words, kp_arena_copy_string(&line->texts, word));
    free(word);
}

static void add_text(command_line *line, const char *name, const char *value) {
    if (value)
        add_option(line, name, value, strlen(value));
}

// Adds the words that would parse to the field's value.
static void add_setting(command_line *line, const kp_option *option, const void *field) {
    if (option->type == KP_OPTION_FLAG) {
        if (*(const bool *)field)
            add_option(line, option->name, NULL, 0);
    } else if (option->type == KP_OPTION_TEXT) {
        add_text(line, option->name, *(const char *const *)field);
    } else if (option->type == KP_OPTION_TEXTS) {
        const kp_strings *values = field;
        for (size_t i = 0; i < values->count; i++)
            add_text(line, option->name, values->items[i]);
    } else if (option->type == KP_OPTION_CHOICE) {
        const char *choice = option->value_name;
        for (unsigned place = 1; place < *(const unsigned *)field; place++)
            choice += strcspn(choice, "|") + 1;
        if (*(const unsigned *)field)
            add_option(line, option->name, choice, strcspn(choice, "|"));
    } else if (*(const uint64_t *)field) {
        char *number = kp_format("%llu%s", (unsigned long long)*(const uint64_t *)field,
                                 option->type == KP_OPTION_DURATION ? "ns" : "");
        add_text(line, option->name, number);
        free(number);
    }
}

// The symbolizer reports its own errors.
static int draw_page(const settings *given, const char *recording, kp_log *log) {
    command_line line = {0};
    kp_vector_push(&line.words, "flame");
    for (size_t i = 0; i < SYMBOLIZER_GROUP_COUNT; i++)
        for (const kp_option *option = groups[i].options; option->name; option++)
            add_setting(&line, option, (const char *)given + groups[i].offset + option->offset);
    if (log->verbose)
        kp_vector_push(&line.words, "--verbose");
    kp_vector_push(&line.words, "--");
    kp_vector_push(&line.words, recording);
    kp_vector_push(&line.words, NULL);
    kp_error error;
    kp_signals_catch();
    int status = kp_call_symbolizer(line.words.items, &error);
    kp_signals_restore();
    kp_vector_deinit(&line.words);
    kp_arena_deinit(&line.texts);
    return status < 0 ? kp_log_error(log, &error) : status;
}

static bool asks_to_record(const settings *given, const kp_arguments *arguments) {
    // Settings start as zeros, padding included.
    static const uint8_t untouched[sizeof given->record];
    return arguments->rest || given->recording ||
           !kp_bytes_equal(kp_bytes_of(&given->record, sizeof untouched),
                           kp_bytes_of(untouched, sizeof untouched));
}

static bool check_patterns(kp_strings texts, const char *option, kp_error *error) {
    for (size_t i = 0; i < texts.count; i++) {
        regex_t compiled;
        if (!kp_compile_pattern(&compiled, option, texts.items[i], error))
            return false;
        regfree(&compiled);
    }
    return true;
}

// It only looks, since this process may still be root.
static bool check_page_folder(const char *page, kp_error *error) {
    if (!page || strcmp(page, "-") == 0 || access(page, W_OK) == 0)
        return true;
    char *copy = kp_copy_string(page);
    bool ok = access(dirname(copy), W_OK) == 0 || kp_fail_os(error, errno, "cannot write %s", page);
    free(copy);
    if (!ok)
        kp_error_remedy(error, "choose another place with -o");
    return ok;
}

// Finds the likely mistakes now, rather than after a long run.
static bool check_drawing(const settings *given, const char *recording, kp_error *error) {
    if (strcmp(recording, "-") == 0)
        return kp_fail(error, KP_USAGE, "the page is made from a file, so --recording cannot be -");
    return check_patterns(given->load.focus, "--focus", error) &&
           check_patterns(given->load.ignore, "--ignore", error) &&
           check_page_folder(given->page, error);
}

static int run(kp_invocation *invocation) {
    const settings *given = invocation->settings;
    if (!asks_to_record(given, &invocation->arguments))
        return kp_forward(invocation);
    const char *recording = given->recording ? given->recording : KP_DEFAULT_RECORDING;
    kp_error error;
    if (!check_drawing(given, recording, &error))
        return kp_log_error(invocation->log, &error);
    kp_record_settings record = given->record;
    record.names_quietly = true;
    kp_record_outcome outcome = kp_record_as_asked(&record, recording, invocation);
    int page_status = outcome.is_written ? draw_page(given, recording, invocation->log) : 0;
    return page_status ? page_status : outcome.status;
}

const kp_command kp_flame_command = {
    .name = "flame",
    .operands = "(-- COMMAND... | -p PID|NAME | -a | INPUT...)",
    .summary = "Record a target, or read profiles, and open a flame graph",
    .details = "With a target, the recording is kept and the exit status is the command's.",
    .groups = groups,
    .settings_size = sizeof(settings),
    .run = run,
};
