#include "symbolizer/analysis/change.h"

#include "formats/profile/describe.h"

#include <math.h>
#include <stdio.h>

static bool is_noise(kp_change change) {
    return fabs(change.after - change.before) <= change.noise;
}

bool kp_change_exceeds(kp_change change, double share) {
    return change.after - change.before > change.before * share && !is_noise(change);
}

static const char *sign_of(kp_change change) {
    return change.after - change.before >= 0.5 ? "+" : "";
}

static kp_shown show_relative(kp_change change) {
    if (change.before == 0)
        return change.after == 0 ? (kp_shown){"-"} : (kp_shown){"new"};
    kp_shown shown;
    snprintf(shown.text, sizeof shown.text, "%+.1f%%", 100 * (change.after / change.before - 1));
    return shown;
}

void kp_change_columns(kp_text_table *table) {
    kp_text_table_column(table, KP_COLUMN_EXTRA, "Before");
    kp_text_table_column(table, KP_COLUMN_EXTRA, "After");
    kp_text_table_column(table, KP_COLUMN_NUMBER, "Change");
    kp_text_table_column(table, KP_COLUMN_NUMBER, "%");
    kp_text_table_column(table, KP_COLUMN_NUMBER, "");
}

void kp_change_cells(kp_text_table *table, const kp_value_type *type, kp_change change) {
    kp_text_table_cell(table, "%s", kp_show_value(type, change.before).text);
    kp_text_table_cell(table, "%s", kp_show_value(type, change.after).text);
    kp_text_table_cell(table, "%s%s", sign_of(change),
                       kp_show_value(type, change.after - change.before).text);
    kp_text_table_cell(table, "%s", show_relative(change).text);
    bool is_marked = change.after != change.before && is_noise(change);
    kp_text_table_cell(table, "%s", is_marked ? "noise" : "");
}

void kp_change_describe(kp_buffer *out, const kp_value_type *type, kp_change change) {
    kp_buffer_printf(out, "%s%s (%s)", sign_of(change),
                     kp_show_value(type, change.after - change.before).text,
                     show_relative(change).text);
    if (!isnan(change.noise))
        kp_buffer_printf(out, ", %s noise of %s", is_noise(change) ? "within" : "beyond",
                         kp_show_value(type, change.noise).text);
}

// Whole numbers are written in full, whatever their size.
static void put_amount(kp_json *json, const char *key, double amount) {
    if (fabs(amount) < 0x1p63 && amount == trunc(amount))
        kp_json_i64(json, key, (int64_t)amount);
    else
        kp_json_double(json, key, amount);
}

void kp_change_json(kp_json *json, kp_change change) {
    put_amount(json, "before", change.before);
    put_amount(json, "after", change.after);
    put_amount(json, "change", change.after - change.before);
    kp_json_double(json, "noise", change.noise);
    kp_json_bool(json, "within_noise", is_noise(change));
}
