#include "tests/symbolizer/demangle/swift_runtime.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// The real one also aborts when given flags, or a buffer without its size.
char *swift_demangle(const char *name, size_t length, char *buffer, size_t *size, uint32_t flags) {
    if (flags || (buffer && !size) || length != strlen(name) ||
        strcmp(name, KP_TEST_SWIFT_FATAL_NAME) == 0)
        abort();
    return strcmp(name, KP_TEST_SWIFT_NAME) == 0 ? strdup(KP_TEST_SWIFT_FULL_NAME) : NULL;
}
