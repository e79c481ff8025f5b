#include "check.h"
#include "evolvd/random.h"
#include "learn/roc.h"

enum { ROWS = 300, TRIALS = 30 };
static const int8_t sides[] = {-1, 1, 0};

static ev_roc roc_of(const ev_binary_rows *rows) {
    ev_error error;
    ev_roc roc;
    ASSERT_OK(ev_roc_make(rows, &roc, &error), error);
    return roc;
}

TEST(four_scores_give_the_known_area_and_threshold) {
    ev_roc roc = roc_of(&(ev_binary_rows){4, (double[]){0.1, 0.4, 0.35, 0.8}, 1,
                                          (int32_t[]){0, 0, 1, 1}, sides, NULL});
    ASSERT_NEAR(ev_roc_auc(&roc), 0.75, 0);
    ev_costs costs = {.false_positive = 1, .false_negative = 5, .prior = 0.5};
    size_t best = ev_roc_least_risk(&roc, costs);
    ASSERT_NEAR(roc.points[best].threshold, 0.35, 0);
    ASSERT_NEAR(ev_roc_risk(&roc, best, costs), 0.25, 0);
    assert_true(isinf(roc.points[0].threshold));
    ev_roc_free(&roc);
}

static double auc_of(const double *scores, const int32_t *labels, size_t count) {
    ev_error error;
    double auc = NAN;
    ASSERT_OK(ev_auc(&(ev_binary_rows){count, scores, 0, labels, sides, NULL}, &auc, &error),
              error);
    return auc;
}

TEST(ties_count_half_and_nan_is_lowest) {
    const int32_t labels[] = {0, 1};
    ASSERT_NEAR(auc_of((double[]){3, 3}, labels, 2), 0.5, 0);
    ASSERT_NEAR(auc_of((double[]){-0.0, 0.0}, labels, 2), 0.5, 0);
    ASSERT_NEAR(auc_of((double[]){NAN, -1e308}, labels, 2), 1, 0);
    ASSERT_NEAR(auc_of((double[]){-1, -2}, labels, 2), 0, 0);
    ASSERT_NEAR(auc_of((double[]){1}, labels, 1), 0.5, 0);
    ASSERT_NEAR(auc_of((double[]){1}, labels, 0), 0.5, 0);
}

typedef struct sample {
    double scores[ROWS];
    double weights[ROWS];
    int32_t labels[ROWS];
} sample;

/* Even seeds round the scores, so that many tie. */
static ev_binary_rows draw(uint64_t seed, sample *out) {
    ev_random random = ev_random_stream(seed, 0);
    for (size_t row = 0; row < ROWS; row++) {
        out->labels[row] = (int32_t)ev_random_below(&random, 3);
        out->weights[row] = 0.1 + ev_random_unit(&random);
        double score = ev_random_normal(&random) + (out->labels[row] == 1);
        out->scores[row] = seed % 2 ? score : round(3 * score);
    }
    return (ev_binary_rows){ROWS, out->scores, 1, out->labels, sides, out->weights};
}

static double area_by_pairs(const sample *rows) {
    double won = 0;
    double all = 0;
    for (size_t i = 0; i < ROWS; i++) {
        for (size_t j = 0; rows->labels[i] == 1 && j < ROWS; j++) {
            double weight = rows->labels[j] == 0 ? rows->weights[i] * rows->weights[j] : 0;
            won += weight * ((rows->scores[i] > rows->scores[j]) +
                             0.5 * (rows->scores[i] == rows->scores[j]));
            all += weight;
        }
    }
    return won / all;
}

static double risk_by_counting(const sample *rows, double threshold, ev_costs costs) {
    double wrong[3] = {0};
    double all[3] = {0};
    for (size_t row = 0; row < ROWS; row++) {
        int32_t label = rows->labels[row];
        wrong[label] += (rows->scores[row] >= threshold) != label ? rows->weights[row] : 0;
        all[label] += rows->weights[row];
    }
    double prior = isnan(costs.prior) ? all[1] / (all[0] + all[1]) : costs.prior;
    return (1 - prior) * costs.false_positive * wrong[0] / all[0] +
           prior * costs.false_negative * wrong[1] / all[1];
}

TEST(area_and_least_risk_match_brute_force) {
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        sample rows;
        ev_binary_rows view = draw(seed, &rows);
        ev_roc roc = roc_of(&view);
        ASSERT_NEAR(ev_roc_auc(&roc), area_by_pairs(&rows), 1e-12);
        ev_costs costs = {1, 0.2 * (double)(seed + 1), seed % 3 ? NAN : 0.1};
        double least = risk_by_counting(&rows, INFINITY, costs);
        for (size_t row = 0; row < ROWS; row++) {
            least = fmin(least, risk_by_counting(&rows, rows.scores[row], costs));
        }
        size_t best = ev_roc_least_risk(&roc, costs);
        ASSERT_NEAR(ev_roc_risk(&roc, best, costs), least, 1e-12);
        ASSERT_NEAR(risk_by_counting(&rows, roc.points[best].threshold, costs), least, 1e-12);
        ev_roc_free(&roc);
    }
}

static double least_risk(const ev_roc *roc, double cost_fn) {
    ev_costs costs = {1, cost_fn, 0.5};
    return ev_roc_risk(roc, ev_roc_least_risk(roc, costs), costs);
}

TEST(thinning_keeps_the_ends_and_every_least_risk) {
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        ev_error error;
        sample rows;
        ev_binary_rows view = draw(seed, &rows);
        ev_roc whole = roc_of(&view);
        ev_roc thin = roc_of(&view);
        ASSERT_OK(ev_roc_thin(&thin, 2 + seed, true, &error), error);
        assert_true(thin.count < 35);
        for (int power = -20; power <= 20; power++) {
            ASSERT_NEAR(least_risk(&thin, pow(1.3, power)), least_risk(&whole, pow(1.3, power)),
                        1e-12);
        }
        ASSERT_OK(ev_roc_thin(&whole, 2 + seed, false, &error), error);
        assert_true(whole.count <= 2 + seed);
        assert_true(isinf(whole.points[0].threshold));
        ASSERT_NEAR(whole.points[whole.count - 1].fp, whole.negatives, 0);
        ASSERT_NEAR(whole.points[whole.count - 1].tp, whole.positives, 0);
        ev_roc_free(&whole);
        ev_roc_free(&thin);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(four_scores_give_the_known_area_and_threshold),
        cmocka_unit_test(ties_count_half_and_nan_is_lowest),
        cmocka_unit_test(area_and_least_risk_match_brute_force),
        cmocka_unit_test(thinning_keeps_the_ends_and_every_least_risk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
