#include "symbolizer/analysis/tally.h"

#include "base/text.h"

#include <inttypes.h>

enum { CANDIDATES_NAMED = 4 };

typedef struct {
    kp_tally *tally;
    kp_frames frames;
    kp_split split;
    uint32_t function;  // A name number.
    kp_interner names;  // Numbered like the entries.
    uint32_t *of_frame; // Entries, counted from 1.
    kp_buffer name;
} counter;

const char *kp_grouping_heading(kp_grouping grouping) {
    static const char *const headings[] = {"Function", "Image",  "Process", "Thread",
                                           "Command",  "Caller", "Line"};
    return headings[grouping];
}

const char *kp_grouping_key(kp_grouping grouping) {
    static const char *const keys[] = {"functions", "images",  "processes", "threads",
                                       "commands",  "callers", "lines"};
    return keys[grouping];
}

static kp_tally_entry new_entry(kp_tally *tally, const char *name) {
    size_t size = 2 * tally->profile->types.count * sizeof(kp_sums);
    return (kp_tally_entry){.name = kp_arena_copy_string(&tally->storage, name),
                            .sums = kp_arena_alloc(&tally->storage, size)};
}

// Takes the name out of the counter's buffer.
static kp_tally_entry *named_entry(counter *c) {
    uint32_t number = kp_intern(&c->names, kp_buffer_text(&c->name), c->name.size);
    if (number == c->tally->entries.count)
        kp_vector_push(&c->tally->entries, new_entry(c->tally, kp_buffer_text(&c->name)));
    c->name.size = 0;
    return &c->tally->entries.items[number];
}

// Two builds keep the same file in different folders.
static const char *agree(const char *known, const char *seen) {
    return !known ? seen : strcmp(kp_base_name(known), kp_base_name(seen)) == 0 ? known : "";
}

static kp_tally_entry *entry_of_frame(counter *c, uint32_t number) {
    if (c->of_frame[number])
        return &c->tally->entries.items[c->of_frame[number] - 1];
    const kp_frame *frame = kp_frame_at(&c->frames, number);
    const char *image =
        frame->image == KP_NO_IMAGE ? "" : kp_profile_image(c->tally->profile, frame->image)->path;
    kp_grouping grouping = c->tally->grouping;
    if (grouping == KP_BY_LINE)
        kp_buffer_printf(&c->name, "%s:%u", *frame->file ? kp_base_name(frame->file) : "?",
                         frame->line);
    else if (grouping != KP_BY_IMAGE || frame->kind == KP_FRAME_WAITING)
        kp_buffer_print(&c->name, kp_frame_name(&c->frames, frame->name));
    else
        kp_buffer_print(&c->name, *image                           ? kp_base_name(image)
                                  : frame->kind == KP_FRAME_KERNEL ? "[kernel]"
                                  : frame->kind == KP_FRAME_JIT    ? "[jit]"
                                                                   : "[unknown]");
    kp_tally_entry *entry = named_entry(c);
    entry->image = agree(entry->image, image);
    if (*frame->file && grouping != KP_BY_IMAGE)
        entry->file = agree(entry->file, frame->file);
    entry->line = grouping == KP_BY_LINE ? frame->line : 0;
    c->of_frame[number] = (uint32_t)(entry - c->tally->entries.items) + 1;
    return entry;
}

static kp_tally_entry *entry_of_context(counter *c, const kp_context *context,
                                        kp_shown_stack stack) {
    kp_grouping grouping = c->tally->grouping;
    if (grouping == KP_BY_COMMAND && *context->command) {
        kp_buffer_print(&c->name, context->command);
        return named_entry(c);
    }
    // By convention a folded stack starts with its process.
    const kp_frame *root = kp_frame_at(&c->frames, stack.frames[stack.roots]);
    kp_buffer_print(&c->name,
                    *context->process ? context->process : kp_frame_name(&c->frames, root->name));
    if (context->pid >= 0 && (grouping == KP_BY_COMMAND || c->split == KP_SPLIT_PID))
        kp_buffer_printf(&c->name, " (%d)", context->pid);
    if (grouping == KP_BY_THREAD && (*context->thread || context->tid)) {
        kp_buffer_print(&c->name, ": ");
        kp_put_thread_name(&c->name, context);
        if (c->split == KP_SPLIT_THREAD && *context->thread && context->tid)
            kp_buffer_printf(&c->name, " (%" PRIu64 ")", context->tid);
    }
    return named_entry(c);
}

// A stack's frames come leaf first, so the first sight of an entry is the one that can be self.
static void add(const kp_tally *tally, kp_tally_entry *entry, size_t row, bool is_self) {
    if (entry->last_row == row + 1)
        return;
    entry->last_row = row + 1;
    const kp_profile *profile = tally->profile;
    uint32_t flags = kp_profile_context(profile, kp_profile_row(profile, row)->context)->flags;
    kp_side side = flags & KP_CONTEXT_BASELINE ? KP_BEFORE : KP_AFTER;
    for (size_t type = 0; type < profile->types.count; type++) {
        int64_t value = kp_profile_value(profile, row, type);
        value = side == KP_BEFORE ? -KP_MAX(value, -INT64_MAX) : value;
        kp_sums *sums = kp_tally_sums(tally, entry, side, type);
        sums->total = kp_saturating_add(sums->total, value);
        sums->self = kp_saturating_add(sums->self, is_self ? value : 0);
        sums->waiting = kp_saturating_add(sums->waiting, flags & KP_CONTEXT_WAITING ? value : 0);
    }
}

