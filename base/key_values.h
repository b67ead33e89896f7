// Lines of KEY=VALUE, with blank lines and # comments, as in a configuration file.
#pragma once

#include "base/buffer.h"

// Both lack the spaces around them. value is NULL on a line without `=`.
typedef bool kp_key_value_handler(void *context, const char *key, const char *value,
                                  kp_error *error);

// Cuts the text up, and keys and values point into it. A handler's error gets the line's number.
// Text with a NUL in it is KP_CORRUPT.
bool kp_parse_key_values(kp_buffer *text, kp_key_value_handler *handler, void *context,
                         kp_error *error);
