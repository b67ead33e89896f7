#include "symbolizer/analysis/compare_stats.h"

#include <math.h>
#include <unistd.h>

const kp_stat_figure *kp_stat_find(const kp_stat_figures *figures, const char *name) {
    for (size_t i = 0; i < figures->count; i++)
        if (figures->items[i].runs && strcmp(figures->items[i].type.name, name) == 0)
            return &figures->items[i];
    return NULL;
}

// Student's t for 95% on both sides. Past the table, the series is within 0.3%.
static double t_95(double freedom) {
    static const double few[] = {12.706, 12.706, 4.303, 3.182, 2.776, 2.571};
    double whole = floor(freedom + 1e-9); // Rounding can leave a whole number just short.
    if (whole < 6)
        return few[(size_t)whole];
    return 1.96 + 2.3723 / freedom + 2.8225 / (freedom * freedom) + 2.5558 / pow(freedom, 3);
}

// Welch's test, since a change often alters the spread as well.
kp_change kp_stat_change(const kp_stat_figure *before, const kp_stat_figure *after) {
    kp_change change = {before->mean, after->mean, NAN};
    if (before->runs < 2 || after->runs < 2)
        return change;
    double a = before->variance / (double)before->runs, b = after->variance / (double)after->runs;
    double spread = a * a / (double)(before->runs - 1) + b * b / (double)(after->runs - 1);
    change.noise = spread > 0 ? t_95((a + b) * (a + b) / spread) * sqrt(a + b) : 0;
    return change;
}

typedef struct {
    const kp_value_type *type;
    kp_change change;
} pair;

typedef KP_VECTOR(pair) pairs;

static void put_text(const pairs *list, kp_buffer *out) {
    kp_text_table table = {0};
    kp_change_columns(&table);
    kp_text_table_column(&table, KP_COLUMN_NAME, "Event");
    for (size_t i = 0; i < list->count; i++) {
        kp_change_cells(&table, list->items[i].type, list->items[i].change);
        kp_text_table_cell(&table, "%s", list->items[i].type->name);
    }
    kp_text_table_finish(&table, kp_terminal_columns(STDOUT_FILENO), out);
}

static void put_json(const pairs *list, kp_buffer *out) {
    kp_json json = {.out = out};
    kp_json_begin_object(&json, NULL);
    kp_json_begin_array(&json, "events");
    for (size_t i = 0; i < list->count; i++) {
        kp_json_begin_object(&json, NULL);
        kp_json_string(&json, "name", list->items[i].type->name);
        kp_json_string(&json, "unit", list->items[i].type->unit);
        kp_change_json(&json, list->items[i].change);
        kp_json_end_object(&json);
    }
    kp_json_end_array(&json);
    kp_json_end_object(&json);
    kp_buffer_print(out, "\n");
}

static void warn_of_unmatched(const kp_stat_figures *these, const kp_stat_figures *others,
                              const char *side, kp_log *log) {
    for (size_t i = 0; i < these->count; i++)
        if (these->items[i].runs && !kp_stat_find(others, these->items[i].type.name))
            kp_warn(log, "%s was counted only in %s", these->items[i].type.name, side);
}

bool kp_compare_stats(const kp_stat_figures *before, const kp_stat_figures *after, bool json,
                      kp_buffer *out, kp_log *log, kp_error *error) {
    pairs list = {0};
    for (size_t i = 0; i < after->count; i++) {
        const kp_stat_figure *later = &after->items[i];
        const kp_stat_figure *earlier = kp_stat_find(before, later->type.name);
        if (earlier && later->runs)
            kp_vector_push(&list, (pair){&later->type, kp_stat_change(earlier, later)});
    }
    if (!list.count)
        return kp_fail(error, KP_UNSUPPORTED,
                       "the two files have no counted event in common; give stat the same -e");
    warn_of_unmatched(before, after, "BEFORE", log);
    warn_of_unmatched(after, before, "AFTER", log);
    if (isnan(list.items[0].change.noise))
        kp_note(log, "a single run says nothing of noise; repeat with 'kprof stat -r 10'");
    (json ? put_json : put_text)(&list, out);
    kp_vector_deinit(&list);
    return true;
}
