#include "symbolizer/demangle/rust.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbolizer/demangle/characters.h"

enum { HASH_LENGTH = 17 };

const char *kp_rust_skip_prefix(const char *name, const char *prefix) {
    for (int underscores = 0; underscores < 2 && *name == '_'; underscores++)
        name++;
    return kp_starts_with(name, prefix) ? name + strlen(prefix) : NULL;
}

bool kp_rust_put_suffix(const char *suffix, kp_buffer *out) {
    size_t length = strlen(suffix);
    const char *llvm = strstr(suffix, ".llvm.");
    if (llvm && !llvm[6 + strspn(llvm + 6, "0123456789ABCDEF@")])
        length = (size_t)(llvm - suffix);
    if (length && *suffix != '.')
        return false;
    for (size_t i = 0; i < length; i++)
        if (suffix[i] <= ' ' || suffix[i] > '~')
            return false;
    kp_buffer_put(out, suffix, length);
    return true;
}

// Takes one length-prefixed piece of the path.
static bool take_piece(const char **at, kp_bytes *piece) {
    size_t length = 0;
    if (!kp_is_digit(**at))
        return false;
    for (; kp_is_digit(**at) && length < UINT32_MAX; ++*at)
        length = length * 10 + (size_t)(**at - '0');
    if (strnlen(*at, length) < length)
        return false;
    *piece = kp_bytes_of(*at, length);
    *at += length;
    return true;
}

static bool is_hash(kp_bytes piece) {
    for (size_t i = 1; i < piece.size; i++)
        if (kp_hex_digit(piece.data[i]) < 0)
            return false;
    return piece.size && piece.data[0] == 'h';
}

bool kp_rust_has_legacy_hash(const char *name) {
    const char *at = kp_rust_skip_prefix(name, "ZN");
    kp_bytes last = {0};
    while (at && *at != 'E')
        if (!take_piece(&at, &last))
            return false;
    return last.size == HASH_LENGTH && is_hash(last);
}

// The character that `$code$` stands for; 0 if there is none.
static uint32_t unescape(kp_bytes code) {
    static const struct {
        const char *code;
        uint8_t character;
    } names[] = {{"SP", '@'}, {"BP", '*'}, {"RF", '&'}, {"LT", '<'},
                 {"GT", '>'}, {"LP", '('}, {"RP", ')'}, {"C", ','}};
    for (size_t i = 0; i < KP_COUNT(names); i++)
        if (kp_bytes_equal(code, kp_bytes_of_string(names[i].code)))
            return names[i].character;
    if (code.size < 2 || code.size > 7 || code.data[0] != 'u')
        return 0;
    uint32_t character = 0;
    for (size_t i = 1; i < code.size; i++) {
        if (kp_hex_digit(code.data[i]) < 0)
            return 0;
        character = character << 4 | (uint32_t)kp_hex_digit(code.data[i]);
    }
    return kp_is_character(character) && !kp_is_control(character) ? character : 0;
}

static void put_piece(kp_bytes piece, kp_buffer *out) {
    const uint8_t *at = piece.data, *end = at + piece.size;
    at += piece.size > 1 && at[0] == '_' && at[1] == '$';
    while (at < end) {
        if (*at == '.' && at + 1 < end && at[1] == '.') {
            kp_buffer_print(out, "::");
            at += 2;
        } else if (*at != '$') {
            kp_buffer_put_u8(out, *at++);
        } else {
            const uint8_t *close = memchr(at + 1, '$', (size_t)(end - at - 1));
            uint32_t character =
                close ? unescape(kp_bytes_of(at + 1, (size_t)(close - at - 1))) : 0;
            if (!character)
                break;
            kp_put_utf8(out, character);
            at = close + 1;
        }
    }
    kp_buffer_put(out, at, (size_t)(end - at));
}

bool kp_rust_legacy_demangle(const char *name, bool full, kp_buffer *out) {
    const char *at = kp_rust_skip_prefix(name, "ZN");
    size_t start = out->size, count = 0;
    kp_bytes piece;
    for (; at && take_piece(&at, &piece); count++) {
        if (!full && count && *at == 'E' && is_hash(piece))
            break;
        kp_buffer_print(out, count ? "::" : "");
        put_piece(piece, out);
    }
    if (out->size > start && *at == 'E' && kp_rust_put_suffix(at + 1, out))
        return true;
    out->size = start;
    return false;
}
