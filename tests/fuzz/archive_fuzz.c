#include "base/map.h"
#include "symbolizer/object/archive.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kp_archive archive;
    kp_archive_member member;
    size_t total = 0;
    bool is_archive = kp_archive_init(&archive, kp_bytes_of(data, size));
    while (is_archive && kp_archive_next(&archive, &member)) {
        kp_hash_bytes(member.name);
        kp_hash_bytes(member.bytes);
        total += member.bytes.size;
    }
    if (total > size)
        abort();
    return 0;
}
