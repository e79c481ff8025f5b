#include "check.h"
#include "fixture.h"

#include "evolvd/parallel.h"
#include "evolvd/random.h"
#include "learn/metrics.h"
#include "learn/votes.h"

#include <string.h>

static ev_code correcting(size_t classes, size_t members, uint64_t seed) {
    ev_error error;
    ev_code code;
    ASSERT_OK(ev_code_error_correcting(classes, members, seed, &code, &error), error);
    return code;
}

static void assert_distances(const ev_code *code, size_t least, size_t most) {
    for (size_t a = 0; a < code->classes; a++) {
        for (size_t b = 0; b < a; b++) {
            size_t distance = 0;
            for (size_t member = 0; member < code->members; member++) {
                distance += ev_code_sides(code, member)[a] != ev_code_sides(code, member)[b];
            }
            assert_in_range(distance, least, most);
        }
    }
}

TEST(exhaustive_codes_have_the_known_lengths_and_distances) {
    static const size_t cases[][3] = {{2, 1, 1}, {5, 15, 8}, {10, 511, 256}};
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        ev_code code = correcting(cases[i][0], 0, 1);
        assert_int_equal(code.members, cases[i][1]);
        assert_distances(&code, cases[i][2], cases[i][2]);
        ev_code_free(&code);
    }
}

TEST(drawn_codes_are_seeded_and_well_separated) {
    static const size_t cases[][3] = {{26, 127, 60}, {32, 5, 1}, {5, 14, 7}, {200, 40, 7}};
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        ev_code code = correcting(cases[i][0], cases[i][1], 7);
        ev_code again = correcting(cases[i][0], cases[i][1], 7);
        assert_int_equal(code.members, cases[i][1]);
        assert_distances(&code, cases[i][2], code.members);
        assert_memory_equal(code.sides, again.sides, code.members * code.classes);
        ev_code_free(&code);
        ev_code_free(&again);
    }
}

TEST(a_users_matrix_is_read_or_refused_with_the_cause) {
    static const char *const cases[][2] = {
        {"[[1,0],[0,1],[0,0]]", NULL},
        {"[[1,1,0],[-1,0,1],[0,-1,-1]]", NULL},
        {"[[1],[-1]]", "has 2 rows"},
        {"[[1,0.5],[-1,1],[-1,-1]]", "row 1, column 2"},
        {"[[1,1],[-1,1],[-1,1]]", "column 2 of the code needs a class on each side"},
        {"[[1,1],[-1,-1],[-1,0]]", "'b' and 'c'"},
    };
    ev_signature signature = {.classes = (char *[]){"a", "b", "c"}, .class_count = 3};
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        json_t *matrix = fixture_json(cases[i][0]);
        ev_error error = {0};
        ev_code code;
        assert_int_equal(ev_code_from_json(matrix, &signature, &code, &error), !cases[i][1]);
        assert_true(cases[i][1] ? strstr(error.message, cases[i][1]) != NULL : code.sides[1] == -1);
        ev_code_free(&code);
        json_decref(matrix);
    }
}

/* Of the seven splits of four classes, the first two put classes 1 and 2 alone on a side. */
TEST(filtering_keeps_the_good_members_and_what_separates_the_classes) {
    static const struct {
        double aucs[7];
        size_t count;
        unsigned kept;
    } cases[] = {
        {{0.9, 0.8, 0.9, 0.7, 0.9, 0.69, 0.9}, 6, 0x5f},
        {{0.9, 0.8, 0.69, 0.55, 0.6, 0.5, 0.5}, 3, 0x13},
        {{0.5, 0.5, 0.6, 0.5, 0.6, 0.5, 0.5}, 2, 0x14},
    };
    ev_code code = correcting(4, 0, 1);
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        ev_error error;
        ev_code_ranking ranking;
        ASSERT_OK(ev_code_rank(&code, cases[i].aucs, 0.7, &ranking, &error), error);
        unsigned kept = 0;
        for (size_t place = 0; place < ranking.count; place++) {
            kept |= 1U << ranking.members[place];
        }
        assert_int_equal(ranking.count, cases[i].count);
        assert_int_equal(kept, cases[i].kept);
        assert_in_range(ranking.separating, 2, 3);
        free(ranking.members);
    }
    ev_code_free(&code);
}

