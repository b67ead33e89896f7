#include "base/arena.h"

#include "base/memory.h"

enum { FIRST_BLOCK_SIZE = 1024, LARGEST_BLOCK_SIZE = 256 * 1024 };

struct kp_arena_block {
    struct kp_arena_block *older;
    size_t size;
};

void kp_arena_deinit(kp_arena *arena) {
    while (arena->blocks) {
        struct kp_arena_block *block = arena->blocks;
        arena->blocks = block->older;
        free(block);
    }
    *arena = (kp_arena){0};
}

void *kp_arena_alloc(kp_arena *arena, size_t size) {
    size = (KP_MIN(size, SIZE_MAX / 2) + 7) & ~(size_t)7;
    if (!arena->next || size > arena->left) {
        size_t usual =
            arena->blocks ? KP_MIN(arena->blocks->size * 2, LARGEST_BLOCK_SIZE) : FIRST_BLOCK_SIZE;
        size_t room = KP_MAX(size, usual);
        struct kp_arena_block *block = kp_alloc(1, sizeof *block + room);
        *block = (struct kp_arena_block){arena->blocks, room};
        *arena = (kp_arena){block, (uint8_t *)(block + 1), room};
    }
    void *result = arena->next;
    arena->next += size;
    arena->left -= size;
    return result;
}

void *kp_arena_copy(kp_arena *arena, const void *bytes, size_t size) {
    void *copy = kp_arena_alloc(arena, size + 1);
    if (size)
        memcpy(copy, bytes, size);
    return copy;
}

char *kp_arena_copy_string(kp_arena *arena, const char *text) {
    return text ? kp_arena_copy(arena, text, strlen(text)) : NULL;
}
