#include "symbolizer/push/http.h"

#include "base/memory.h"
#include "base/units.h"
#include "symbolizer/push/libcurl.h"

enum { MAX_REPLY_SIZE = 64 * 1024 };

struct kp_http {
    kp_libcurl curl;
    void *transfer;
    struct curl_slist *headers;
    kp_buffer reply;
    char problem[KP_CURL_ERROR_SIZE];
};

// Taking less than was offered ends the transfer.
static size_t take_reply(char *bytes, size_t one, size_t size, void *context) {
    kp_http *http = context;
    size_t taken = KP_MIN(one * size, MAX_REPLY_SIZE - http->reply.size);
    kp_buffer_put(&http->reply, bytes, taken);
    return taken;
}

static bool add_headers(kp_http *http, kp_bytes lines) {
    const char *text = (const char *)lines.data;
    for (size_t at = 0; at < lines.size; at += strlen(text + at) + 1) {
        struct curl_slist *longer = http->curl.slist_append(http->headers, text + at);
        if (!longer)
            return false;
        http->headers = longer;
    }
    return true;
}

static bool configure(kp_http *http, const kp_http_setup *setup) {
    int (*set)(void *, int, ...) = http->curl.easy_setopt;
    void *transfer = http->transfer;
    uint64_t timeout_ms = KP_MIN(setup->timeout_ns / KP_MILLISECOND + 1, (uint64_t)INT32_MAX);
    return add_headers(http, setup->headers) && !set(transfer, KP_CURLOPT_URL, setup->url) &&
           !set(transfer, KP_CURLOPT_HTTPHEADER, http->headers) &&
           !set(transfer, KP_CURLOPT_ERRORBUFFER, http->problem) &&
           !set(transfer, KP_CURLOPT_WRITEFUNCTION, take_reply) &&
           !set(transfer, KP_CURLOPT_WRITEDATA, http) &&
           !set(transfer, KP_CURLOPT_TIMEOUT_MS, (long)timeout_ms) &&
           !(setup->without_proxy && set(transfer, KP_CURLOPT_NOPROXY, "*")) &&
           !(setup->ca_path && set(transfer, KP_CURLOPT_CAINFO, setup->ca_path));
}

kp_http *kp_http_create(const kp_http_setup *setup, kp_error *error) {
    kp_http *http = kp_new(kp_http);
    if (kp_libcurl_load(&http->curl, error)) {
        if ((http->transfer = http->curl.easy_init()) && configure(http, setup))
            return http;
        kp_error_set(error, KP_UNSUPPORTED, "libcurl cannot be set up to push");
    }
    kp_http_destroy(http);
    return NULL;
}

void kp_http_destroy(kp_http *http) {
    if (!http)
        return;
    if (http->transfer)
        http->curl.easy_cleanup(http->transfer);
    if (http->headers)
        http->curl.slist_free_all(http->headers);
    kp_buffer_deinit(&http->reply);
    free(http);
}

static bool explain(const kp_http *http, int code, kp_error *error) {
    bool is_lasting = code == KP_CURLE_UNSUPPORTED_PROTOCOL || code == KP_CURLE_URL_MALFORMAT ||
                      code == KP_CURLE_PEER_FAILED_VERIFICATION ||
                      code == KP_CURLE_SSL_CACERT_BADFILE;
    kp_error_set(error, is_lasting ? KP_REFUSED : KP_BUSY, "%s",
                 http->problem[0] ? http->problem : http->curl.easy_strerror(code));
    if (code == KP_CURLE_PEER_FAILED_VERIFICATION)
        kp_error_remedy(error, "if the server has its own authority, name that with --ca-file");
    return false;
}

bool kp_http_post(kp_http *http, kp_bytes body, kp_http_reply *reply, kp_error *error) {
    const kp_libcurl *curl = &http->curl;
    http->reply.size = 0;
    http->problem[0] = 0;
    curl->easy_setopt(http->transfer, KP_CURLOPT_POSTFIELDSIZE, (long)body.size);
    curl->easy_setopt(http->transfer, KP_CURLOPT_POSTFIELDS, body.data);
    int code = curl->easy_perform(http->transfer);
    if (code && code != KP_CURLE_WRITE_ERROR)
        return explain(http, code, error);

    int64_t seconds = 0;
    *reply = (kp_http_reply){.body = kp_buffer_text(&http->reply)};
    curl->easy_getinfo(http->transfer, KP_CURLINFO_RESPONSE_CODE, &reply->status);
    curl->easy_getinfo(http->transfer, KP_CURLINFO_RETRY_AFTER, &seconds);
    reply->retry_after_ns = seconds > 0 ? kp_scale((uint64_t)seconds, KP_SECOND, 1) : 0;
    return true;
}
