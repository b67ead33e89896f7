// Lines are never built to be sorted. Each name gives two tokens, `name;` and, for a leaf,
// `name `. Tokens are ranked bytewise once, and stacks are sorted as strings of ranks.
#include "formats/profile/folded.h"

#include "base/text.h"
#include "formats/profile/frames.h"
#include "formats/profile/paths.h"

typedef struct {
    kp_interner texts;
    kp_bytes *by_rank;
    uint32_t (*of_frame)[2]; // The rank as a caller, and as a leaf.
} token_table;

typedef struct {
    const kp_path *path;
    const token_table *tokens;
    int64_t count;
} line;

typedef KP_VECTOR(line) line_list;

// Readers take a number after a space for a second count, so `worker 7` becomes `worker (7)`.
static void bracket_last_number(kp_buffer *text) {
    size_t start = text->size;
    while (start && strchr("0123456789.", text->data[start - 1]))
        start--;
    if (!start || start == text->size || text->data[start - 1] != ' ' || text->data[start] == '.')
        return;
    kp_buffer_print(text, "))");
    memmove(text->data + start + 1, text->data + start, text->size - 2 - start);
    text->data[start] = '(';
}

static void escape(kp_buffer *text, const char *name) {
    text->size = 0;
    kp_put_printable(text, name + strspn(name, " "));
    while (text->size && text->data[text->size - 1] == ' ')
        text->size--;
    if (!text->size)
        kp_buffer_print(text, "[unnamed]");
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] == ';')
            text->data[i] = ':';
    // At the start of a line this would be a comment.
    if (text->data[0] == '#' && (text->size == 1 || text->data[1] == ' '))
        text->data[0] = '?';
    bracket_last_number(text);
}

static void token_table_init(token_table *tokens, const kp_frames *frames) {
    *tokens = (token_table){0};
    uint32_t(*of_name)[2] = kp_alloc(kp_frame_name_count(frames), sizeof *of_name);
    kp_buffer text = {0};
    for (size_t name = 0; name < kp_frame_name_count(frames); name++) {
        escape(&text, kp_frame_name(frames, name));
        for (size_t leaf = 0; leaf < 2; leaf++) {
            *kp_buffer_reserve(&text, 1) = leaf ? ' ' : ';';
            of_name[name][leaf] = kp_intern(&tokens->texts, text.data, text.size + 1);
        }
    }
    size_t count = tokens->texts.keys.count;
    uint32_t *ranks = kp_rank_texts(tokens->texts.keys.items, count);
    tokens->by_rank = kp_alloc(count, sizeof *tokens->by_rank);
    for (size_t i = 0; i < count; i++)
        tokens->by_rank[ranks[i]] = tokens->texts.keys.items[i];
    tokens->of_frame = kp_alloc(kp_frame_count(frames), sizeof *tokens->of_frame);
    for (size_t frame = 0; frame < kp_frame_count(frames); frame++)
        for (size_t leaf = 0; leaf < 2; leaf++)
            tokens->of_frame[frame][leaf] = ranks[of_name[kp_frame_at(frames, frame)->name][leaf]];
    free(ranks);
    free(of_name);
    kp_buffer_deinit(&text);
}

static void token_table_deinit(token_table *tokens) {
    kp_interner_deinit(&tokens->texts);
    free(tokens->by_rank);
    free(tokens->of_frame);
}

static bool starts_token(const token_table *tokens, size_t rank, size_t other) {
    kp_bytes start = tokens->by_rank[rank];
    return other < tokens->texts.keys.count && tokens->by_rank[other].size >= start.size &&
           memcmp(tokens->by_rank[other].data, start.data, start.size) == 0;
}

static void put_line(kp_buffer *out, const line *entry, size_t from) {
    for (size_t i = from; i < entry->path->depth; i++) {
        kp_bytes text = entry->tokens->by_rank[entry->path->tokens[i]];
        kp_buffer_put(out, text.data, text.size);
    }
    char digits[24], *at = digits + sizeof digits;
    uint64_t left = entry->count < 0 ? 0 - (uint64_t)entry->count : (uint64_t)entry->count;
    for (; left; left /= 10)
        *--at = (char)('0' + left % 10);
    if (entry->count < 0)
        *--at = '-';
    kp_buffer_put(out, at, (size_t)(digits + sizeof digits - at));
}

// Ranks decide, unless one token starts the other: `f 12` against `f (x) 3` depends on the count.
static int compare_lines(const void *left, const void *right) {
    const line *a = left, *b = right;
    uint32_t shared = kp_path_shared(a->path, b->path);
    if (shared == a->path->depth)
        return 0;
    uint32_t x = a->path->tokens[shared], y = b->path->tokens[shared];
    if (!starts_token(a->tokens, KP_MIN(x, y), KP_MAX(x, y)))
        return KP_COMPARE(x, y);
    kp_buffer texts[2] = {0};
    put_line(&texts[0], a, shared);
    put_line(&texts[1], b, shared);
    int order = kp_compare_bytes(kp_buffer_bytes(&texts[0]), kp_buffer_bytes(&texts[1]));
    kp_buffer_deinit(&texts[0]);
    kp_buffer_deinit(&texts[1]);
    return order;
}

static void collect_paths(kp_paths *paths, kp_frames *frames, const token_table *tokens,
                          size_t value) {
    for (size_t row = 0; row < kp_profile_row_count(frames->profile); row++) {
        if (!kp_profile_value(frames->profile, row, value))
            continue;
        kp_shown_stack stack = kp_frames_of_row(frames, row);
        uint32_t *path = kp_paths_add(paths, stack.depth, row);
        for (size_t i = 0; i < stack.depth; i++)
            path[i] = tokens->of_frame[stack.frames[i]][i + 1 == stack.depth];
    }
    kp_paths_sort(paths, tokens->texts.keys.count);
}

static line_list merge_paths(const kp_paths *paths, const token_table *tokens,
                             const kp_profile *profile, size_t value) {
    line_list lines = {0};
    bool counts_affect_order = false;
    for (size_t i = 0; i < paths->list.count;) {
        line entry = {&paths->list.items[i], tokens, 0};
        for (; i < paths->list.count && kp_path_equal(entry.path, &paths->list.items[i]); i++)
            entry.count = kp_saturating_add(
                entry.count, kp_profile_value(profile, paths->list.items[i].row, value));
        uint32_t leaf = entry.path->tokens[entry.path->depth - 1];
        counts_affect_order = counts_affect_order || starts_token(tokens, leaf, leaf + 1);
        if (entry.count)
            kp_vector_push(&lines, entry);
    }
    if (counts_affect_order)
        kp_vector_sort(&lines, compare_lines);
    return lines;
}

void kp_folded_write(const kp_profile *profile, const kp_view *view, kp_output *output) {
    kp_frames frames;
    kp_frames_init(&frames, profile, view);
    token_table tokens;
    token_table_init(&tokens, &frames);
    kp_paths paths = {0};
    collect_paths(&paths, &frames, &tokens, view->value);
    line_list lines = merge_paths(&paths, &tokens, profile, view->value);
    for (size_t i = 0; i < lines.count && kp_output_spill(output); i++) {
        put_line(&output->pending, &lines.items[i], 0);
        kp_buffer_put_u8(&output->pending, '\n');
    }
    kp_vector_deinit(&lines);
    kp_paths_deinit(&paths);
    token_table_deinit(&tokens);
    kp_frames_deinit(&frames);
}
