#include "base/buffer.h"

#include "base/memory.h"

#include <stdio.h>

void kp_buffer_deinit(kp_buffer *buffer) {
    free(buffer->data);
    *buffer = (kp_buffer){0};
}

void kp_buffer_grow(kp_buffer *buffer, size_t extra) {
    size_t needed = extra > SIZE_MAX - buffer->size ? SIZE_MAX : buffer->size + extra;
    buffer->data = kp_grow(buffer->data, &buffer->capacity, KP_MAX(needed, 64), 1);
}

void kp_buffer_put_zeros(kp_buffer *buffer, size_t size) {
    memset(kp_buffer_reserve(buffer, size), 0, size);
    buffer->size += size;
}

void kp_buffer_put_sized(kp_buffer *buffer, kp_bytes bytes) {
    kp_buffer_put_uleb(buffer, bytes.size);
    kp_buffer_put(buffer, bytes.data, bytes.size);
}

void kp_buffer_put_string(kp_buffer *buffer, const char *text) {
    if (text)
        kp_buffer_print(buffer, text);
    kp_buffer_put_u8(buffer, 0);
}

void kp_buffer_print(kp_buffer *buffer, const char *text) {
    kp_buffer_put(buffer, text, strlen(text));
}

void kp_buffer_printf(kp_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    kp_buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void kp_buffer_vprintf(kp_buffer *buffer, const char *format, va_list arguments) {
    size_t room = 128;
    for (;;) {
        va_list attempt;
        va_copy(attempt, arguments);
        int length = vsnprintf((char *)kp_buffer_reserve(buffer, room), room, format, attempt);
        va_end(attempt);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

char *kp_buffer_text(kp_buffer *buffer) {
    *kp_buffer_reserve(buffer, 1) = 0;
    return (char *)buffer->data;
}
