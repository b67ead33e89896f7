#include "tests/symbolizer/module/lookup.h"

const char kp_sample_source[] =
    "volatile int sink; int external(int);\n"
    "static inline __attribute__((always_inline)) void innermost(void) { sink *= 3; }\n"
    "static inline __attribute__((always_inline)) void inner(void) { innermost(); sink++; }\n"
    "static void hidden(void);\n"
    "__attribute__((noinline)) void outer(void) { sink = 1; inner(); hidden(); sink--; }\n"
    "__attribute__((noinline)) static void hidden(void) { sink = 5; }\n"
    "__attribute__((noinline)) void last(void) { sink = 7; }\n"
    "int main(void) { outer(); last(); return external(1) + 1; }\n";

static kp_modules *current;
static const char *folder;

void kp_lookup_finish(void) {
    kp_modules_destroy(current);
    current = NULL;
}

kp_modules *kp_lookup_start(const char *symbols) {
    kp_lookup_finish();
    setenv("HOME", kp_test_path("home"), 1);
    folder = symbols ? kp_test_path(symbols) : NULL;
    current = kp_modules_create((kp_strings){&folder, symbols ? 1 : 0}, kp_test_log());
    kp_modules_set_system_root(current, kp_test_path("root"));
    return current;
}

kp_module *kp_lookup_open(const kp_image *image, const char *symbols) {
    return kp_modules_open(kp_lookup_start(symbols), image, KP_ARCH_UNKNOWN, NULL, (kp_bytes){0});
}

const char *kp_lookup(kp_module *module, uint64_t position) {
    kp_spot spot;
    if (!kp_module_locate(module, position, &spot))
        return "outside";
    const kp_source_frame *frames;
    size_t count = kp_binary_frames(spot.binary, spot.address, &frames);
    const char *text = "";
    for (size_t i = 0; i < count; i++) {
        text = kp_test_format("%s%s%s", text, i ? " " : "",
                              *frames[i].linkage_name ? frames[i].linkage_name : frames[i].name);
        if (frames[i].line)
            text = kp_test_format("%s@%u", text, frames[i].line);
    }
    return text;
}

uint64_t kp_lookup_position(const char *path, const char *symbol) {
    return kp_test_symbol_address(path, symbol) - kp_test_base_address(path);
}
