#include "base/unfinished.h"

#include "base/memory.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static struct {
    _Atomic(const char *) path;
    _Atomic pid_t owner; // A forked child must not remove its parent's files.
} files[16];

static void remove_files(void) {
    for (size_t i = 0; i < KP_COUNT(files); i++) {
        const char *path = files[i].path;
        if (path && files[i].owner == getpid())
            unlink(path);
    }
}

static void die_tidily(int signal_number) {
    remove_files();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void install(void) {
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < KP_COUNT(fatal); i++) {
        struct sigaction old, tidy = {.sa_handler = die_tidily};
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal[i], &tidy, NULL);
    }
    atexit(remove_files);
}

void kp_unfinished_add(const char *path) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    for (size_t i = 0; i < KP_COUNT(files); i++) {
        const char *vacant = NULL;
        if (atomic_compare_exchange_strong(&files[i].path, &vacant, path)) {
            files[i].owner = getpid();
            return;
        }
    }
}

void kp_unfinished_remove(const char *path) {
    for (size_t i = 0; i < KP_COUNT(files); i++)
        if (files[i].path == path)
            files[i].path = NULL;
}
