#include "base/json.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

static void put_quoted(kp_buffer *out, const char *text) {
    kp_buffer_put_u8(out, '"');
    for (kp_bytes rest = kp_bytes_of_string(text); rest.size;) {
        uint32_t character = kp_utf8_take(&rest);
        if (character == '"' || character == '\\')
            kp_buffer_printf(out, "\\%c", (int)character);
        else if (kp_is_control(character) || character == '<' || character == '>' ||
                 character == '&')
            kp_buffer_printf(out, "\\u%04" PRIx32, character);
        else
            kp_put_utf8(out, character);
    }
    kp_buffer_put_u8(out, '"');
}

static kp_buffer *begin_value(kp_json *json, const char *key) {
    if (json->needs_comma)
        kp_buffer_put_u8(json->out, ',');
    json->needs_comma = true;
    if (key) {
        put_quoted(json->out, key);
        kp_buffer_put_u8(json->out, ':');
    }
    return json->out;
}

void kp_json_begin_object(kp_json *json, const char *key) {
    kp_buffer_put_u8(begin_value(json, key), '{');
    json->needs_comma = false;
}

void kp_json_end_object(kp_json *json) {
    kp_buffer_put_u8(json->out, '}');
    json->needs_comma = true;
}

void kp_json_begin_array(kp_json *json, const char *key) {
    kp_buffer_put_u8(begin_value(json, key), '[');
    json->needs_comma = false;
}

void kp_json_end_array(kp_json *json) {
    kp_buffer_put_u8(json->out, ']');
    json->needs_comma = true;
}

void kp_json_string(kp_json *json, const char *key, const char *text) {
    if (text)
        put_quoted(begin_value(json, key), text);
    else
        kp_json_null(json, key);
}

void kp_json_u64(kp_json *json, const char *key, uint64_t value) {
    kp_buffer_printf(begin_value(json, key), "%" PRIu64, value);
}

void kp_json_i64(kp_json *json, const char *key, int64_t value) {
    kp_buffer_printf(begin_value(json, key), "%" PRId64, value);
}

void kp_json_double(kp_json *json, const char *key, double value) {
    if (isfinite(value))
        kp_buffer_printf(begin_value(json, key), "%.15g", value);
    else
        kp_json_null(json, key);
}

void kp_json_bool(kp_json *json, const char *key, bool value) {
    kp_buffer_print(begin_value(json, key), value ? "true" : "false");
}

void kp_json_null(kp_json *json, const char *key) {
    kp_buffer_print(begin_value(json, key), "null");
}
