// The layout is that of pcHeader, functab and _func in Go's runtime/symtab.go.
#include "symbolizer/object/go_table.h"

#include "base/text.h"
#include "symbolizer/object/layout.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum { ROW_SIZE = 8, NAME_FIELD = 4 };

typedef struct {
    uint64_t count, text;
    kp_bytes names, rows;
} go_table;

static bool has_go_symbols(const kp_symbols *symbols) {
    for (size_t i = 0; i < symbols->list.count; i++)
        if (kp_starts_with(symbols->list.items[i].name, "runtime.m"))
            return true;
    return false;
}

static bool read_header(const kp_object *object, kp_bytes bytes, go_table *table) {
    enum { COUNT, FILES, TEXT, NAMES, UNITS, FILE_NAMES, PC_TABLES, ROWS, FIELDS };
    kp_cursor cursor = kp_cursor_over(bytes, "Go's function table");
    uint32_t magic = kp_cursor_u32(&cursor);
    kp_cursor_u32(&cursor);
    uint64_t fields[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = kp_object_read_word(object, &cursor);
    *table = (go_table){fields[COUNT], fields[TEXT]};
    // A last row gives the end of the last function.
    return !cursor.failed && (magic == MAGIC_1_18 || magic == MAGIC_1_20) &&
           kp_bytes_slice(bytes, fields[NAMES], fields[UNITS] - fields[NAMES], &table->names) &&
           kp_bytes_slice(bytes, fields[ROWS], bytes.size - fields[ROWS], &table->rows) &&
           table->count < (table->rows.size + ROW_SIZE / 2) / ROW_SIZE;
}

// In some files the start of the code is left for the loader to fill in.
static bool lies_in_code(const kp_object *object, const go_table *table) {
    const kp_section_entry *text = kp_object_find_section(object, ".text");
    return text && table->text - text->address < text->size;
}

void kp_go_add_functions(kp_object *object, kp_symbols *symbols) {
    kp_section section;
    go_table table;
    if (!(kp_object_section(object, ".gopclntab", &section) ||
          kp_object_section(object, ".data.rel.ro.gopclntab", &section)) ||
        has_go_symbols(symbols) || !read_header(object, section.bytes, &table) ||
        !lies_in_code(object, &table))
        return;
    kp_bytes names = kp_strings_trim(table.names), field;
    for (uint64_t i = 0; i < table.count; i++) {
        const uint8_t *row = table.rows.data + i * ROW_SIZE;
        uint32_t start = kp_load_u32(row), end = kp_load_u32(row + ROW_SIZE);
        if (start < end && kp_bytes_slice(table.rows, (uint64_t)kp_load_u32(row + 4) + NAME_FIELD,
                                          sizeof(uint32_t), &field))
            kp_vector_push(&symbols->list,
                           (kp_symbol){.start = table.text + start,
                                       .end = table.text + end,
                                       .name = kp_string_at(names, kp_load_u32(field.data))});
    }
}
