// Spins for a third of a second at the end of the kind of stack that the argument names.
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#define OWN_FRAME __attribute__((noinline))

#ifndef SPIN
#define SPIN spin
#endif

static volatile unsigned long sink;

OWN_FRAME void SPIN(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;)
        for (unsigned long i = 0; i < 1000000; i++)
            sink += i;
}

OWN_FRAME void descend(int depth) {
    volatile char ballast[2048];
    ballast[0] = 1;
    if (depth > 1)
        descend(depth - 1);
    else
        SPIN();
    sink += ballast[0];
}

OWN_FRAME void realign(size_t size) {
    _Alignas(64) volatile char aligned[64];
    volatile char *variable = __builtin_alloca(size);
    aligned[0] = variable[0] = 1;
    SPIN();
    sink += aligned[0] + variable[0];
}

OWN_FRAME void handle(int number) {
    (void)number;
    SPIN();
}

OWN_FRAME void interrupt(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    raise(SIGUSR1);
}

OWN_FRAME void *work(void *argument) {
    SPIN();
    return argument;
}

int main(int count, char **words) {
    const char *shape = count > 1 ? words[1] : "";
    pthread_t thread;
    if (strcmp(shape, "thread") == 0)
        return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
    if (strcmp(shape, "signal") == 0)
        interrupt();
    else if (strcmp(shape, "realigned") == 0)
        realign(strlen(words[0]));
    else
        descend(strcmp(shape, "deep") == 0 ? 60 : 2);
    return 0;
}
