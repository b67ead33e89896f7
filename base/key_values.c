#include "base/key_values.h"

static char *trim(char *text) {
    size_t length = strlen(text);
    while (length && strchr(" \t\r", text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

bool kp_parse_key_values(kp_buffer *text, kp_key_value_handler *handler, void *context,
                         kp_error *error) {
    char *rest = kp_buffer_text(text), *line;
    if (strlen(rest) != text->size)
        return kp_fail(error, KP_CORRUPT, "it is not text");
    for (size_t number = 1; (line = strsep(&rest, "\n")); number++) {
        line = trim(line);
        if (!*line || *line == '#')
            continue;
        const char *key = trim(strsep(&line, "="));
        if (!handler(context, key, line ? trim(line) : NULL, error)) {
            kp_error_prefix(error, "line %zu", number);
            return false;
        }
    }
    return true;
}
