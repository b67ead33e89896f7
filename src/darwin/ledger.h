// The target's own instructions, cycles and CPU time, from the totals that XNU keeps for each task
// and logs when it ends. A process is one task until it execs, and then a new one that starts from
// zero; so the sum is over tasks: each one's last totals, less its first.
#pragma once

#include "src/darwin/sifter.h"

typedef struct {
    kp_darwin_work all, performance_cores;
} kp_darwin_totals;

typedef struct {
    int32_t pid;
    bool is_counted; // False before its exec, if it is made for one or is the launched command.
    bool has_last;
    uint32_t thread_count;
    kp_darwin_totals first, last;
} kp_darwin_task;

// All zeros but for the first two fields is new.
typedef struct {
    const kp_darwin_calls *calls;
    // Kernels without counters log no totals. Each live process then stands for the children that
    // it has waited for.
    bool has_exit_records;
    kp_map by_thread, by_pid; // To tasks; by pid, the latest.
    kp_darwin_totals sum;
    bool has_performance_cores;
    uint64_t missed_tasks; // Those that ended without their totals being seen.
} kp_darwin_ledger;

void kp_darwin_ledger_deinit(kp_darwin_ledger *ledger);
// A process found by a scan. Work that it did before a moment, in Mach ticks, does not count.
void kp_darwin_ledger_open(kp_darwin_ledger *ledger, const kp_darwin_member *member,
                           uint64_t moment);
// Takes the records that the sifter keeps.
void kp_darwin_ledger_take(kp_darwin_ledger *ledger, const kp_kdebug_record *record);
// Notes the totals of the tasks that are still there. Records that come later overrule them.
void kp_darwin_ledger_read_live(kp_darwin_ledger *ledger);
// Completes the sum.
void kp_darwin_ledger_close(kp_darwin_ledger *ledger);
