// Runs another library's demangler in a child process. A few hundred bytes of back-references can
// make one print for hours or overflow its stack; here that costs only the name.
#pragma once

#include <sys/types.h>

// Returns what the caller must free, or NULL.
typedef char *kp_foreign_call(void *function, const char *name);

// Set the first two members, and leave the rest zero.
typedef struct {
    kp_foreign_call *call;
    void *function;
    pid_t child; // Started by the first call, and again after it has died.
    int socket;
    unsigned deaths;
} kp_guard;

void kp_guard_deinit(kp_guard *guard);
// NULL also if the call crashed or overran its time, and for every name once several have.
char *kp_guard_call(kp_guard *guard, const char *name);
