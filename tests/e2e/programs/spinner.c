// For each number on its input, computes for so many milliseconds and prints the CPU time used.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef NAME
#define NAME spin
#endif

static volatile unsigned sink;

__attribute__((noinline)) void NAME(clock_t end) {
    while (clock() < end)
        for (unsigned i = 0; i < 200000; i++)
            sink += i;
}

int main(void) {
    for (char line[32]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        clock_t start = clock();
        NAME(start + strtol(line, NULL, 10) * (CLOCKS_PER_SEC / 1000));
        printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
    }
    return 0;
}
