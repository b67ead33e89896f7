#include "tests/model/darwin/chip.h"

#include "base/memory.h"

#define FIXED(name, alias, text, counts, counter, twin)                                            \
    { name, alias, text, counts, 0, 1U << (counter), counter, twin }
#define EVENT(name, text, counts, selector, counters)                                              \
    { name, NULL, text, counts, selector, counters, KP_XNU_NOT_FIXED, NULL }

static const kp_xnu_chip_event m1_events[] = {
    FIXED("FIXED_CYCLES", "Cycles", "Cycles", KP_XNU_CYCLES, 0, "CORE_ACTIVE_CYCLE"),
    FIXED("FIXED_INSTRUCTIONS", "Instructions", "Instructions", KP_XNU_INSTRUCTIONS, 1, "INST_ALL"),
    EVENT("CORE_ACTIVE_CYCLE", "Cycles of a busy core", KP_XNU_CYCLES, 0x02, 0x3fc),
    EVENT("INST_ALL", "Instructions retired", KP_XNU_INSTRUCTIONS, 0x8c, 0x80),
    EVENT("INST_BRANCH", "Branches retired", KP_XNU_BRANCHES, 0x8d, 0xe0),
    EVENT("INST_BARRIER", "Barriers retired", KP_XNU_EVENT_COUNT, 0x9c, 0xe0),
    EVENT("INST_LDST", "Loads and stores retired", KP_XNU_EVENT_COUNT, 0x9b, 0x80),
    EVENT("BRANCH_MISPRED_NONSPEC", "Wrong guesses retired", KP_XNU_BRANCH_MISSES, 0xcb, 0xe0),
    EVENT("L1D_CACHE_MISS_LD", "Loads that missed L1", KP_XNU_L1D_MISSES, 0xa3, 0x3fc),
    EVENT("L1D_CACHE_MISS_LD_NONSPEC", "Retired L1 misses", KP_XNU_L1D_MISSES, 0xbf, 0xe0),
    EVENT("L1I_CACHE_MISS_DEMAND", "Fetches that missed L1", KP_XNU_L1I_MISSES, 0xdb, 0x3fc),
    EVENT("L1D_TLB_MISS", "Data TLB misses", KP_XNU_DTLB_MISSES, 0xa1, 0x3fc),
    EVENT("L1D_TLB_MISS_NONSPEC", "Retired data TLB misses", KP_XNU_DTLB_MISSES, 0xc1, 0xe0),
};

static const kp_xnu_chip_event m4_events[] = {
    FIXED("FIXED_CYCLES", "Cycles", "Cycles", KP_XNU_CYCLES, 0, "CORE_ACTIVE_CYCLE"),
    FIXED("FIXED_INSTRUCTIONS", "Instructions", "Instructions", KP_XNU_INSTRUCTIONS, 1, "INST_ALL"),
    EVENT("CORE_ACTIVE_CYCLE", "Cycles of a busy core", KP_XNU_CYCLES, 0x11, 0x3fc),
    EVENT("INST_ALL", "Instructions retired", KP_XNU_INSTRUCTIONS, 0x08, 0xfc),
    EVENT("INST_BRANCH", "Branches retired", KP_XNU_BRANCHES, 0x21, 0xfc),
    EVENT("INST_BARRIER", "Barriers retired", KP_XNU_EVENT_COUNT, 0x39c, 0xfc),
    EVENT("INST_LDST", "Loads and stores retired", KP_XNU_EVENT_COUNT, 0x39b, 0xfc),
    EVENT("BRANCH_MISPRED_NONSPEC", "Wrong guesses retired", KP_XNU_BRANCH_MISSES, 0x22, 0xfc),
    EVENT("L1D_CACHE_MISS_LD", "Loads that missed L1", KP_XNU_L1D_MISSES, 0x5a3, 0x3fc),
    EVENT("L1D_CACHE_MISS_LD_NONSPEC", "Retired L1 misses", KP_XNU_L1D_MISSES, 0x3bf, 0xfc),
    EVENT("L1I_CACHE_MISS_DEMAND", "Fetches that missed L1", KP_XNU_L1I_MISSES, 0x4006, 0x3fc),
    EVENT("L1D_TLB_MISS", "Data TLB misses", KP_XNU_DTLB_MISSES, 0x5a1, 0x3fc),
    EVENT("L1D_TLB_MISS_NONSPEC", "Retired data TLB misses", KP_XNU_DTLB_MISSES, 0x3c1, 0xfc),
};

static const kp_xnu_chip_event intel_events[] = {
    FIXED("INST_RETIRED.ANY", "Instructions", "Instructions", KP_XNU_INSTRUCTIONS, 0,
          "INST_RETIRED.ANY_P"),
    FIXED("CPU_CLK_UNHALTED.THREAD", "Cycles", "Cycles", KP_XNU_CYCLES, 1,
          "CPU_CLK_UNHALTED.THREAD_P"),
    FIXED("CPU_CLK_UNHALTED.REF_TSC", NULL, "Reference cycles", KP_XNU_EVENT_COUNT, 2, NULL),
    EVENT("INST_RETIRED.ANY_P", "Instructions retired", KP_XNU_INSTRUCTIONS, 0x00c0, 0x78),
    EVENT("INST_RETIRED.PREC_DIST", "Precise instructions", KP_XNU_INSTRUCTIONS, 0x01c0, 0x10),
    EVENT("CPU_CLK_UNHALTED.THREAD_P", "Cycles of a busy core", KP_XNU_CYCLES, 0x003c, 0x78),
    EVENT("BR_INST_RETIRED.ALL_BRANCHES", "Branches retired", KP_XNU_BRANCHES, 0x00c4, 0x78),
    EVENT("BR_MISP_RETIRED.ALL_BRANCHES", "Wrong guesses", KP_XNU_BRANCH_MISSES, 0x00c5, 0x78),
    EVENT("MEM_LOAD_RETIRED.L1_MISS", "Loads that missed L1", KP_XNU_L1D_MISSES, 0x08d1, 0x78),
    EVENT("L1D.REPLACEMENT", "Lines brought into L1", KP_XNU_L1D_MISSES, 0x0151, 0x78),
    EVENT("ICACHE_64B.IFTAG_MISS", "Fetches that missed L1", KP_XNU_L1I_MISSES, 0x0283, 0x78),
    EVENT("LONGEST_LAT_CACHE.MISS", "Last-level misses", KP_XNU_CACHE_MISSES, 0x412e, 0x78),
    EVENT("DTLB_LOAD_MISSES.MISS_CAUSES_A_WALK", "Page walks", KP_XNU_DTLB_MISSES, 0x0108, 0x78),
};

const kp_xnu_chip_facts kp_xnu_chips[3] = {
    {"Apple M1", "a14", false, 0x1b588bb3, 125, 3, 2, 8, 0xff, m1_events, KP_COUNT(m1_events)},
    {"Apple M4", "as4", false, 0x6f5129ac, 125, 3, 2, 8, 0xffff, m4_events, KP_COUNT(m4_events)},
    {"Intel(R) Core(TM) i7-6920HQ CPU @ 2.90GHz", "skylake", true, 0x37fc219f, 1, 1, 3, 4, 0xffff,
     intel_events, KP_COUNT(intel_events)},
};
