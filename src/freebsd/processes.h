// Questions about the tree of processes.
#pragma once

#include "src/freebsd/calls.h"
#include "src/source.h"

// Sorted by pid, without zombies. Replaces the list's contents.
bool kp_freebsd_list_processes(const kp_freebsd_calls *calls, kp_freebsd_tasks *list,
                               kp_error *error);
// Whether a parent of this process, or a parent of that and so on, is among the target's pids.
bool kp_freebsd_is_descendant(const kp_freebsd_tasks *list, const kp_target *target, int32_t pid);
bool kp_freebsd_is_covered(const kp_freebsd_tasks *list, const kp_target *target, int32_t pid);
bool kp_freebsd_is_running(const kp_freebsd_calls *calls, int32_t pid);
