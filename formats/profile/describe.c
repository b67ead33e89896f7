#include "formats/profile/describe.h"

#include <math.h>
#include <stdio.h>

kp_shown kp_show_value(const kp_value_type *type, double value) {
    uint64_t size = fabs(value) < 0x1p64 ? (uint64_t)round(fabs(value)) : UINT64_MAX;
    kp_shown plain = size && strcmp(type->unit, KP_UNIT_NANOSECONDS) == 0 ? kp_show_duration(size)
                     : size && strcmp(type->unit, "bytes") == 0           ? kp_show_size(size)
                                                                          : kp_show_count(size);
    kp_shown shown;
    snprintf(shown.text, sizeof shown.text, "%s%.30s", size && value < 0 ? "-" : "", plain.text);
    return shown;
}

void kp_put_caveats(kp_buffer *out, const kp_profile *profile) {
    if (profile->loss.events) {
        kp_buffer_print(out, "Samples were lost: ");
        kp_loss_describe(&profile->loss, out);
        kp_buffer_print(out, ".\n");
    }
    if (profile->damaged)
        kp_buffer_print(out, "An input is cut off or damaged; this is what could be read.\n");
    kp_shown covered = kp_show_duration(profile->covered_ns);
    kp_shown duration = kp_show_duration(profile->duration_ns);
    if (profile->covered_ns < profile->duration_ns && strcmp(covered.text, duration.text) != 0)
        kp_buffer_printf(out, "Only %s of these %s were recorded.\n", covered.text, duration.text);
}
