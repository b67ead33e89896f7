#include "symbolizer/push/libcurl.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <string.h>

#define FUNCTION(name)                                                                             \
    { "curl_" #name, offsetof(kp_libcurl, name) }

bool kp_libcurl_load(kp_libcurl *curl, kp_error *error) {
#ifdef __APPLE__
    // A bare name would be sought in the current folder too.
    static const char *const files[] = {"/usr/lib/libcurl.4.dylib"};
#else
    static const char *const files[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};
#endif
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {
        FUNCTION(easy_init),    FUNCTION(easy_setopt),    FUNCTION(easy_perform),
        FUNCTION(easy_getinfo), FUNCTION(easy_strerror),  FUNCTION(easy_cleanup),
        FUNCTION(slist_append), FUNCTION(slist_free_all),
    };
    void *library = NULL;
    for (size_t i = 0; !library && i < KP_COUNT(files); i++)
        library = dlopen(files[i], RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return kp_fail(error, KP_UNSUPPORTED, "pushing needs %s, which is not here; install curl",
                       files[0]);
    for (size_t i = 0; i < KP_COUNT(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return kp_fail(error, KP_UNSUPPORTED, "libcurl lacks %s", functions[i].name);
        memcpy((char *)curl + functions[i].offset, &address, sizeof address);
    }
    return true;
}
