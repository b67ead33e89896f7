#include "symbolizer/unwind/compact.h"

#include "base/cursor.h"

// From mach-o/compact_unwind_encoding.h.
enum {
    PAGE_REGULAR = 2,
    PAGE_COMPRESSED = 3,
    INDEX_ENTRY_SIZE = 12,
    REGULAR_ENTRY_SIZE = 8,
    COMPRESSED_OFFSET_MASK = 0xffffff,
    ARM64_FRAMELESS = 2,
    ARM64_DWARF = 3,
    ARM64_FRAME = 4,
    X86_64_RBP_FRAME = 1,
    X86_64_STACK_IMMEDIATE = 2,
    X86_64_STACK_INDIRECT = 3,
    X86_64_DWARF = 4,
};

// Where a table lies in the section.
typedef struct {
    uint64_t offset, count;
} table;

static uint32_t word_at(kp_cursor *cursor, uint64_t offset) {
    kp_cursor_seek(cursor, offset);
    return kp_cursor_u32(cursor);
}

// How many entries start with a word that, masked, is at or below key.
static uint64_t count_at_or_below(kp_cursor *cursor, table entries, size_t entry_size,
                                  uint32_t mask, uint64_t key) {
    uint64_t low = 0, high = entries.count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if ((word_at(cursor, entries.offset + middle * entry_size) & mask) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static table read_section_table(kp_cursor *cursor) {
    uint32_t offset = kp_cursor_u32(cursor);
    return (table){offset, kp_cursor_u32(cursor)};
}

static table read_page_table(kp_cursor *cursor, uint64_t page) {
    uint16_t offset = kp_cursor_u16(cursor);
    return (table){page + offset, kp_cursor_u16(cursor)};
}

static uint32_t search_page(kp_cursor *cursor, uint64_t page, uint64_t page_start, table common,
                            uint64_t offset) {
    uint32_t kind = word_at(cursor, page);
    table entries = read_page_table(cursor, page);
    if (kind == PAGE_REGULAR) {
        uint64_t count = count_at_or_below(cursor, entries, REGULAR_ENTRY_SIZE, UINT32_MAX, offset);
        return count ? word_at(cursor, entries.offset + count * REGULAR_ENTRY_SIZE - 4) : 0;
    }
    table local = read_page_table(cursor, page);
    uint64_t count =
        count_at_or_below(cursor, entries, 4, COMPRESSED_OFFSET_MASK, offset - page_start);
    if (kind != PAGE_COMPRESSED || !count)
        return 0;
    uint64_t choice = word_at(cursor, entries.offset + (count - 1) * 4) >> 24;
    if (choice < common.count)
        return word_at(cursor, common.offset + choice * 4);
    choice -= common.count;
    return choice < local.count ? word_at(cursor, local.offset + choice * 4) : 0;
}

static uint32_t find_encoding(kp_bytes section, uint64_t offset) {
    kp_cursor cursor = kp_cursor_over(section, "__unwind_info");
    uint32_t version = kp_cursor_u32(&cursor);
    table common = read_section_table(&cursor);
    read_section_table(&cursor); // Personalities.
    table index = read_section_table(&cursor);
    uint64_t count = count_at_or_below(&cursor, index, INDEX_ENTRY_SIZE, UINT32_MAX, offset);
    // The last index entry only marks the end.
    if (version != 1 || !count || count == index.count)
        return 0;
    uint32_t page_start = word_at(&cursor, index.offset + (count - 1) * INDEX_ENTRY_SIZE);
    uint32_t page = kp_cursor_u32(&cursor);
    uint32_t encoding = search_page(&cursor, page, page_start, common, offset);
    return cursor.failed ? 0 : encoding;
}

kp_compact_kind kp_compact_find(kp_bytes section, kp_arch arch, uint64_t offset) {
    static const kp_compact_kind arm64[16] = {[ARM64_FRAMELESS] = KP_COMPACT_LINKED,
                                              [ARM64_DWARF] = KP_COMPACT_DWARF,
                                              [ARM64_FRAME] = KP_COMPACT_FRAMED};
    static const kp_compact_kind x86_64[16] = {[X86_64_RBP_FRAME] = KP_COMPACT_FRAMED,
                                               [X86_64_STACK_IMMEDIATE] = KP_COMPACT_UNLINKED,
                                               [X86_64_STACK_INDIRECT] = KP_COMPACT_UNLINKED,
                                               [X86_64_DWARF] = KP_COMPACT_DWARF};
    uint32_t encoding = find_encoding(section, offset);
    uint32_t mode = encoding >> 24 & 0xf, stack_words = encoding >> 16 & 0xff;
    if (arch == KP_ARCH_ARM64)
        return arm64[mode];
    return mode == X86_64_STACK_IMMEDIATE && stack_words == 1 ? KP_COMPACT_LINKED : x86_64[mode];
}
