// regcomp copies whatever is repeated and recurses into groups, so a few characters can take all
// the memory or stack. A pattern is therefore measured first.
#include "formats/profile/pattern.h"

#include "base/memory.h"

#include <string.h>

enum { MAX_NESTING = 100, FREE_SIZE = 2048, SIZE_PER_CHARACTER = 8 };

// Past the ] that closes the list, or at the end of the text.
static const char *skip_list(const char *at) {
    at += 1 + (at[1] == '^');
    for (at += *at == ']'; *at && *at != ']'; at++) {
        const char *end = at[0] == '[' && at[1] && strchr(":.=", at[1])
                              ? strstr(at + 2, (const char[]){at[1], ']', '\0'})
                              : NULL;
        at = end ? end + 1 : at;
    }
    return at + (*at != '\0');
}

// How many copies the repeat at *at makes, at least 2; 0 if there is none. Moves past it.
static uint64_t take_repeat(const char **at) {
    if (strchr("*+?", **at)) {
        ++*at;
        return 2;
    }
    if (**at != '{')
        return 0;
    uint64_t most = 1, number = 0;
    for (++*at; **at && strchr("0123456789,", **at); ++*at) {
        number = **at == ',' ? 0 : KP_MIN(10 * number + (uint64_t)(**at - '0'), UINT16_MAX);
        most = KP_MAX(most, number);
    }
    *at += **at == '}';
    return most + 1;
}

static bool is_within_limits(const char *text) {
    uint64_t limit = FREE_SIZE + SIZE_PER_CHARACTER * (uint64_t)strlen(text);
    uint64_t size = 0, last_start = 0, group_starts[MAX_NESTING];
    size_t depth = 0;
    for (const char *at = text; *at && size <= limit;) {
        uint64_t copies = take_repeat(&at);
        if (copies) {
            size = last_start + (size - last_start) * copies;
            continue;
        }
        if (*at == '(' && depth == MAX_NESTING)
            return false;
        if (*at == '(')
            group_starts[depth++] = size;
        last_start = *at == ')' && depth ? group_starts[--depth] : size;
        size++;
        at = *at == '[' ? skip_list(at) : at + 1 + (at[0] == '\\' && at[1]);
    }
    return size <= limit;
}

bool kp_compile_pattern(regex_t *compiled, const char *option, const char *text, kp_error *error) {
    if (!is_within_limits(text))
        return kp_fail(error, KP_USAGE,
                       "%s is nested or repeated beyond the limit for a regular expression; "
                       "simplify '%s'",
                       option, text);
    int status = regcomp(compiled, text, REG_EXTENDED);
    if (status == 0)
        return true;
    char reason[128];
    regerror(status, compiled, reason, sizeof reason);
    return kp_fail(
        error, KP_USAGE,
        "%s '%s' is not a regular expression: %s; put \\ before characters such as ( [ + *", option,
        text, reason);
}