static void count_row(counter *c, size_t row) {
    kp_tally *tally = c->tally;
    kp_shown_stack stack = kp_frames_of_row(&c->frames, row);
    add(tally, &tally->whole, row, true);
    if (!kp_tally_has_self(tally)) {
        uint32_t context = kp_profile_row(tally->profile, row)->context;
        add(tally, entry_of_context(c, kp_profile_context(tally->profile, context), stack), row,
            true);
        return;
    }
    for (size_t i = stack.depth; i-- > stack.roots;) {
        if (tally->function && kp_frame_at(&c->frames, stack.frames[i])->name != c->function)
            continue;
        bool is_caller = tally->grouping == KP_BY_CALLER, has_none = is_caller && i == stack.roots;
        if (has_none)
            kp_buffer_print(&c->name, "[no caller]");
        add(tally, has_none ? named_entry(c) : entry_of_frame(c, stack.frames[i - is_caller]), row,
            i + 1 == stack.depth);
    }
}

static bool *names_in_use(kp_frames *frames) {
    bool *used = kp_alloc(kp_frame_name_count(frames), sizeof *used);
    for (size_t row = 0; row < kp_profile_row_count(frames->profile); row++) {
        kp_shown_stack stack = kp_frames_of_row(frames, row);
        for (size_t i = stack.roots; i < stack.depth; i++)
            used[kp_frame_at(frames, stack.frames[i])->name] = true;
    }
    return used;
}

static bool find_function(counter *c, const char *wanted, kp_error *error) {
    bool *used = names_in_use(&c->frames);
    size_t found = 0;
    bool is_exact = false;
    for (uint32_t name = 0; name < kp_frame_name_count(&c->frames) && !is_exact; name++) {
        const char *text = kp_frame_name(&c->frames, name);
        if (!used[name] || !strstr(text, wanted))
            continue;
        is_exact = strcmp(text, wanted) == 0;
        c->function = name;
        if (found++ < CANDIDATES_NAMED)
            kp_buffer_printf(&c->name, "%s%.200s", found > 1 ? ", " : "", text);
    }
    free(used);
    if (!found)
        return kp_fail(error, KP_ABSENT,
                       "no sampled function has '%s' in its name; 'kprof report' lists them",
                       wanted);
    if (found > 1 && !is_exact)
        return kp_fail(error, KP_ABSENT, "%zu functions have '%s' in their names (%s%s); name one",
                       found, wanted, kp_buffer_text(&c->name),
                       found > CANDIDATES_NAMED ? ", ..." : "");
    c->name.size = 0;
    c->tally->function =
        kp_arena_copy_string(&c->tally->storage, kp_frame_name(&c->frames, c->function));
    return true;
}

bool kp_tally_init(kp_tally *tally, const kp_profile *profile, const kp_view *view,
                   kp_grouping grouping, const char *function, kp_error *error) {
    *tally = (kp_tally){.profile = profile, .grouping = grouping};
    tally->whole = new_entry(tally, "");
    counter c = {.tally = tally, .split = view->split};
    kp_frames_init(&c.frames, profile, view);
    c.of_frame = kp_alloc(kp_frame_count(&c.frames), sizeof *c.of_frame);
    bool ok = grouping < KP_BY_CALLER || find_function(&c, function, error);
    for (size_t row = 0; ok && row < kp_profile_row_count(profile); row++)
        count_row(&c, row);
    size_t kept = 0;
    for (size_t i = 0; i < tally->entries.count; i++) {
        kp_tally_entry entry = tally->entries.items[i];
        entry.image = entry.image ? entry.image : "";
        entry.file = entry.file ? entry.file : "";
        if (kp_tally_sums(tally, &entry, KP_AFTER, view->value)->total ||
            kp_tally_sums(tally, &entry, KP_BEFORE, view->value)->total)
            tally->entries.items[kept++] = entry;
    }
    tally->entries.count = kept;
    free(c.of_frame);
    kp_buffer_deinit(&c.name);
    kp_interner_deinit(&c.names);
    kp_frames_deinit(&c.frames);
    return ok;
}

void kp_tally_deinit(kp_tally *tally) {
    kp_vector_deinit(&tally->entries);
    kp_arena_deinit(&tally->storage);
}

static int compare_entries(const void *left, const void *right) {
    const kp_tally_entry *a = left, *b = right;
    for (size_t i = 0; i < KP_COUNT(a->ranks); i++)
        if (a->ranks[i] != b->ranks[i])
            return KP_COMPARE(b->ranks[i], a->ranks[i]);
    return strcmp(a->name, b->name);
}

void kp_tally_sort(kp_tally *tally) {
    kp_vector_sort(&tally->entries, compare_entries);
}
