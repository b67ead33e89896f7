// Work whose costs are known. The first argument picks it.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile unsigned long sink;

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void churn(double cpu_seconds) {
    double end = seconds(CLOCK_THREAD_CPUTIME_ID) + cpu_seconds;
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < end)
        for (unsigned long i = 0; i < 300000; i++)
            sink += i;
}

APART void *seventy(void *result) {
    churn(0.7);
    return result;
}

APART void thirty(void) {
    static char buffer[1 << 20];
    double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.3;
    int zeros = open("/dev/zero", O_RDONLY);
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < end)
        sink += (unsigned long)read(zeros, buffer, sizeof buffer);
}

APART void compute(double cpu_seconds) {
    churn(cpu_seconds);
}

APART void rest(void) {
    sink += sleep(1);
}

// The same page each time, so that huge pages make no difference.
APART void fault(int count) {
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < count; i++) {
        *(volatile char *)page = 1;
        madvise(page, size, MADV_DONTNEED);
    }
}

APART void generate_code(const char *owner) {
    // x86-64: jmp to itself, until the alarm.
    unsigned char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, "\xeb\xfe", 2);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map || fchown(fileno(map), (uid_t)strtoul(owner, NULL, 10), (gid_t)-1))
        exit(1);
    fprintf(map, "%lx 2 generated loop\n", (unsigned long)code);
    fclose(map);
    alarm(1);
    ((void (*)(void))code)();
}

int main(int argc, char **argv) {
    const char *work = argc > 1 ? argv[1] : "";
    if (strcmp(work, "split") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, seventy, NULL);
        thirty();
        pthread_join(thread, NULL);
    } else if (strcmp(work, "wall") == 0) {
        compute(1);
        rest();
    } else if (strcmp(work, "faults") == 0) {
        compute(0.05);
        fault(100000);
        compute(0.05);
    } else if (strcmp(work, "generate") == 0) {
        generate_code(argv[2]);
    } else {
        compute(0.3);
    }
    printf("%f\n", seconds(CLOCK_PROCESS_CPUTIME_ID));
}
