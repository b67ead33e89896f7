#include "symbolizer/demangle/rust_v0_parser.h"

#include "symbolizer/demangle/characters.h"
#include "symbolizer/demangle/punycode.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_DEPTH = 400, MAX_STEPS = 200000 };

void kp_v0_fail(kp_v0 *parser) {
    kp_cursor_reject(&parser->input);
}

char kp_v0_peek(const kp_v0 *parser) {
    return (char)(kp_cursor_left(&parser->input) ? parser->input.data[parser->input.offset] : 0);
}

char kp_v0_next(kp_v0 *parser) {
    return (char)kp_cursor_u8(&parser->input);
}

bool kp_v0_eat(kp_v0 *parser, char letter) {
    return kp_v0_peek(parser) == letter && kp_v0_next(parser);
}

uint64_t kp_v0_base62(kp_v0 *parser) {
    if (kp_v0_eat(parser, '_'))
        return 0;
    uint64_t value = 0;
    for (char letter; (letter = kp_v0_next(parser)) != '_';) {
        int digit = kp_is_digit(letter)   ? letter - '0'
                    : kp_is_lower(letter) ? letter - 'a' + 10
                    : kp_is_upper(letter) ? letter - 'A' + 36
                                          : -1;
        if (digit < 0 || __builtin_mul_overflow(value, 62U, &value) ||
            __builtin_add_overflow(value, (unsigned)digit, &value) || value >= UINT64_MAX - 1) {
            kp_v0_fail(parser);
            return 0;
        }
    }
    return value + 1;
}

uint64_t kp_v0_optional_base62(kp_v0 *parser, char letter) {
    return kp_v0_eat(parser, letter) ? kp_v0_base62(parser) + 1 : 0;
}

kp_v0_identifier kp_v0_read_identifier(kp_v0 *parser) {
    bool is_punycode = kp_v0_eat(parser, 'u');
    uint64_t length = 0;
    if (!kp_is_digit(kp_v0_peek(parser)))
        kp_v0_fail(parser);
    if (!kp_v0_eat(parser, '0'))
        while (kp_is_digit(kp_v0_peek(parser)) && length < UINT32_MAX)
            length = length * 10 + (uint64_t)(kp_v0_next(parser) - '0');
    kp_v0_eat(parser, '_');
    return (kp_v0_identifier){kp_cursor_take(&parser->input, length), is_punycode};
}

void kp_v0_put(kp_v0 *parser, kp_bytes text) {
    if (parser->out->size + text.size > parser->size_limit)
        kp_v0_fail(parser);
    else if (!parser->muted)
        kp_buffer_put(parser->out, text.data, text.size);
}

void kp_v0_print(kp_v0 *parser, const char *text) {
    kp_v0_put(parser, kp_bytes_of_string(text));
}

void kp_v0_print_number(kp_v0 *parser, uint64_t number, bool in_hex) {
    char text[24];
    snprintf(text, sizeof text, in_hex ? "%" PRIx64 : "%" PRIu64, number);
    kp_v0_print(parser, text);
}

void kp_v0_print_identifier(kp_v0 *parser, kp_v0_identifier identifier) {
    if (!identifier.is_punycode)
        kp_v0_put(parser, identifier.text);
    else if (!parser->muted && (!kp_punycode_decode(identifier.text, parser->out) ||
                                parser->out->size > parser->size_limit))
        kp_v0_fail(parser);
}

void kp_v0_descend(kp_v0 *parser, kp_v0_production *production) {
    if (parser->depth == MAX_DEPTH || ++parser->steps > MAX_STEPS)
        kp_v0_fail(parser);
    if (parser->input.failed)
        return;
    parser->depth++;
    size_t start = parser->input.offset;
    if (kp_v0_eat(parser, 'B')) {
        uint64_t target = kp_v0_base62(parser);
        size_t resume = parser->input.offset;
        if (target >= start)
            kp_v0_fail(parser);
        if (!parser->muted && !parser->input.failed) {
            parser->input.offset = target;
            kp_v0_descend(parser, production);
            parser->input.offset = parser->input.failed ? parser->input.size : resume;
        }
    } else {
        production(parser);
    }
    parser->depth--;
}

size_t kp_v0_list(kp_v0 *parser, kp_v0_production *item, const char *separator) {
    size_t count = 0;
    for (; !parser->input.failed && !kp_v0_eat(parser, 'E'); count++) {
        kp_v0_print(parser, count ? separator : "");
        item(parser);
    }
    return count;
}

void kp_v0_tuple(kp_v0 *parser, kp_v0_production *item) {
    kp_v0_print(parser, "(");
    kp_v0_print(parser, kp_v0_list(parser, item, ", ") == 1 ? ",)" : ")");
}

const char *kp_v0_basic_type(char letter) {
    static const char *const names[] = {"i8",   "bool",  "char",  "f64", "str", "f32", NULL,
                                        "u8",   "isize", "usize", NULL,  "i32", "u32", "i128",
                                        "u128", "_",     NULL,    NULL,  "i16", "u16", "()",
                                        "...",  NULL,    "i64",   "u64", "!"};
    return kp_is_lower(letter) ? names[letter - 'a'] : NULL;
}
