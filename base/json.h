// Writes compact JSON into a buffer. Each call takes the member's key, or NULL inside an array
// and at the top. Start with `kp_json json = {.out = &buffer}`.
#pragma once

#include "base/buffer.h"

typedef struct {
    kp_buffer *out;
    bool needs_comma;
} kp_json;

void kp_json_begin_object(kp_json *json, const char *key);
void kp_json_end_object(kp_json *json);
void kp_json_begin_array(kp_json *json, const char *key);
void kp_json_end_array(kp_json *json);
// NULL gives null. The result is valid UTF-8, and is safe on a terminal and inside an HTML script
// element: control characters, `<`, `>` and `&` are escaped.
void kp_json_string(kp_json *json, const char *key, const char *text);
void kp_json_u64(kp_json *json, const char *key, uint64_t value);
void kp_json_i64(kp_json *json, const char *key, int64_t value);
// Infinity and NaN give null.
void kp_json_double(kp_json *json, const char *key, double value);
void kp_json_bool(kp_json *json, const char *key, bool value);
void kp_json_null(kp_json *json, const char *key);
