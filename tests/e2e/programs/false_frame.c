// Spins with the frame pointer aimed at data, as code built without frame pointers may.
#include <stdint.h>

static volatile uint64_t data[2] = {0, 0x5ec2e75ec2e7};

__attribute__((noinline)) static void spin(void) {
#ifdef __x86_64__
    uint64_t turns = 300000000;
    __asm__ volatile("mov %%rbp, %%r8; mov %1, %%rbp; 1: dec %0; jnz 1b; mov %%r8, %%rbp"
                     : "+r"(turns)
                     : "r"(data)
                     : "r8", "cc", "memory");
#endif
}

int main(void) {
    spin();
    return (int)data[0];
}
