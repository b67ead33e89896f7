#include "base/relay.h"

#include "tests/support/support.h"

enum { NUMBERS = 1500000 };

typedef struct {
    uint64_t produced, consumed, wanted;
} tally;

static void produce(void *context, kp_relay *relay) {
    tally *count = context;
    // One stretch is never offered, so that a buffer grows large.
    do
        kp_buffer_put_u64(kp_relay_buffer(relay), count->produced++);
    while (count->produced < NUMBERS &&
           ((count->produced > 900000 && count->produced < 1400000) || kp_relay_offer(relay)));
}

static bool consume(void *context, kp_bytes numbers) {
    tally *count = context;
    for (size_t at = 0; at < numbers.size; at += 8)
        if (kp_load_u64(numbers.data + at) != count->consumed++)
            cr_assert_fail("out of order");
    return count->consumed < count->wanted;
}

Test(relay, passes_everything_in_order_and_stops_when_asked) {
    for (int is_small = 0; is_small < 2; is_small++) {
        tally all = {.wanted = UINT64_MAX}, some = {.wanted = 1};
        kp_relay_run(&(kp_relay_job){produce, consume, &all, is_small});
        cr_assert_eq(all.consumed, NUMBERS);
        kp_relay_run(&(kp_relay_job){produce, consume, &some, is_small});
        cr_assert(some.consumed < 50000 && some.produced < 900000);
    }
}
