#include "tests/fuzz/profile_views.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kp_bytes text = kp_bytes_of(data, size);
    kp_profile profile = {0};
    kp_error error;
    if (kp_folded_read(text, "input", &profile, NULL, &error) && kp_folded_recognize(text))
        show_every_way(&profile, size);
    kp_profile_deinit(&profile);
    return 0;
}
