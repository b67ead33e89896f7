// Address ranges that may overlap, flattened so that a lookup is one binary search. Where they
// overlap, the highest value wins. All zeros is empty.
#pragma once

#include "base/memory.h"

typedef struct {
    uint64_t start, end;
    uint64_t value;
} kp_span;

typedef KP_VECTOR(kp_span) kp_spans;

// Ignores an empty or backward range.
void kp_spans_add(kp_spans *spans, uint64_t start, uint64_t end, uint64_t value);
// Comes after the last addition and before the first lookup.
void kp_spans_flatten(kp_spans *spans);
// NULL when no range holds the address.
const kp_span *kp_spans_find(const kp_spans *spans, uint64_t address);
