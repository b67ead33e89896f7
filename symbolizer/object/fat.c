#include "symbolizer/object/fat.h"

// From XNU's EXTERNAL_HEADERS/mach-o/fat.h and osfmk/mach/machine.h.
#define FAT_MAGIC 0xcafebabeU
#define FAT_MAGIC_64 0xcafebabfU
enum { CPU_X86_64 = 0x1000007, CPU_ARM64 = 0x100000c };

static uint32_t read_big_u32(kp_cursor *cursor) {
    return __builtin_bswap32(kp_cursor_u32(cursor));
}

static uint64_t read_big_word(kp_cursor *cursor, bool is_wide) {
    return is_wide ? __builtin_bswap64(kp_cursor_u64(cursor)) : read_big_u32(cursor);
}

bool kp_fat_slices(kp_bytes file, kp_slice slices[KP_MAX_SLICES], size_t *count, kp_error *error) {
    kp_cursor cursor = kp_cursor_over(file, "the fat header");
    uint32_t magic = read_big_u32(&cursor);
    uint32_t stated = read_big_u32(&cursor);
    *count = 0;
    // A Java class has the same magic number, and a version above 44 in place of the count.
    if ((magic != FAT_MAGIC && magic != FAT_MAGIC_64) || stated > KP_MAX_SLICES)
        return true;
    bool is_wide = magic == FAT_MAGIC_64;
    for (size_t i = 0; i < stated; i++) {
        kp_slice *slice = &slices[i];
        slice->cpu_type = read_big_u32(&cursor);
        slice->cpu_subtype = read_big_u32(&cursor) & KP_CPU_SUBTYPE_MASK;
        slice->offset = read_big_word(&cursor, is_wide);
        uint64_t size = read_big_word(&cursor, is_wide);
        read_big_word(&cursor, is_wide);
        if (!kp_bytes_slice(file, slice->offset, size, &slice->bytes))
            kp_cursor_reject(&cursor);
    }
    *count = cursor.failed ? 0 : stated;
    return kp_cursor_check(&cursor, error);
}

kp_arch kp_arch_of_cpu_type(uint32_t cpu_type) {
    return cpu_type == CPU_X86_64  ? KP_ARCH_X86_64
           : cpu_type == CPU_ARM64 ? KP_ARCH_ARM64
                                   : KP_ARCH_UNKNOWN;
}
