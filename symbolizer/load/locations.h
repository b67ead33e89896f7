// A placed frame as a location of the profile, with its names or a stand-in.
#pragma once

#include "formats/recording/packed.h"
#include "symbolizer/load/load.h"
#include "symbolizer/names/resolver.h"

uint32_t kp_add_frame_location(kp_profile *profile, kp_library *library, kp_resolver *resolver,
                               const kp_load_settings *settings, const kp_placed_frame *frame);
