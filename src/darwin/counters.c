#include "src/darwin/counters.h"

#include "src/darwin/trace.h"

#include <errno.h>

enum { BOTH_CLASSES = KP_KPC_FIXED | KP_KPC_CONFIGURABLE, UNDO_ATTEMPTS = 3 };

// The mode bits of a configuration word: osfmk/arm64/kpc.c, osfmk/x86_64/kpc_x86.c.
enum { ARM64_KERNEL = 0x40000, X86_64_USER = 0x10000 };

size_t kp_darwin_counters_add(kp_darwin_counters *counters, const kp_darwin_event *event,
                              uint64_t period) {
    counters->wanted[counters->count] = *event;
    counters->periods[counters->count] = period;
    return counters->count++;
}

bool kp_darwin_counters_place(kp_darwin_counters *counters, kp_log *log, kp_error *error) {
    if (!kp_darwin_place(counters->events, counters->wanted, counters->count, &counters->placement,
                         error) ||
        !kp_kpc_load(&counters->kpc, counters->events->calls, error))
        return false;
    kp_buffer names = {0};
    for (size_t i = 0; i < counters->count; i++)
        if (!counters->placement.seats[i].is_fixed && counters->wanted[i].choice->kernel)
            kp_buffer_printf(&names, "%s%s", names.size ? ", " : "",
                             counters->wanted[i].choice->label);
    if (names.size && kp_darwin_counts_user_only(counters->events->machine))
        kp_warn(log, "from macOS 15, Apple silicon counts %s in user mode only",
                kp_buffer_text(&names));
    kp_buffer_deinit(&names);
    return true;
}

static bool explain(const char *activity, kp_error *error) {
    if (errno == EACCES || errno == EBUSY)
        return kp_fail(error, KP_BUSY,
                       "the CPU's counters are in use by another tool; stop it, then try again");
    return kp_fail_os(error, errno, "cannot %s", activity);
}

// Until they are forced, power management keeps some counters, and the arrays close up round them.
static bool force(kp_darwin_counters *counters, kp_error *error) {
    if (counters->kpc.force_all_ctrs_set(1) != 0)
        return explain("take the CPU's counters", error);
    counters->is_forced = true;
    return true;
}

// kperfdata can ask for every mode or for user mode, but not for the kernel alone.
static uint64_t kernel_only(kp_arch arch, uint64_t word) {
    return arch == KP_ARCH_ARM64 ? word | ARM64_KERNEL : word & ~(uint64_t)X86_64_USER;
}

typedef struct {
    uint64_t words[KP_KPC_MAX_COUNTERS], periods[KP_KPC_MAX_COUNTERS];
    uint32_t actions[KP_KPC_MAX_COUNTERS];
} settings;

static bool fill_settings(kp_darwin_counters *counters, settings *slots, kp_error *error) {
    const kp_darwin_placement *placement = &counters->placement;
    counters->fixed_count = counters->kpc.get_counter_count(KP_KPC_FIXED);
    counters->reading_size = counters->kpc.get_counter_count(BOTH_CLASSES);
    uint32_t first_word =
        placement->classes & KP_KPC_FIXED ? counters->kpc.get_config_count(KP_KPC_FIXED) : 0;
    for (size_t i = 0; i < counters->count; i++) {
        kp_darwin_seat seat = placement->seats[i];
        const kp_event_choice *choice = counters->wanted[i].choice;
        // A count from the wrong counter would look like any other, so the two are held together.
        if (!counters->fixed_count || counters->reading_size > KP_KPC_MAX_COUNTERS ||
            kp_darwin_counters_index(counters, i) >= counters->reading_size ||
            (seat.is_fixed
                 ? counters->periods[i] != 0
                 : first_word > counters->fixed_count || !placement->words[first_word + seat.slot]))
            return kp_fail(error, KP_UNSUPPORTED,
                           "cannot count %s: the kernel's counters are not those of the event "
                           "database; ask for fewer events",
                           choice->label);
        if (seat.is_fixed)
            continue;
        uint64_t word = placement->words[first_word + seat.slot];
        slots->words[seat.slot] =
            choice->user ? word : kernel_only(counters->events->machine->arch, word);
        slots->periods[seat.slot] = counters->periods[i];
        slots->actions[seat.slot] = counters->periods[i] ? KP_ACTION_OVERFLOW : 0;
    }
    return true;
}

