// Writes perf records as the kernel does, word by word, without the parser's help.
#pragma once

#include "formats/perf/attrs.h"
#include "tests/support/capture.h"

#define KP_WORDS(...)                                                                              \
    kp_bytes_of((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))
#define KP_TASK(pid, tid) ((uint64_t)(uint32_t)(pid) | (uint64_t)(uint32_t)(tid) << 32)

// The fields that kp_perf_put_sample and kp_perf_put_notice write.
enum {
    KP_USUAL_FIELDS = KP_PERF_HAS_IDENTIFIER | KP_PERF_HAS_TID | KP_PERF_HAS_TIME,
    KP_USUAL_FLAGS = 1 << KP_PERF_SAMPLE_ID_ALL | 1 << KP_PERF_INHERIT,
};

// A perf_event_attr of 112 bytes.
void kp_perf_put_attr(kp_buffer *out, const kp_perf_attr *attr);
// As a reader would have it, with its lists of fields.
kp_perf_attr kp_perf_test_parsed(const kp_perf_attr *attr);
// Event n, from 0, has the ids 10 * (n + 1) and the one after it.
kp_facts kp_perf_test_facts(const kp_perf_attr *attrs, size_t count);

void kp_perf_put_record(kp_buffer *out, uint32_t type, uint16_t misc, kp_bytes body);
// rest is what follows the time.
void kp_perf_put_sample(kp_buffer *out, uint64_t id, uint64_t task, uint64_t time, kp_bytes rest);
// The body is the words and then the text, if there is one. The trailer has id 10.
void kp_perf_put_notice(kp_buffer *out, uint32_t type, uint16_t misc, uint64_t task, uint64_t time,
                        kp_bytes words, const char *text);
