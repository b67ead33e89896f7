#include "base/options.h"
#include "tests/support/support.h"

typedef struct {
    bool all;
    const char *output;
    kp_strings folders;
    uint64_t rate;
    unsigned unwind;
} settings;

static const kp_option options[] = {
    {"all", 'a', KP_OPTION_FLAG, offsetof(settings, all), NULL, ""},
    {"output", 'o', KP_OPTION_TEXT, offsetof(settings, output), "FILE", ""},
    {"symbols", 0, KP_OPTION_TEXTS, offsetof(settings, folders), "DIR", ""},
    {"rate", 'F', KP_OPTION_NUMBER, offsetof(settings, rate), "HZ", ""},
    {"unwind", 0, KP_OPTION_CHOICE, offsetof(settings, unwind), "fp|dwarf", ""},
    {0},
};
static const kp_option_group groups[] = {{options, 0}, {0}};

Test(options, come_in_any_place_and_spelling) {
    char *words[] = {"in",    "-aF99", "--symbols=x", "-",  "--symbols", "y", "--unwind",
                     "dwarf", "-o",    "-",           "--", "--all",     NULL};
    settings given = {0};
    kp_arguments arguments;
    kp_error error;
    kp_assert_ok(kp_options_parse(groups, words, &given, &arguments, &error));
    cr_assert(given.all && given.rate == 99 && given.unwind == 2 && given.folders.count == 2);
    cr_assert_str_eq(given.output, "-");
    cr_assert_eq(arguments.operands.count, 2);
    cr_assert_str_eq(arguments.rest[0], "--all");
    kp_options_deinit(groups, &given, &arguments);
}

Test(options, mistakes_are_named) {
    char *cases[][2] = {
        {"--out", "unknown option --out"},
        {"-z", "unknown option -z"},
        {"--output", "--output needs a value: FILE"},
        {"--all=1", "--all takes no value"},
        {"-F0", "--rate takes a whole number above 0, not '0'"},
        {"--unwind=f", "--unwind takes fp|dwarf, not 'f'"},
    };
    for (size_t i = 0; i < KP_COUNT(cases); i++) {
        settings given = {0};
        kp_arguments arguments;
        kp_error error;
        cr_assert_not(
            kp_options_parse(groups, (char *[]){cases[i][0], NULL}, &given, &arguments, &error));
        cr_assert_eq(error.kind, KP_USAGE);
        cr_assert_str_eq(error.message, cases[i][1]);
        kp_options_deinit(groups, &given, &arguments);
    }
}
