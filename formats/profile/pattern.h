// The regular expressions of filters.
#pragma once

#include "base/error.h"

#include <regex.h>

// Compiles the value of an option such as --focus. Free it with regfree, unless this fails.
bool kp_compile_pattern(regex_t *compiled, const char *option, const char *text, kp_error *error);