bool kp_darwin_counters_program(kp_darwin_counters *counters, kp_error *error) {
    const kp_kpc *kpc = &counters->kpc;
    settings slots = {0};
    if (!force(counters, error) || !fill_settings(counters, &slots, error))
        return false;
    // Some releases apply a configuration only when counting starts, so it must not be on already.
    if (kpc->set_counting(0) != 0)
        return explain("stop the CPU's counters", error);
    if (kpc->set_config(KP_KPC_CONFIGURABLE, slots.words) != 0)
        return errno == EPERM ? kp_fail(error, KP_UNSUPPORTED,
                                        "the kernel does not allow one of these events on this "
                                        "CPU; try them one at a time")
                              : explain("configure the CPU's counters", error);
    return (kpc->set_period(KP_KPC_CONFIGURABLE, slots.periods) == 0 &&
            kpc->set_actionid(KP_KPC_CONFIGURABLE, slots.actions) == 0) ||
           explain("set the counters' periods", error);
}

bool kp_darwin_counters_start(kp_darwin_counters *counters, bool per_thread, kp_error *error) {
    return (counters->kpc.set_thread_counting(per_thread ? BOTH_CLASSES : 0) == 0 &&
            counters->kpc.set_counting(BOTH_CLASSES) == 0) ||
           explain("start the CPU's counters", error);
}

uint32_t kp_darwin_counters_index(const kp_darwin_counters *counters, size_t number) {
    kp_darwin_seat seat = counters->placement.seats[number];
    return seat.slot + (seat.is_fixed ? 0 : counters->fixed_count);
}

bool kp_darwin_counters_read(const kp_darwin_counters *counters,
                             uint64_t reading[KP_KPC_MAX_COUNTERS], kp_error *error) {
    // The framework takes no size, so there is room for any number of CPUs.
    uint64_t *values = kp_alloc((size_t)KP_KDEBUG_MAX_CPUS * KP_KPC_MAX_COUNTERS, sizeof *values);
    int current_cpu;
    bool is_read = counters->kpc.get_cpu_counters(true, BOTH_CLASSES, &current_cpu, values) == 0 ||
                   explain("read the CPU's counters", error);
    memset(reading, 0, KP_KPC_MAX_COUNTERS * sizeof *reading);
    for (size_t i = 0; i < (size_t)KP_KDEBUG_MAX_CPUS * counters->reading_size; i++)
        reading[i % counters->reading_size] += values[i];
    free(values);
    return is_read;
}

void kp_darwin_counters_undo(void *context) {
    kp_darwin_counters *counters = context;
    const kp_kpc *kpc = &counters->kpc;
    for (int attempt = 1; counters->is_forced && attempt <= UNDO_ATTEMPTS; attempt++) {
        settings zeros = {0};
        int failed = kpc->set_counting(0);
        failed |= kpc->set_thread_counting(0);
        failed |= kpc->set_actionid(KP_KPC_CONFIGURABLE, zeros.actions);
        failed |= kpc->set_period(KP_KPC_CONFIGURABLE, zeros.periods);
        failed |= kpc->set_config(KP_KPC_CONFIGURABLE, zeros.words);
        if (!failed || attempt == UNDO_ATTEMPTS)
            counters->is_forced = kpc->force_all_ctrs_set(0) != 0;
    }
}

void kp_darwin_counters_undo_abandoned(void *context) {
    kp_darwin_counters *counters = context;
    kp_error ignored;
    if (counters->events->machine->has_counters &&
        kp_kpc_load(&counters->kpc, counters->events->calls, &ignored) && force(counters, &ignored))
        kp_darwin_counters_undo(counters);
}

void kp_darwin_counters_deinit(kp_darwin_counters *counters) {
    kp_kpc_unload(&counters->kpc, counters->events->calls);
}
