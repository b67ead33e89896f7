// The input is the function table alone, as a whole Go program is too large to be a seed.
#include "symbolizer/object/go_table.h"
#include "symbolizer/object/layout.h"
#include "tests/fuzz/object_exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kp_object *object = kp_new(kp_object);
    object->is_64_bit = size % 2;
    kp_object_add_section(object, (kp_section_entry){".text", 0, UINT32_MAX, .is_code = true});
    kp_object_add_section(object, (kp_section_entry){".gopclntab", 0, size, {data, size}});
    kp_symbols symbols = {0};
    kp_go_add_functions(object, &symbols);
    kp_symbols_finish(&symbols);
    for (size_t i = 0; i < symbols.list.count; i++)
        kp_touch(symbols.list.items[i].name);
    kp_symbols_deinit(&symbols);
    kp_object_destroy(object);
    return 0;
}
