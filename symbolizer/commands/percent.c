#include "symbolizer/commands/percent.h"

#include <stdlib.h>
#include <string.h>

bool kp_parse_percent(const char *option, const char *text, double *share, kp_error *error) {
    if (!text)
        return true;
    char *end;
    *share = strtod(text, &end) / 100;
    if (end == text || end != text + strspn(text, "0123456789.") || end[*end == '%'])
        return kp_fail(error, KP_USAGE, "%s takes a percentage such as 5 or 2.5, not '%s'", option,
                       text);
    return true;
}
