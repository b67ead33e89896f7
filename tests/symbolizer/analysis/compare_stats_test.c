#include "symbolizer/analysis/compare_stats.h"

#include "tests/support/support.h"

#include <math.h>

// Nearly equal spreads over n runs each give just under 2n - 2 degrees of freedom.
Test(compare_stats, noise_follows_students_table) {
    static const double t_by_runs[] = {[2] = 4.303, 2.776, 2.447, 2.306, 2.228};
    for (size_t runs = 2; runs < KP_COUNT(t_by_runs); runs++) {
        kp_stat_figure before = {.runs = runs, .variance = 1};
        kp_stat_figure after = {.runs = runs, .variance = 1.000001};
        double t = kp_stat_change(&before, &after).noise / sqrt(2 / (double)runs);
        cr_assert_float_eq(t, t_by_runs[runs], 0.005, "%zu runs: %f", runs, t);
    }
}
