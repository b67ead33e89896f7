#pragma once

#include "base/buffer.h"

// The standard alphabet, with padding and no line breaks.
void kp_put_base64(kp_buffer *out, kp_bytes bytes);