TEST(margins_break_hamming_ties_and_do_nothing_more) {
    enum { CLASSES = 5 };
    ev_random random = ev_random_stream(1, 0);
    for (size_t members = 3; members <= 15; members++) {
        ev_code code = correcting(CLASSES, members, 1);
        double hardness = ev_hamming_hardness(&code);
        assert_true(hardness < 1);
        for (int trial = 0; trial < 300; trial++) {
            double scores[CLASSES] = {0};
            double agreements[CLASSES] = {0};
            for (size_t member = 0; member < members; member++) {
                double output = 2 * pow(ev_random_normal(&random), 3);
                for (size_t c = 0; c < CLASSES; c++) {
                    int8_t side = ev_code_sides(&code, member)[c];
                    scores[c] += side * ev_vote((ev_link){0, 1}, hardness, output);
                    agreements[c] += (output >= 0) == (side > 0);
                }
            }
            ASSERT_NEAR(agreements[ev_likeliest(scores, CLASSES)],
                        agreements[ev_likeliest(agreements, CLASSES)], 0);
        }
        ev_code_free(&code);
    }
}

TEST(the_threshold_lies_between_the_rows_that_least_risk_parts) {
    ev_binary_rows rows = {.rows = 4,
                           .scores = (double[]){0.1, 0.4, 0.35, 0.8},
                           .labels = (int32_t[]){0, 0, 1, 1},
                           .sides = (int8_t[]){-1, 1}};
    ev_error error;
    ev_roc roc;
    ASSERT_OK(ev_roc_make(&rows, &roc, &error), error);
    ASSERT_NEAR(ev_least_risk_threshold(&roc, (ev_costs){1, 5, 0.5}), 0.225, 1e-12);
    ASSERT_NEAR(ev_least_risk_threshold(&roc, (ev_costs){5, 1, 0.5}), 0.6, 1e-12);
    assert_true(ev_least_risk_threshold(&roc, (ev_costs){1, 1, 0}) > 0.8);
    ev_roc_free(&roc);
}

/* With one input of -1 or 1, the unpenalised answer is the weighted share in each group. */
enum { ROWS = 1200 };
static float values[ROWS];
static int32_t labels[ROWS];
static double weights[ROWS];
static const ev_dense_rows grouped = {ROWS, 1, 2, values, labels, weights};

static int make_groups(void **state) {
    (void)state;
    for (size_t row = 0; row < ROWS; row++) {
        values[row] = row % 2 ? 1 : -1;
        bool agrees = row / 2 % 3 != 0;
        labels[row] = agrees == (values[row] > 0);
        weights[row] = agrees ? 2 : 1;
    }
    return 0;
}

static void regress(size_t threads, bool reopen, double *answer) {
    ev_parallel_set_threads(threads);
    ev_error error;
    ev_logistic *fit = ev_logistic_open(&grouped, 1e-6, (ev_bytes){0}, &error);
    for (double fraction = 0; fraction < 1;) {
        ASSERT_OK(fit && ev_logistic_iterate(fit, &fraction, &error), error);
        if (reopen) {
            ev_buffer saved = {0};
            ev_logistic_save(fit, &saved);
            ev_logistic_close(fit);
            fit = ev_logistic_open(&grouped, 1e-6, ev_buffer_bytes(&saved), &error);
            ev_buffer_free(&saved);
        }
    }
    ev_logistic_read(fit, answer, answer + 2);
    ev_logistic_close(fit);
}

TEST(both_decoders_find_the_known_odds) {
    double answers[2][4];
    regress(1, false, answers[0]);
    regress(3, true, answers[1]);
    assert_memory_equal(answers[0], answers[1], sizeof answers[0]);
    ASSERT_NEAR(answers[0][1] - answers[0][0], 0, 1e-3);
    ASSERT_NEAR(answers[0][3] - answers[0][2], log(4), 1e-3);

    ev_code code = correcting(2, 0, 1);
    ev_error error;
    double temperature = 0;
    ASSERT_OK(ev_hamming_temperature(&code, &grouped, &temperature, &error), error);
    ASSERT_NEAR(2 * temperature, log(4), 2e-3);
    ev_code_free(&code);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exhaustive_codes_have_the_known_lengths_and_distances),
        cmocka_unit_test(drawn_codes_are_seeded_and_well_separated),
        cmocka_unit_test(a_users_matrix_is_read_or_refused_with_the_cause),
        cmocka_unit_test(filtering_keeps_the_good_members_and_what_separates_the_classes),
        cmocka_unit_test(margins_break_hamming_ties_and_do_nothing_more),
        cmocka_unit_test(the_threshold_lies_between_the_rows_that_least_risk_parts),
        cmocka_unit_test(both_decoders_find_the_known_odds),
    };
    return cmocka_run_group_tests(tests, make_groups, NULL);
}
