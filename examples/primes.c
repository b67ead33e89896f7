// Counts primes in two ways on two threads, to give the demo something to profile.
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION static __attribute__((noinline))

enum { LIMIT = 4000000, SIEVE_ROUNDS = 25 };

static inline bool divides(unsigned divisor, unsigned number) {
    return number % divisor == 0;
}

FUNCTION bool is_prime(unsigned number) {
    for (unsigned divisor = 2; divisor * divisor <= number; divisor++)
        if (divides(divisor, number))
            return false;
    return true;
}

FUNCTION unsigned count_by_division(void) {
    unsigned count = 0;
    for (unsigned number = 2; number < LIMIT; number++)
        count += is_prime(number);
    return count;
}

static inline void cross_out_multiples(bool *is_composite, size_t prime) {
    for (size_t multiple = prime * prime; multiple < LIMIT; multiple += prime)
        is_composite[multiple] = true;
}

FUNCTION unsigned count_by_sieve(void) {
    bool *is_composite = calloc(LIMIT, sizeof *is_composite);
    unsigned count = 0;
    for (size_t number = 2; is_composite && number < LIMIT; number++) {
        if (!is_composite[number]) {
            cross_out_multiples(is_composite, number);
            count++;
        }
    }
    free(is_composite);
    return count;
}

static void *sieve_thread(void *result) {
    for (int round = 0; round < SIEVE_ROUNDS; round++)
        *(volatile unsigned *)result = count_by_sieve();
    return NULL;
}

int main(void) {
    unsigned by_sieve = 0;
    pthread_t thread;
    if (pthread_create(&thread, NULL, sieve_thread, &by_sieve) != 0)
        return 1;
    unsigned by_division = count_by_division();
    pthread_join(thread, NULL);
    printf("primes below %d: %u by division, %u by sieve\n", LIMIT, by_division, by_sieve);
    return by_division != by_sieve;
}
