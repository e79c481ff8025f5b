#include "check.h"
#include "coded_fixture.h"

#include "learn/gp/coded/population.h"
#include "learn/gp/coded/problem.h"

#include <string.h>

enum { CLASSES = 4, SIZE = 60 };

static bool dominates(const ev_individual *a, const ev_individual *b) {
    return ev_fitness(a->auc) > ev_fitness(b->auc) + 1e-12 && a->length <= b->length;
}

static void assert_pareto_survival(const ev_population *population, size_t contenders) {
    const ev_individual *all = population->individuals;
    for (size_t kept = 0; kept < population->parents; kept++) {
        assert_true(kept == 0 || ev_fitness(all[kept].auc) <= ev_fitness(all[kept - 1].auc));
        for (size_t other = kept + 1; other < contenders; other++) {
            assert_false(dominates(&all[other], &all[kept]));
            assert_false(
                all[other].length == all[kept].length &&
                !memcmp(all[other].genes, all[kept].genes, all[kept].length * sizeof(ev_gene)));
        }
    }
}

TEST(offspring_are_new_and_within_limits_and_no_survivor_is_dominated_by_a_loser) {
    ev_prepared *prepared = coded_prepare(
        CODED_MIXED, 50,
        "'params': {'strategy': 'ova', 'population': 60, 'max_nodes': 14, 'max_depth': 4}");
    ev_coded_settings settings = ev_coded_settings_from(prepared->training.params);
    ev_random random = ev_random_stream(1, 0);
    ev_population population;
    ev_error error;
    ASSERT_OK(ev_population_open(&population, (ev_variation){&settings, 5, {1}, 0.3}, &error),
              error);
    ev_population_start(&population, &(ev_features){0});
    for (int generation = 0; generation < 40; generation++) {
        assert_in_range(population.offspring, SIZE / 3, SIZE);
        size_t contenders = population.parents + population.offspring;
        for (size_t i = population.parents; i < contenders; i++) {
            ev_individual *child = &population.individuals[i];
            assert_in_range(child->length, 1, 14);
            assert_true(ev_program_is_valid(&population.variation, ev_individual_program(child)));
            child->auc = 0.5 + (ev_random_unit(&random) - 0.5) * child->length / 14;
        }
        population.scored = population.offspring;
        ev_population_cull(&population);
        assert_int_equal(population.parents, SIZE);
        assert_pareto_survival(&population, contenders);
        ev_population_breed(&population);
    }
    ev_gene chain[6] = {{.op = EV_OP_FEATURE}, {.op = EV_OP_SIN}, {.op = EV_OP_SIN},
                        {.op = EV_OP_SIN},     {.op = EV_OP_SIN}, {.op = EV_OP_SIN}};
    assert_true(ev_program_is_valid(&population.variation, (ev_program){chain, 5}));
    assert_false(ev_program_is_valid(&population.variation, (ev_program){chain, 6}));
    ev_population_close(&population);
    ev_prepared_free(prepared);
}

/* wins[i][j] is n_i n_j A_ij: the pairs in which class i's row scores above class j's. */
static void count_wins(const ev_binary_rows *rows, double wins[CLASSES][CLASSES]) {
    for (size_t a = 0; a < rows->rows; a++) {
        for (size_t b = 0; b < rows->rows; b++) {
            wins[rows->labels[a]][rows->labels[b]] +=
                (rows->scores[a] > rows->scores[b]) + 0.5 * (rows->scores[a] == rows->scores[b]);
        }
    }
}

static double auc_from_pairs(double wins[CLASSES][CLASSES], const int8_t *sides) {
    double won = 0;
    double pairs = 0;
    for (size_t i = 0; i < CLASSES; i++) {
        for (size_t j = 0; sides[i] > 0 && j < CLASSES; j++) {
            won += sides[j] < 0 ? wins[i][j] : 0;
            pairs += sides[j] < 0 ? wins[i][j] + wins[j][i] : 0;
        }
    }
    return won / pairs;
}

TEST(pairwise_aucs_give_every_splits_auc_as_the_sort_and_the_kernel_do) {
    enum { ROWS = 800 };
    ev_prepared *prepared =
        coded_prepare(CODED_MIXED, ROWS, "'validation': 0, 'params': {'strategy': 'ecoc'}");
    ev_coded_problem problem = {0};
    ev_error error;
    ASSERT_OK(ev_coded_problem_open(&prepared->training, true, &problem, &error), error);
    static const ev_gene genes[] = {{.op = EV_OP_FEATURE, .feature = 0},
                                    {.op = EV_OP_FEATURE, .feature = 1},
                                    {.op = EV_OP_ADD}};
    double scores[ROWS];
    int32_t labels[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        scores[row] =
            problem.search->matrix.values[row] + problem.search->matrix.values[ROWS + row];
        labels[row] = prepared->examples->labels[problem.search->source_rows[row]];
    }
    ev_binary_rows rows = {.rows = ROWS, .scores = scores, .labels = labels};
    double wins[CLASSES][CLASSES] = {{0}};
    count_wins(&rows, wins);

    static const ev_device cpu = {.kind = EV_DEVICE_CPU, .name = "cpu"};
    ev_stream stream = {.device = &cpu};
    const ev_gp_rows *on_device = ev_search_rows_on(problem.search, &stream, &error);
    assert_int_equal(problem.code.members, 7);
    for (size_t member = 0; member < problem.code.members; member++) {
        rows.sides = ev_code_sides(&problem.code, member);
        double exact = 0;
        double binned = 0;
        ASSERT_OK(on_device && ev_auc(&rows, &exact, &error) &&
                      ev_gp_kernels_for(&cpu)->score_auc(&stream, on_device, rows.sides,
                                                         EV_AUC_FINE, &(ev_program){genes, 3}, 1,
                                                         &binned, &error),
                  error);
        ASSERT_NEAR(exact, auc_from_pairs(wins, rows.sides), 1e-12);
        ASSERT_NEAR(binned, exact, 0.002);
    }
    ev_coded_problem_close(&problem);
    ev_prepared_free(prepared);
}

TEST(weights_become_repeats_in_the_search_and_survive_sampling) {
    ev_prepared *prepared = coded_prepare(
        CODED_MIXED, 3000, "'weight': 'w', 'validation': 0, 'params': {'strategy': 'ova'}");
    ev_coded_problem problem = {0};
    ev_error error;
    ASSERT_OK(ev_coded_problem_open(&prepared->training, true, &problem, &error), error);
    const ev_examples *sets[] = {prepared->examples, problem.probes};
    double shares[2];
    for (size_t i = 0; i < EV_COUNT_OF(sets); i++) {
        double weights[2] = {0};
        for (size_t row = 0; row < sets[i]->inputs->rows; row++) {
            weights[sets[i]->labels[row] == 1] += sets[i]->weights[row];
        }
        shares[i] = weights[1] / (weights[0] + weights[1]);
    }
    const ev_feature_matrix *matrix = &problem.search->matrix;
    assert_int_equal(problem.probes->inputs->rows, 400);
    ASSERT_NEAR(shares[1], shares[0], 1e-9);
    ASSERT_NEAR((double)(matrix->class_starts[2] - matrix->class_starts[1]) / (double)matrix->rows,
                shares[0], 0.002);
    ev_coded_problem_close(&problem);
    ev_prepared_free(prepared);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            offspring_are_new_and_within_limits_and_no_survivor_is_dominated_by_a_loser),
        cmocka_unit_test(pairwise_aucs_give_every_splits_auc_as_the_sort_and_the_kernel_do),
        cmocka_unit_test(weights_become_repeats_in_the_search_and_survive_sampling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
