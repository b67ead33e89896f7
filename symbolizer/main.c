#include "base/command.h"
#include "base/process.h"
#if __has_include("symbolizer/commands/symbolize_command.h")
#include "symbolizer/commands/symbolize_command.h"
#endif
#if __has_include("symbolizer/commands/flame_command.h")
#include "symbolizer/commands/flame_command.h"
#endif
#if __has_include("symbolizer/commands/report_command.h")
#include "symbolizer/commands/report_command.h"
#endif
#if __has_include("symbolizer/commands/diff_command.h")
#include "symbolizer/commands/diff_command.h"
#endif
#if __has_include("symbolizer/commands/pack_command.h")
#include "symbolizer/commands/pack_command.h"
#endif
#if __has_include("symbolizer/commands/info_command.h")
#include "symbolizer/commands/info_command.h"
#endif
#if __has_include("symbolizer/commands/dump_command.h")
#include "symbolizer/commands/dump_command.h"
#endif
#if __has_include("symbolizer/commands/names_command.h")
#include "symbolizer/commands/names_command.h"
#endif
#if __has_include("symbolizer/push/push_command.h")
#include "symbolizer/push/push_command.h"
#endif

static const kp_command *const commands[] = {
#if __has_include("symbolizer/commands/symbolize_command.h")
    &kp_symbolize_command,
#endif
#if __has_include("symbolizer/commands/flame_command.h")
    &kp_flame_page_command,
#endif
#if __has_include("symbolizer/commands/report_command.h")
    &kp_report_command,
#endif
#if __has_include("symbolizer/commands/diff_command.h")
    &kp_diff_command,
#endif
#if __has_include("symbolizer/commands/pack_command.h")
    &kp_pack_command,
#endif
#if __has_include("symbolizer/commands/info_command.h")
    &kp_info_command,
#endif
#if __has_include("symbolizer/commands/dump_command.h")
    &kp_dump_command,
#endif
#if __has_include("symbolizer/commands/names_command.h")
    &kp_append_names_command,
#endif
#if __has_include("symbolizer/push/push_command.h")
    &kp_push_command,
#endif
    NULL,
};

int main(int argc, char **argv) {
    (void)argc;
    static const kp_program program = {
        .name = "kprof-symbolizer",
        .summary = "kprof-symbolizer reads, names and analyses kprof's recordings.",
        .commands = commands,
    };
    kp_error error;
    // Binaries and debug files are other people's bytes: they are not parsed on sudo's authority.
    if (!kp_drop_to_sudo_caller(&error)) {
        kp_log log;
        kp_log_init(&log, stderr);
        return kp_log_error(&log, &error);
    }
    return kp_program_run(&program, argv, NULL);
}
