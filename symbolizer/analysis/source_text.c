#include "symbolizer/analysis/source_text.h"

#include "base/input.h"
#include "base/units.h"

#include <sys/stat.h>

enum { TAB_WIDTH = 4, LONGEST_LINE = 500 };

void kp_source_text_deinit(kp_source_text *source) {
    kp_unmap_file(&source->bytes);
    kp_buffer_deinit(&source->line);
}

static void open_file(kp_source_text *source, const char *path) {
    kp_unmap_file(&source->bytes);
    source->path = path;
    kp_error absent;
    struct stat status;
    if (!kp_map_file(path, &source->bytes, &absent))
        source->bytes = (kp_bytes){0};
    else if (source->recorded_ns && stat(path, &status) == 0 &&
             status.st_mtime > (time_t)(source->recorded_ns / KP_SECOND))
        kp_warn(source->log, "%s has changed since the recording, so its lines may have moved",
                path);
}

const char *kp_source_line(kp_source_text *source, const char *path, uint32_t line) {
    if (!source->path || strcmp(source->path, path) != 0)
        open_file(source, path);
    const uint8_t *text = source->bytes.data;
    size_t at = 0, size = source->bytes.size;
    for (uint32_t number = 1; number < line && at < size; number++) {
        const uint8_t *end = memchr(text + at, '\n', size - at);
        at = end ? (size_t)(end - text) + 1 : size;
    }
    if (!line || at == size)
        return NULL;
    kp_buffer *out = &source->line;
    for (out->size = 0; at < size && text[at] != '\n' && out->size < LONGEST_LINE; at++) {
        if (text[at] == '\t')
            kp_buffer_printf(out, "%*s", (int)(TAB_WIDTH - out->size % TAB_WIDTH), "");
        else if (text[at] != '\r')
            kp_buffer_put_u8(out, text[at]);
    }
    return kp_buffer_text(out);
}
