#include "symbolizer/names/symbol_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kp_symbol_map map = {0};
    kp_symbol_map_add(&map, kp_bytes_of(data, size));
    for (size_t i = 0; i < map.symbols.count; i++) {
        uint64_t last = map.symbols.items[i].end - 1;
        const kp_mapped_symbol *found = kp_symbol_map_find(&map, last);
        if (!found || found < &map.symbols.items[i] || last < found->start || last >= found->end)
            abort();
    }
    kp_symbol_map_deinit(&map);
    return 0;
}
