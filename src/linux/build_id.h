// Build ids from ELF notes, for files that the kernel has not reported on, and for the kernel.
#pragma once

#include "formats/perf/abi.h"

#include <stddef.h>

// The size is 0 when there is none, or it is longer than the kernel would report.
typedef struct {
    uint8_t bytes[KP_PERF_BUILD_ID_SIZE];
    size_t size;
} kp_build_id;

// Of a 64-bit ELF file.
kp_build_id kp_build_id_of_file(int descriptor);
kp_build_id kp_build_id_of_kernel(void);
