// A walk over the JSON that picks out the few keys it needs and builds no tree.
#include "symbolizer/analysis/stat_file.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/text.h"

#include <math.h>

enum { MAX_NESTING = 32, MAX_FIGURES = 4096 };

typedef struct {
    kp_cursor text;
    kp_buffer string; // The last one read.
} parser;

// The next byte that is not space, without taking it; 0 at the end.
static uint8_t peek(kp_cursor *text) {
    while (kp_cursor_left(text) && text->data[text->offset] &&
           strchr(" \t\r\n", text->data[text->offset]))
        text->offset++;
    return kp_cursor_left(text) ? text->data[text->offset] : 0;
}

static bool accept(kp_cursor *text, uint8_t byte) {
    return peek(text) == byte && kp_cursor_u8(text);
}

static void expect(kp_cursor *text, uint8_t byte) {
    if (!accept(text, byte))
        kp_cursor_reject(text);
}

// Steps to the next element of an array or object; *count starts at 0.
static bool next_element(kp_cursor *text, const char *brackets, size_t *count) {
    if (!*count)
        expect(text, (uint8_t)brackets[0]);
    if (accept(text, (uint8_t)brackets[1]))
        return false;
    if ((*count)++)
        expect(text, ',');
    return !text->failed;
}

// Names are only compared and shown, so control characters and surrogates need not survive.
static const char *read_string(parser *p) {
    p->string.size = 0;
    expect(&p->text, '"');
    for (uint8_t byte; (byte = kp_cursor_u8(&p->text)) != '"' && !p->text.failed;) {
        if (byte != '\\') {
            kp_buffer_put_u8(&p->string, byte);
        } else if ((byte = kp_cursor_u8(&p->text)) == 'u') {
            char digits[5] = {0};
            kp_cursor_read(&p->text, digits, 4);
            uint32_t unit = (uint32_t)strtoul(digits, NULL, 16) & 0xffff;
            kp_put_utf8(&p->string, unit && unit >> 11 != 0xd800 >> 11 ? unit : '?');
        } else {
            kp_buffer_put_u8(&p->string, strchr("\"\\/", byte) ? byte : '?');
        }
    }
    return kp_buffer_text(&p->string);
}

static const char *read_key(parser *p) {
    const char *key = read_string(p);
    expect(&p->text, ':');
    return key;
}

// NaN for null, true and false.
static double read_number(parser *p) {
    char word[64] = {0}, *end;
    peek(&p->text);
    for (size_t i = 0; i + 1 < sizeof word && kp_cursor_left(&p->text) &&
                       !strchr(" \t\r\n,]}", p->text.data[p->text.offset]);
         i++)
        word[i] = (char)kp_cursor_u8(&p->text);
    if (strcmp(word, "null") == 0 || strcmp(word, "true") == 0 || strcmp(word, "false") == 0)
        return NAN;
    double number = strtod(word, &end);
    if (end == word || *end || !isfinite(number))
        kp_cursor_reject(&p->text);
    return number;
}

static void skip_value(parser *p, unsigned depth) {
    uint8_t first = peek(&p->text);
    if (depth > MAX_NESTING) {
        kp_cursor_reject(&p->text);
    } else if (first == '"') {
        read_string(p);
    } else if (first != '{' && first != '[') {
        read_number(p);
    } else {
        for (size_t n = 0; next_element(&p->text, first == '{' ? "{}" : "[]", &n);) {
            if (first == '{')
                read_key(p);
            skip_value(p, depth + 1);
        }
    }
}

// Welford's method.
static void read_runs(parser *p, kp_stat_figure *figure) {
    double squares = 0;
    for (size_t n = 0; next_element(&p->text, "[]", &n);) {
        double value = read_number(p), distance = value - figure->mean;
        if (isnan(value))
            continue;
        figure->mean += distance / (double)++figure->runs;
        squares += distance * (value - figure->mean);
    }
    figure->variance = figure->runs > 1 ? squares / (double)(figure->runs - 1) : 0;
}

static kp_stat_figure read_figure(parser *p) {
    kp_stat_figure figure = {0};
    double value = NAN;
    for (size_t n = 0; next_element(&p->text, "{}", &n);) {
        const char *key = read_key(p);
        if (strcmp(key, "name") == 0)
            kp_copy_text(figure.type.name, sizeof figure.type.name, read_string(p));
        else if (strcmp(key, "unit") == 0)
            kp_copy_text(figure.type.unit, sizeof figure.type.unit, read_string(p));
        else if (strcmp(key, "value") == 0)
            value = read_number(p);
        else if (strcmp(key, "values") == 0)
            read_runs(p, &figure);
        else
            skip_value(p, 0);
    }
    if (!figure.runs && !isnan(value))
        figure = (kp_stat_figure){figure.type, 1, value, 0};
    return figure;
}

static kp_cursor open_text(kp_bytes text) {
    kp_cursor cursor = kp_cursor_over(text, "JSON");
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        kp_cursor_seek(&cursor, 3);
    return cursor;
}

bool kp_stat_file_recognize(kp_bytes text) {
    kp_cursor cursor = open_text(text);
    return accept(&cursor, '{') && accept(&cursor, '"');
}

bool kp_stat_file_read(kp_bytes text, kp_stat_figures *figures, kp_error *error) {
    parser p = {open_text(text)};
    for (size_t n = 0; next_element(&p.text, "{}", &n);) {
        const char *key = read_key(&p);
        if (strcmp(key, "events") != 0 && strcmp(key, "times") != 0) {
            skip_value(&p, 0);
            continue;
        }
        for (size_t i = 0; next_element(&p.text, "[]", &i);) {
            kp_vector_push(figures, read_figure(&p));
            if (figures->count > MAX_FIGURES)
                kp_cursor_reject(&p.text);
        }
    }
    if (peek(&p.text))
        kp_cursor_reject(&p.text);
    kp_buffer_deinit(&p.string);
    if (kp_cursor_check(&p.text, error) && figures->count)
        return true;
    if (!p.text.failed)
        kp_error_set(error, KP_CORRUPT, "this JSON has no events");
    kp_error_remedy(error, "make it with 'kprof stat -r 10 --json -o FILE'");
    return false;
}
