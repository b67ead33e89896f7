// What resolvers ask of the library. Its other calls are in resolver.h.
#pragma once

#include "symbolizer/names/local_image.h"

// One lock covers the library, its files and all its resolvers.
void kp_library_lock(kp_library *library);
void kp_library_unlock(kp_library *library);

kp_log *kp_library_log(const kp_library *library);
kp_answer_store *kp_library_store(kp_library *library);
// The copy lasts as long as the library, and equal bytes give equal pointers.
kp_bytes kp_library_keep(kp_library *library, kp_bytes bytes);
// Equal requests share one image, which the library owns. The request is copied.
kp_local_image *kp_library_open(kp_library *library, const kp_local_request *request);
// Notes in the store how these frames are shown, where another machine might not manage to.
void kp_library_fix_shown_names(kp_library *library, const kp_place *place);
