// Finding and parsing the records of an hwpmc log.
#pragma once

#include "base/cursor.h"
#include "formats/hwpmc/layout.h"

// The facts that a recording from this source has, beside the common ones.
#define KP_FACT_HWPMC_ABI "hwpmc.abi"
#define KP_FACT_HWPMC_TICK_RATE "hwpmc.tick_rate"
#define KP_FACT_HWPMC_DEPTH "hwpmc.depth"       // The driver's limit on a call chain.
#define KP_FACT_HWPMC_COUNTERS "hwpmc.counters" // Lines of `ID PERIOD NAME`.
#define KP_FACT_HWPMC_IDLE_PID "hwpmc.idle_pid" // Its samples are left out.

typedef struct {
    kp_hwpmc_header header;
    union {
        kp_hwpmc_initialize initialize;
        kp_hwpmc_allocate allocate;
        kp_hwpmc_attach attach;
        kp_hwpmc_switch context_switch;
        kp_hwpmc_exec exec;
        kp_hwpmc_total total;
        kp_hwpmc_fork fork;
        kp_hwpmc_word word;
        kp_hwpmc_map map;
        kp_hwpmc_callchain callchain;
        kp_hwpmc_thread thread;
        kp_hwpmc_process process;
    };
    const char *text; // The path or name, in place; empty for a type that has none.
    kp_bytes rest;    // What follows the fixed part.
} kp_hwpmc_record;

// The length that the header at the start of bytes gives, which may be more than is there. 0 if
// no whole and well-formed header is there.
static inline size_t kp_hwpmc_stated_length(kp_bytes bytes) {
    if (bytes.size < sizeof(kp_hwpmc_header) || bytes.data[3] != KP_HWPMC_MAGIC || !bytes.data[2])
        return 0;
    size_t length = kp_load_u16(bytes.data);
    return length >= sizeof(kp_hwpmc_header) && length % 4 == 0 ? length : 0;
}

// Takes one whole record off the front of bytes. False, taking nothing, if none is there.
static inline bool kp_hwpmc_take(kp_bytes *bytes, kp_bytes *record) {
    size_t length = kp_hwpmc_stated_length(*bytes);
    if (!length || length > bytes->size)
        return false;
    *record = kp_bytes_of(bytes->data, length);
    *bytes = kp_bytes_of(bytes->data + length, bytes->size - length);
    return true;
}

// These two take a whole record.
static inline kp_hwpmc_type kp_hwpmc_type_of(kp_bytes record) {
    return (kp_hwpmc_type)record.data[offsetof(kp_hwpmc_header, type)];
}

static inline uint64_t kp_hwpmc_ticks_of(kp_bytes record) {
    return kp_load_u64(record.data + offsetof(kp_hwpmc_header, ticks));
}

// False if the record is too short for its type. One of an unknown type has only a header.
bool kp_hwpmc_parse(kp_bytes bytes, unsigned abi, kp_hwpmc_record *record);
// As FreeBSD's header spells it; NULL if unknown.
const char *kp_hwpmc_type_name(unsigned type);
kp_hwpmc_mode kp_hwpmc_mode_of(uint32_t counter, unsigned abi);
