#include "symbolizer/program.h"

#include "symbolizer/commands/symbolize_command.h"
#if __has_include("symbolizer/commands/flame_command.h")
#include "symbolizer/commands/flame_command.h"
#endif
#if __has_include("symbolizer/commands/report_command.h")
#include "symbolizer/commands/report_command.h"
#endif
#if __has_include("symbolizer/commands/diff_command.h")
#include "symbolizer/commands/diff_command.h"
#endif
#include "symbolizer/commands/dump_command.h"
#include "symbolizer/commands/info_command.h"
#include "symbolizer/commands/names_command.h"
#include "symbolizer/commands/pack_command.h"
#if __has_include("symbolizer/push/push_command.h")
#include "symbolizer/push/push_command.h"
#endif

static const kp_command *const commands[] = {
    &kp_symbolize_command,
#if __has_include("symbolizer/commands/flame_command.h")
    &kp_flame_page_command,
#endif
#if __has_include("symbolizer/commands/report_command.h")
    &kp_report_command,
#endif
#if __has_include("symbolizer/commands/diff_command.h")
    &kp_diff_command,
#endif
    &kp_pack_command,
    &kp_info_command,
    &kp_dump_command,
    &kp_append_names_command,
#if __has_include("symbolizer/push/push_command.h")
    &kp_push_command,
#endif
    NULL,
};

const kp_program kp_symbolizer_program = {
    .name = "kprof-symbolizer",
    .summary = "kprof-symbolizer reads, names and analyses kprof's recordings.",
    .commands = commands,
};
