// The demanglers written here: Rust's, and the shortening of C++ and Swift names.
#include "base/memory.h"
#include "symbolizer/demangle/cxx.h"
#include "symbolizer/demangle/rust.h"
#include "symbolizer/demangle/swift.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *name = kp_copy(data, size);
    kp_buffer out = {0};
    kp_rust_has_legacy_hash(name);
    kp_rust_legacy_demangle(name, size % 2, &out);
    kp_rust_v0_demangle(name, size % 2, &out);
    kp_cxx_is_harmless(name);
    kp_cxx_shorten(name, &out);
    kp_swift_shorten(name, &out);
    kp_buffer_deinit(&out);
    free(name);
    return 0;
}
