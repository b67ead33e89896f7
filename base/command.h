// A program's commands, and the dispatch that both programs share. Every command also gets -h
// and -v.
#pragma once

#include "base/log.h"
#include "base/options.h"

enum { KP_EXIT_DONE, KP_EXIT_FAILED, KP_EXIT_USAGE, KP_EXIT_REGRESSION };

typedef struct {
    void *settings; // settings_size bytes, filled from the option tables.
    kp_arguments arguments;
    char **words; // Everything after the program's name, as typed.
    kp_log *log;
    const void *context; // What the program handed to kp_program_run.
} kp_invocation;

typedef struct {
    const char *name;     // One word, or two as in "agent run".
    const char *operands; // For the usage line.
    const char *summary;  // One line. NULL hides a command that only kprof itself runs.
    const char *details;  // Further lines for the command's help, or NULL.
    const kp_option_group *groups;
    size_t settings_size;
    bool unparsed;                         // Leave the words, --help included, to run.
    int (*run)(kp_invocation *invocation); // Returns the exit status.
} kp_command;

typedef struct {
    const char *name;
    const char *summary;
    const kp_command *const *commands; // Ends with NULL.
} kp_program;

// Returns the exit status.
int kp_program_run(const kp_program *program, char **argv, const void *context);
