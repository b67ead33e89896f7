#include "base/base64.h"

#include "base/memory.h"

void kp_put_base64(kp_buffer *out, kp_bytes bytes) {
    static const uint8_t digits[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t *at = kp_buffer_reserve(out, (bytes.size + 2) / 3 * 4);
    for (size_t i = 0; i < bytes.size; i += 3) {
        size_t count = KP_MIN(bytes.size - i, (size_t)3);
        uint32_t group = 0;
        for (size_t k = 0; k < count; k++)
            group |= (uint32_t)bytes.data[i + k] << (16 - 8 * k);
        for (size_t k = 0; k < 4; k++)
            *at++ = k <= count ? digits[group >> (18 - 6 * k) & 63] : '=';
    }
    out->size = (size_t)(at - out->data);
}
