#include "symbolizer/commands/title.h"

#include "base/text.h"

char *kp_title_of(kp_strings inputs) {
    const char *first = inputs.count ? kp_base_name(inputs.items[0]) : "";
    if (!*first || strcmp(first, "-") == 0)
        first = "profile";
    return inputs.count > 1 ? kp_format("%s and %zu more", first, inputs.count - 1)
                            : kp_format("%s", first);
}
