#include "tests/formats/perf/builder.h"

void kp_perf_put_attr(kp_buffer *out, const kp_perf_attr *attr) {
    uint64_t words[14] = {attr->type | UINT64_C(112) << 32,
                          attr->config,
                          attr->period,
                          attr->sample_type,
                          attr->read_format,
                          attr->flags,
                          [9] = attr->branch_type,
                          attr->user_registers,
                          attr->stack_size,
                          [13] = (uint64_t)attr->max_stack << 32};
    kp_buffer_put(out, words, sizeof words);
}

kp_perf_attr kp_perf_test_parsed(const kp_perf_attr *attr) {
    kp_buffer raw = {0};
    kp_perf_put_attr(&raw, attr);
    kp_perf_attr parsed = kp_perf_attr_parse(kp_buffer_bytes(&raw));
    kp_buffer_deinit(&raw);
    return parsed;
}

kp_facts kp_perf_test_facts(const kp_perf_attr *attrs, size_t count) {
    kp_buffer list = {0}, raw = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t ids[] = {10 * (i + 1), 10 * (i + 1) + 1};
        raw.size = 0;
        kp_perf_put_attr(&raw, &attrs[i]);
        kp_perf_attrs_put(&list, attrs[i].role, attrs[i].name, kp_buffer_bytes(&raw),
                          &(kp_u64s){ids, KP_COUNT(ids)});
    }
    kp_facts facts = {0};
    kp_facts_set_text(&facts, KP_FACT_SOURCE, KP_PERF_SOURCE);
    kp_facts_set_text(&facts, KP_FACT_ARCH, "x86_64");
    kp_facts_set(&facts, KP_FACT_PERF_EVENTS, kp_buffer_bytes(&list));
    kp_buffer_deinit(&list);
    kp_buffer_deinit(&raw);
    return facts;
}

static void put_header(kp_buffer *out, uint32_t type, uint16_t misc, size_t body_size) {
    kp_buffer_put_u32(out, type);
    kp_buffer_put_u16(out, misc);
    kp_buffer_put_u16(out, (uint16_t)(8 + body_size));
}

void kp_perf_put_record(kp_buffer *out, uint32_t type, uint16_t misc, kp_bytes body) {
    put_header(out, type, misc, body.size);
    kp_buffer_put(out, body.data, body.size);
}

void kp_perf_put_sample(kp_buffer *out, uint64_t id, uint64_t task, uint64_t time, kp_bytes rest) {
    put_header(out, KP_PERF_SAMPLE, KP_PERF_MODE_USER, 24 + rest.size);
    kp_buffer_put(out, (uint64_t[]){id, task, time}, 24);
    kp_buffer_put(out, rest.data, rest.size);
}

void kp_perf_put_notice(kp_buffer *out, uint32_t type, uint16_t misc, uint64_t task, uint64_t time,
                        kp_bytes words, const char *text) {
    size_t length = text ? strlen(text) : 0, padded = text ? length / 8 * 8 + 8 : 0;
    put_header(out, type, misc, words.size + padded + 24);
    kp_buffer_put(out, words.data, words.size);
    kp_buffer_put(out, text, length);
    kp_buffer_put_zeros(out, padded - length);
    kp_buffer_put(out, (uint64_t[]){task, time, 10}, 24);
}
