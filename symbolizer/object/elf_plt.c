// Linkers lay the PLT out in many ways, so an entry is known by the GOT slot that it jumps through,
// and the slot by the relocation that fills it.
#include "base/map.h"
#include "symbolizer/object/arm64.h"
#include "symbolizer/object/elf.h"
#include "symbolizer/object/layout.h"

typedef struct {
    kp_object *object;
    kp_symbols *symbols;
    kp_map names;  // By slot address.
    kp_map starts; // The index, plus one, of the best symbol at each address. Made on demand.
    uint64_t got;  // What position-independent i386 code keeps in %ebx.
} plt_reader;

static const char *function_at(plt_reader *reader, uint64_t address) {
    const kp_symbol *list = reader->symbols->list.items;
    for (size_t i = reader->starts.count ? SIZE_MAX : 0; i < reader->symbols->list.count; i++) {
        kp_map_value *best = kp_map_insert(&reader->starts, list[i].start);
        if (!best->number || kp_symbol_is_better(&list[i], &list[best->number - 1]))
            best->number = i + 1;
    }
    const kp_map_value *best = kp_map_find(&reader->starts, address);
    return best ? list[best->number - 1].name : NULL;
}

static void read_relocations(plt_reader *reader, const char *name) {
    enum { X86_64_IRELATIVE = 37, ARM64_IRELATIVE = 1032 };
    const kp_object *object = reader->object;
    const kp_section_entry *section = kp_object_find_section(object, name);
    if (!section)
        return;
    uint32_t indirect = object->elf_machine == KP_ELF_ARM64 ? ARM64_IRELATIVE : X86_64_IRELATIVE;
    kp_cursor cursor = kp_cursor_over(section->bytes, name);
    while (kp_cursor_left(&cursor)) {
        uint64_t slot = kp_object_read_word(object, &cursor);
        uint64_t info = kp_object_read_word(object, &cursor);
        uint64_t addend = section->type == KP_ELF_RELA ? kp_object_read_word(object, &cursor) : 0;
        uint64_t index = info >> (object->is_64_bit ? 32 : 8);
        const char *target = NULL;
        kp_elf_symbol symbol;
        if (index && kp_elf_symbol_at(object, section->link, index, &symbol))
            target = symbol.name;
        else if (info == indirect)
            target = function_at(reader, addend);
        if (target)
            kp_map_insert(&reader->names, slot)->pointer = (void *)target;
    }
}

static void add_entry(plt_reader *reader, uint64_t start, uint64_t size, uint64_t slot) {
    const char *target = kp_map_pointer(&reader->names, slot);
    if (target)
        kp_symbols_add_stub(reader->symbols, start, size, target, "plt");
}

static void read_x86_entries(plt_reader *reader, const kp_section_entry *section) {
    enum { END_BRANCH = 0x1e0ff3, BOUND_PREFIX = 0xf2, JUMP = 0x25ff, JUMP_FROM_EBX = 0xa3ff };
    bool is_short = section->entry_size == 8 ||
                    (!section->entry_size && strcmp(section->name, ".plt.got") == 0);
    size_t size = is_short ? 8 : 16;
    for (size_t offset = 0; offset + size <= section->bytes.size; offset += size) {
        const uint8_t *entry = section->bytes.data + offset;
        size_t at = (kp_load_u32(entry) & 0xffffff) == END_BRANCH ? 4 : 0;
        at += entry[at] == BOUND_PREFIX;
        if (at + 6 > size)
            continue;
        uint16_t opcode = kp_load_u16(entry + at);
        uint32_t operand = kp_load_u32(entry + at + 2);
        uint64_t start = section->address + offset;
        if (opcode == JUMP && reader->object->elf_machine == KP_ELF_X86_64)
            add_entry(reader, start, size, start + at + 6 + (uint64_t)(int32_t)operand);
        else if (opcode == JUMP)
            add_entry(reader, start, size, operand);
        else if (opcode == JUMP_FROM_EBX)
            add_entry(reader, start, size, (uint32_t)(reader->got + operand));
    }
}

// An entry is [bti c;] adrp x16, page; ldr x17, [x16, offset]; add x16; [autia1716;] br x17.
static void read_arm64_entries(plt_reader *reader, const kp_section_entry *section) {
    const uint32_t adrp = 0x90000010, load = 0xf9400211, branch = 0xd61f0220;
    for (size_t at = 0; at + 16 <= section->bytes.size; at += 4) {
        const uint8_t *code = section->bytes.data + at;
        uint32_t first = kp_load_u32(code), second = kp_load_u32(code + 4);
        if ((first & 0x9f00001f) != adrp || (second & 0xffc003ff) != load)
            continue;
        uint32_t pages = (first >> 5 & 0x7ffff) << 2 | (first >> 29 & 3);
        uint64_t address = section->address + at;
        uint64_t page = (address & ~(uint64_t)0xfff) + (uint64_t)(int32_t)(pages << 11) * 2;
        uint64_t before = at && kp_load_u32(code - 4) == KP_ARM64_BTI_C ? 4 : 0;
        uint64_t size = kp_load_u32(code + 12) == branch ? 16 : 20;
        add_entry(reader, address - before, size + before, page + (second >> 10 & 0xfff) * 8);
    }
}

void kp_elf_add_plt_entries(kp_object *object, kp_symbols *symbols) {
    static const char *const tables[] = {".rela.plt", ".rela.dyn", ".rel.plt", ".rel.dyn"};
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    if (object->summary.is_debug_only)
        return;
    const kp_section_entry *got = kp_object_find_section(object, ".got.plt");
    if (!got)
        got = kp_object_find_section(object, ".got");
    plt_reader reader = {.object = object, .symbols = symbols, .got = got ? got->address : 0};
    for (size_t i = 0; i < KP_COUNT(tables); i++)
        read_relocations(&reader, tables[i]);
    for (size_t i = 0; i < KP_COUNT(sections); i++) {
        const kp_section_entry *section = kp_object_find_section(object, sections[i]);
        if (!section)
            continue;
        if (object->elf_machine == KP_ELF_ARM64)
            read_arm64_entries(&reader, section);
        else if (object->elf_machine == KP_ELF_X86_64 || object->elf_machine == KP_ELF_I386)
            read_x86_entries(&reader, section);
    }
    kp_map_deinit(&reader.names);
    kp_map_deinit(&reader.starts);
}
