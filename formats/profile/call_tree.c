#include "formats/profile/call_tree.h"

#include "formats/profile/paths.h"

#include <math.h>

// A call, and the run of sorted paths that pass through it.
typedef struct {
    kp_call call;
    size_t first, end;
} branch;

typedef struct {
    kp_frames *frames;
    size_t value;
    double smallest;
    kp_paths paths;
    KP_VECTOR(branch) pending; // A stack, since real recursion could be 65,535 deep.
} builder;

// Tokens follow the names' order, so that equal totals always come out alike.
static void collect_paths(builder *b, kp_call_tree *tree) {
    const kp_profile *profile = b->frames->profile;
    uint32_t *ranks = kp_rank_texts(b->frames->names.keys.items, kp_frame_name_count(b->frames));
    for (size_t row = 0; row < kp_profile_row_count(profile); row++) {
        int64_t value = kp_profile_value(profile, row, b->value);
        if (!value)
            continue;
        if (!kp_row_is_baseline(profile, row))
            tree->total = kp_saturating_add(tree->total, value);
        kp_shown_stack stack = kp_frames_of_row(b->frames, row);
        uint32_t *path = kp_paths_add(&b->paths, stack.depth, row);
        for (size_t i = 0; i < stack.depth; i++)
            path[i] = ranks[kp_frame_at(b->frames, stack.frames[i])->name];
    }
    kp_paths_sort(&b->paths, kp_frame_name_count(b->frames));
    free(ranks);
}

static branch take_branch(const builder *b, size_t first, size_t limit, uint32_t depth) {
    const kp_path *paths = b->paths.list.items;
    branch next = {{.depth = depth}, first, first};
    for (; next.end < limit && paths[next.end].tokens[depth] == paths[first].tokens[depth];
         next.end++) {
        const kp_path *path = &paths[next.end];
        int64_t value = kp_profile_value(b->frames->profile, path->row, b->value);
        if (kp_row_is_baseline(b->frames->profile, path->row)) {
            next.call.before = kp_saturating_add(next.call.before, -KP_MAX(value, -INT64_MAX));
            continue;
        }
        next.call.total = kp_saturating_add(next.call.total, value);
        if (path->depth == depth + 1)
            next.call.self = kp_saturating_add(next.call.self, value);
    }
    return next;
}

static int smallest_first(const void *left, const void *right) {
    const branch *a = left, *b = right;
    return a->call.total != b->call.total ? KP_COMPARE(a->call.total, b->call.total)
                                          : KP_COMPARE(b->first, a->first);
}

static void push_callees(builder *b, const branch *caller, uint32_t depth) {
    size_t base = b->pending.count, at = caller->first;
    while (at < caller->end && b->paths.list.items[at].depth == depth)
        at++;
    while (at < caller->end) {
        branch next = take_branch(b, at, caller->end, depth);
        at = next.end;
        if (next.call.total && fabs((double)next.call.total) >= b->smallest)
            kp_vector_push(&b->pending, next);
    }
    if (b->pending.count > base)
        qsort(b->pending.items + base, b->pending.count - base, sizeof(branch), smallest_first);
    int64_t offset = caller->call.offset;
    for (size_t i = b->pending.count; i-- > base;) {
        b->pending.items[i].call.offset = offset;
        offset = kp_saturating_add(offset, b->pending.items[i].call.total);
    }
}

kp_call_tree kp_call_tree_build(kp_frames *frames, size_t value, double smallest_share) {
    kp_call_tree tree = {0};
    builder b = {frames, value};
    collect_paths(&b, &tree);
    b.smallest = fabs((double)tree.total) * smallest_share;
    push_callees(&b, &(branch){.end = b.paths.list.count}, 0);
    size_t shown_row = SIZE_MAX;
    kp_shown_stack stack = {0};
    while (b.pending.count) {
        branch next = b.pending.items[--b.pending.count];
        if (!stack.frames || shown_row != b.paths.list.items[next.first].row) {
            shown_row = b.paths.list.items[next.first].row;
            stack = kp_frames_of_row(frames, shown_row);
        }
        next.call.frame = stack.frames[next.call.depth];
        kp_vector_push(&tree.calls, next.call);
        push_callees(&b, &next, next.call.depth + 1);
    }
    kp_vector_deinit(&b.pending);
    kp_paths_deinit(&b.paths);
    return tree;
}
