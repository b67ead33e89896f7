// The part of libcurl's stable ABI that kprof uses. The library is loaded only to push: linking it
// would cost every other run of the symbolizer its time and memory, and every build its headers.
#pragma once

#include "base/error.h"

#include <stddef.h>

// Each is libcurl's name with KP_ before it.
enum {
    KP_CURLOPT_WRITEDATA = 10001,
    KP_CURLOPT_URL = 10002,
    KP_CURLOPT_ERRORBUFFER = 10010,
    KP_CURLOPT_WRITEFUNCTION = 20011,
    KP_CURLOPT_POSTFIELDS = 10015,
    KP_CURLOPT_HTTPHEADER = 10023,
    KP_CURLOPT_POSTFIELDSIZE = 60,
    KP_CURLOPT_CAINFO = 10065,
    KP_CURLOPT_TIMEOUT_MS = 155,
    KP_CURLOPT_NOPROXY = 10177,
    KP_CURLINFO_RESPONSE_CODE = 0x200002,
    KP_CURLINFO_RETRY_AFTER = 0x600039,
    KP_CURL_ERROR_SIZE = 256,
};

enum {
    KP_CURLE_UNSUPPORTED_PROTOCOL = 1,
    KP_CURLE_URL_MALFORMAT = 3,
    KP_CURLE_WRITE_ERROR = 23,
    KP_CURLE_PEER_FAILED_VERIFICATION = 60,
    KP_CURLE_SSL_CACERT_BADFILE = 77,
};

struct curl_slist;

typedef struct {
    void *(*easy_init)(void);
    int (*easy_setopt)(void *transfer, int option, ...);
    int (*easy_perform)(void *transfer);
    int (*easy_getinfo)(void *transfer, int what, ...);
    const char *(*easy_strerror)(int code);
    void (*easy_cleanup)(void *transfer);
    struct curl_slist *(*slist_append)(struct curl_slist *list, const char *text);
    void (*slist_free_all)(struct curl_slist *list);
} kp_libcurl;

// The library stays loaded, since TLS libraries leave exit handlers behind.
bool kp_libcurl_load(kp_libcurl *curl, kp_error *error);
