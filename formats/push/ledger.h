// What one server has had of a store's windows. A ledger is a text file in the store that is only
// appended to, and now and then replaced by a shorter one; docs/push.md specifies it.
#pragma once

#include "base/buffer.h"
#include "base/intern.h"

#define KP_LEDGER_PREFIX "pushed-"
#define KP_LEDGER_SUFFIX ".txt"
#define KP_MAX_LEDGER_SIZE ((size_t)256 << 20)

// How much of one profile a server has accepted. All zeros is nothing. It holds for as long as the
// profile is loaded in the same way.
typedef struct {
    uint64_t rows, requests;
    uint64_t total_rows;
} kp_push_progress;

typedef enum {
    KP_FATE_WAITING,
    KP_FATE_SENT,
    KP_FATE_TOO_OLD,
    KP_FATE_REFUSED,
    KP_FATE_COUNT,
} kp_fate;

typedef struct {
    kp_fate fate;
    kp_push_progress progress; // While it waits.
} kp_ledger_entry;

// All zeros is empty.
typedef struct {
    char *url;                      // Or NULL.
    char *last_error;               // NULL once a window has been sent after it.
    uint64_t counts[KP_FATE_COUNT]; // Of settled windows, including those since deleted.
    size_t line_count;
    kp_interner names;
    KP_VECTOR(kp_ledger_entry) entries; // By the name's number.
} kp_ledger;

void kp_ledger_deinit(kp_ledger *ledger);
// Of the file in the store, for this server. The caller frees it.
char *kp_ledger_name(const char *url);

// Applies the whole lines, and returns their size. Lines that make no sense are passed over.
size_t kp_ledger_apply(kp_ledger *ledger, kp_bytes text);
// All zeros for a window that it does not mention.
kp_ledger_entry kp_ledger_find(const kp_ledger *ledger, const char *window);

// Each appends one line.
void kp_ledger_put_url(kp_buffer *out, const char *url);
void kp_ledger_put_entry(kp_buffer *out, const char *window, kp_ledger_entry entry);
void kp_ledger_put_error(kp_buffer *out, const char *message);
// Appends a ledger that says the same of these windows, and only counts the others.
void kp_ledger_put_summary(kp_buffer *out, const kp_ledger *ledger, const kp_strings *windows);
