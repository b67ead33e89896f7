// Half-written files to remove if the program exits early or dies of Ctrl-C, SIGTERM or SIGHUP.
// Signals that the program already handles or ignores are left alone. A signal handler can reach
// only global state, so this list is global.
#pragma once

// The path is borrowed until it is removed from the list.
void kp_unfinished_add(const char *path);
void kp_unfinished_remove(const char *path);
