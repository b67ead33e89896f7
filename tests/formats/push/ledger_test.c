#include "formats/push/ledger.h"

#include "tests/support/support.h"

static const char whole[] = "url http://localhost\nearlier 5 6 7\npart a 0 0 0\nsent a\nsent a\n"
                            "old b\nnonsense\npart c 16 2 40\npart c x\nerror it broke\n";

static void check(const kp_ledger *ledger) {
    cr_assert_str_eq(ledger->url, "http://localhost");
    cr_assert_str_eq(ledger->last_error, "it broke");
    cr_assert_eq(ledger->counts[KP_FATE_SENT], 6);
    cr_assert_eq(ledger->counts[KP_FATE_TOO_OLD], 7);
    cr_assert_eq(ledger->counts[KP_FATE_REFUSED], 7);
    cr_assert_eq(kp_ledger_find(ledger, "b").fate, KP_FATE_TOO_OLD);
    kp_ledger_entry part = kp_ledger_find(ledger, "c");
    cr_assert_eq(part.fate, KP_FATE_WAITING);
    cr_assert(part.progress.rows == 16 && part.progress.requests == 2 &&
              part.progress.total_rows == 40);
}

Test(ledger, half_a_line_counts_for_nothing_and_a_summary_keeps_the_counts) {
    kp_ledger ledger = {0}, shorter = {0};
    kp_bytes text = kp_bytes_of_string(kp_test_format("%ssent c", whole));
    kp_test_seed("agent_files", text);
    cr_assert_eq(kp_ledger_apply(&ledger, text), strlen(whole));
    check(&ledger);

    kp_buffer summary = {0};
    kp_ledger_put_summary(&summary, &ledger, &(kp_strings){(const char *[]){"b", "c", "d"}, 3});
    kp_ledger_apply(&shorter, kp_buffer_bytes(&summary));
    check(&shorter);
    cr_assert_eq(shorter.line_count, 5);
    kp_buffer_deinit(&summary);
    kp_ledger_deinit(&ledger);
    kp_ledger_deinit(&shorter);
}
