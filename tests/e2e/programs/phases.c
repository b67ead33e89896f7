// Computes in one function, waits, and then computes in another.
#include <time.h>

static volatile unsigned sink;

static inline __attribute__((always_inline)) void spin_until(clock_t end) {
    while (clock() < end)
        for (unsigned i = 0; i < 200000; i++)
            sink += i;
}

__attribute__((noinline)) void first_phase(void) {
    spin_until(CLOCKS_PER_SEC / 10);
}

__attribute__((noinline)) void second_phase(void) {
    spin_until(CLOCKS_PER_SEC / 4);
}

int main(void) {
    first_phase();
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    second_phase();
    return 0;
}
