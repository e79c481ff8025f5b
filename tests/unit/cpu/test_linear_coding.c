/* The E-steps of linear sparse coding, on every backend. */
#include "backend_suite.h"
#include "coding_reference.h"

#include "evolvd/parallel.h"
#include "must_allocate.h"

#include <string.h>

static ev_error error;
static const ev_coding_prior binary_priors[] = {EV_CODING_BERNOULLI, EV_CODING_SPIKE_AND_SLAB};

static ev_coding_parameters settings(ev_coding_prior prior, ev_coding_inference inference,
                                     size_t dimensions, size_t causes, size_t candidates,
                                     size_t most_active) {
    return (ev_coding_parameters){.prior = prior,
                                  .inference = inference,
                                  .dimensions = dimensions,
                                  .causes = causes,
                                  .variance = 0.5,
                                  .temperature = 1,
                                  .candidates = candidates,
                                  .most_active = most_active,
                                  .sweeps = 12,
                                  .burn_in = 2,
                                  .kept = 12,
                                  .generations = 2,
                                  .seed = 5};
}

/* Only chooses, if given `chosen`. */
static bool attempt(const coding_problem *problem, const ev_coding_pass *pass, uint16_t *chosen) {
    backend *on = backend_or_skip();
    ev_stream *stream = &on->stream;
    const ev_coding_kernels *kernels = ev_linear_coding_kernels_for(&on->device);
    ev_coding_rows *rows = kernels->rows_open(stream, &problem->matrix, &error);
    ev_coding_model *model =
        rows ? kernels->model_open(stream, &problem->parameters, &error) : NULL;
    bool ok = model && (chosen ? kernels->choose(stream, model, rows, pass->range, chosen, &error)
                               : kernels->expect(stream, model, rows, pass, &error));
    kernels->model_close(model);
    kernels->rows_close(rows);
    return ok;
}

static ev_coding_pass pass_into(const coding_problem *problem, const coding_results *results,
                                ev_coding_pass pass) {
    pass.range.count = pass.range.count ? pass.range.count : problem->matrix.rows;
    pass.evidence = results->evidence;
    pass.codes = results->codes;
    pass.activity = results->activity;
    pass.sums = memset(results->sums, 0xff,
                       ev_coding_sums_of(&problem->parameters).count * sizeof *pass.sums);
    return pass;
}

static coding_results expectation(const coding_problem *problem, ev_coding_pass pass) {
    coding_results results = coding_results_for(problem);
    pass = pass_into(problem, &results, pass);
    ASSERT_OK(attempt(problem, &pass, NULL), error);
    return results;
}

static void assert_rows_agree(const coding_problem *problem, const coding_results *actual,
                              const coding_results *expected, double tolerance) {
    size_t causes = problem->parameters.causes;
    for (size_t row = 0; row < problem->matrix.rows; row++) {
        ASSERT_NEAR(actual->evidence[row], expected->evidence[row], tolerance);
        for (size_t at = row * causes; at < (row + 1) * causes; at++) {
            ASSERT_NEAR(actual->codes[at], expected->codes[at], tolerance);
            ASSERT_NEAR(actual->activity[at], expected->activity[at], tolerance);
        }
    }
}

/* `tolerance` is for each unit of weight. */
static void assert_sums_agree(const coding_problem *problem, const double *actual,
                              const double *expected, double tolerance) {
    ev_coding_sums in = ev_coding_sums_of(&problem->parameters);
    for (size_t at = 0; at < in.count; at++) {
        ASSERT_NEAR(actual[at], expected[at],
                    tolerance * expected[in.weight] + 1e-5 * fabs(expected[at]));
    }
}

static void assert_matches_reference(const coding_problem *problem, ev_coding_pass pass) {
    coding_results actual = expectation(problem, pass);
    coding_results expected = reference_expectation(problem, pass.weights, pass.states);
    assert_rows_agree(problem, &actual, &expected, 2e-4);
    assert_sums_agree(problem, actual.sums, expected.sums, 1e-5);
    coding_results_free(&actual);
    coding_results_free(&expected);
}

static ev_coding_state *fresh_states(const coding_problem *problem) {
    return must_allocate(problem->matrix.rows * problem->parameters.kept, sizeof(ev_coding_state));
}

/* W has rows (1, 0.5) and (0, 1), and every row is (1, 1). */
static coding_problem worked_example(ev_coding_prior prior, ev_coding_inference inference,
                                     size_t rows) {
    coding_problem problem = planted_problem(settings(prior, inference, 2, 2, 2, 2), rows, 1, 1);
    memcpy(problem.dictionary, (double[]){1, 0, 0.5, 1}, 4 * sizeof(double));
    problem.activation[0] = problem.activation[1] = 0.2;
    problem.parameters.variance = 0.25;
    for (size_t at = 0; at < 2 * rows; at++) {
        problem.values[at] = 1;
    }
    return problem;
}

TEST(four_states_give_the_worked_answers) {
    backend_or_skip();
    const double answers[][3] = {{-2.317968, 0.296834, 0.784230}, {-3.512995, 0.236424, 0.611007}};
    for (size_t at = 0; at < 4; at++) {
        coding_problem problem = worked_example(
            binary_priors[at % 2], at < 2 ? EV_CODING_TRUNCATION : EV_CODING_EVOLUTION, 1);
        ev_coding_state *states = fresh_states(&problem);
        coding_results results = expectation(&problem, (ev_coding_pass){.states = states});
        ASSERT_NEAR(results.evidence[0], answers[at % 2][0], 2e-6);
        ASSERT_NEAR(results.activity[0], answers[at % 2][1], 2e-6);
        ASSERT_NEAR(results.activity[1], answers[at % 2][2], 2e-6);
        coding_results_free(&results);
        free(states);
        coding_problem_free(&problem);
    }
}

/* With a dictionary of zeros and even odds, each state is as probable as any other. */
TEST(eight_candidates_of_ten_and_five_active_make_221_states) {
    backend_or_skip();
    assert_int_equal(1 + (10 - 8) + ev_coding_subsets(8, 5), 221);
    for (size_t at = 0; at < 2; at++) {
        coding_problem problem = planted_problem(
            settings(binary_priors[at], EV_CODING_TRUNCATION, 1, 10, 8, 5), 1, 0, 1);
        problem.values[0] = 0;
        problem.parameters.variance = 1 / (2 * M_PI);
        for (size_t cause = 0; cause < 10; cause++) {
            problem.activation[cause] = 0.5;
        }
        coding_results results = expectation(&problem, (ev_coding_pass){0});
        ASSERT_NEAR(exp(results.evidence[0]) * 1024, 221, 1e-3);
        coding_results_free(&results);
        coding_problem_free(&problem);
    }
}

TEST(truncation_matches_the_definition) {
    backend_or_skip();
    const struct {
        size_t dimensions, causes, candidates, most_active, rows;
        double temperature;
    } cases[] = {{9, 10, 8, 5, 19, 1},  {7, 21, 5, 3, 37, 2.5}, {1, 1, 1, 1, 3, 1},
                 {5, 6, 3, 1, 300, 1},  {6, 35, 32, 2, 3, 1.5}, {3, 7, 7, 7, 5, 1},
                 {4, 15, 13, 2, 33, 1}, {2, 3, 2, 2, 1100, 1}};
    for (size_t at = 0; at < 2 * EV_COUNT_OF(cases); at++) {
        size_t rows = cases[at / 2].rows;
        ev_coding_parameters given =
            settings(binary_priors[at % 2], EV_CODING_TRUNCATION, cases[at / 2].dimensions,
                     cases[at / 2].causes, cases[at / 2].candidates, cases[at / 2].most_active);
        given.temperature = cases[at / 2].temperature;
        coding_problem problem = planted_problem(given, rows, 1, given.causes > 3 ? 2 : 0.5);
        float *weights = must_allocate(rows, sizeof *weights);
        for (size_t row = 0; row < rows; row++) {
            weights[row] = (float)((row + 1) % 4) * (at % 3 ? 1e-12F : 1e9F);
        }
        assert_matches_reference(&problem, (ev_coding_pass){.weights = at % 5 ? weights : NULL});
        free(weights);
        coding_problem_free(&problem);
    }
}

TEST(each_prior_chooses_its_best_causes) {
    backend_or_skip();
    enum { ROWS = 35, CANDIDATES = 14 };
    for (ev_coding_prior prior = EV_CODING_BERNOULLI; prior <= EV_CODING_CAUCHY; prior++) {
        coding_problem problem =
            planted_problem(settings(prior, EV_CODING_SAMPLING, 8, 45, CANDIDATES, 0), ROWS, 1, 3);
        if (prior != EV_CODING_SPIKE_AND_SLAB) {
            memset(problem.values, 0, 8 * sizeof(float)); /* all causes tie */
        }
        uint16_t chosen[ROWS][CANDIDATES];
        ASSERT_OK(attempt(&problem, &(ev_coding_pass){.range.count = ROWS}, chosen[0]), error);
        for (size_t row = 0; row < ROWS; row++) {
            uint16_t expected[CANDIDATES];
            reference_candidates(&problem, row, expected);
            assert_memory_equal(chosen[row], expected, sizeof expected);
        }
        coding_problem_free(&problem);
    }
}

static double free_energy(const coding_problem *problem, const coding_results *results) {
    double sum = 0;
    for (size_t row = 0; row < problem->matrix.rows; row++) {
        sum += results->evidence[row];
    }
    return sum / (double)problem->matrix.rows;
}

TEST(exact_em_and_evolution_never_lower_the_free_energy) {
    backend_or_skip();
    for (size_t at = 0; at < 4; at++) {
        ev_coding_inference inference = at < 2 ? EV_CODING_TRUNCATION : EV_CODING_EVOLUTION;
        coding_problem problem =
            planted_problem(settings(binary_priors[at % 2], inference, 8, 5, 5, 5), 100, 2, 1.5);
        for (size_t cell = 0; cell < 40; cell++) {
            problem.dictionary[cell] = sin((double)(cell * cell));
        }
        ev_coding_state *states = fresh_states(&problem);
        double energies[12];
        for (size_t step = 0; step < EV_COUNT_OF(energies); step++) {
            problem.parameters.iteration = step;
            coding_results results = expectation(&problem, (ev_coding_pass){.states = states});
            energies[step] = free_energy(&problem, &results);
            assert_true(step == 0 || energies[step] >= energies[step - 1] - 1e-5);
            maximise_plainly(&problem, results.sums);
            coding_results_free(&results);
        }
        assert_true(energies[EV_COUNT_OF(energies) - 1] > energies[1] + 0.5);
        free(states);
        coding_problem_free(&problem);
    }
}

TEST(sampled_moments_approach_the_enumerated_ones) {
    backend_or_skip();
    for (size_t at = 0; at < 2; at++) {
        coding_problem problem = planted_problem(
            settings(binary_priors[at], EV_CODING_SAMPLING, 6, 5, 5, 5), 32, 0.6, 2);
        problem.parameters.sweeps = 10000;
        problem.parameters.burn_in = 100;
        coding_results sampled = expectation(&problem, (ev_coding_pass){0});
        coding_results exact = reference_expectation(&problem, NULL, NULL);
        assert_sums_agree(&problem, sampled.sums, exact.sums, 0.01);
        for (size_t cell = 0; cell < 32 * 5; cell++) {
            ASSERT_NEAR(sampled.codes[cell], exact.codes[cell], 0.05);
            ASSERT_NEAR(sampled.activity[cell], exact.activity[cell], 0.05);
        }
        coding_results_free(&sampled);
        coding_results_free(&exact);
        coding_problem_free(&problem);
    }
}

/* The worked example's <x>, <x x'> and <ln p(x, y)>, by the midpoint rule. */
static void integrate(ev_coding_prior prior, double *moments) {
    enum { STEPS = 160 };
    double total = 0;
    for (int i = 0; i < STEPS; i++) {
        for (int j = 0; j < STEPS; j++) {
            double u = 8 * (i + 0.5) / STEPS - 4;
            double v = 8 * (j + 0.5) / STEPS - 4;
            double joint =
                -2 * (pow(1 - u - v / 2, 2) + pow(1 - v, 2)) - log(M_PI / 2) -
                (prior == EV_CODING_LAPLACE ? fabs(u) + fabs(v) + log(4)
                                            : log((1 + u * u) * (1 + v * v) * M_PI * M_PI));
            const double terms[] = {u, v, u * u, u * v, u * v, v * v, joint};
            for (size_t at = 0; at < EV_COUNT_OF(terms); at++) {
                moments[at] += exp(joint) * terms[at];
            }
            total += exp(joint);
        }
    }
    for (size_t at = 0; at < 7; at++) {
        moments[at] /= total;
    }
}

TEST(heavy_tailed_samples_approach_the_integrals) {
    backend_or_skip();
    enum { ROWS = 64 };
    for (ev_coding_prior prior = EV_CODING_LAPLACE; prior <= EV_CODING_CAUCHY; prior++) {
        coding_problem problem = worked_example(prior, EV_CODING_SAMPLING, ROWS);
        problem.parameters.sweeps = 3000;
        problem.parameters.burn_in = 20;
        double exact[7] = {0};
        integrate(prior, exact);
        coding_results sampled = expectation(&problem, (ev_coding_pass){0});
        ev_coding_sums in = ev_coding_sums_of(&problem.parameters);
        for (size_t at = 0; at < 6; at++) {
            ASSERT_NEAR(sampled.sums[at < 2 ? in.cross + 2 * at : in.second + at - 2] / ROWS,
                        exact[at], 0.008);
        }
        ASSERT_NEAR(free_energy(&problem, &sampled), exact[6], 0.015);
        coding_results_free(&sampled);
        coding_problem_free(&problem);
    }
}

TEST(evolution_averages_over_the_best_states_that_it_finds) {
    backend_or_skip();
    enum { ROWS = 21 };
    for (size_t at = 0; at < 2; at++) {
        coding_problem problem = planted_problem(
            settings(binary_priors[at], EV_CODING_EVOLUTION, 20, 40, 10, 6), ROWS, 1.5, 3);
        problem.parameters.temperature = 2;
        problem.parameters.generations = 30;
        ev_coding_state *states = fresh_states(&problem);
        ev_random random = {at};
        for (size_t byte = 0; byte < 3 * problem.parameters.kept * sizeof *states; byte++) {
            ((uint8_t *)states)[byte] = (uint8_t)ev_random_below(&random, byte % 2 ? 2 : 50);
        }
        assert_matches_reference(&problem, (ev_coding_pass){.states = states});

        problem.parameters.generations = 0;
        coding_results kept = expectation(&problem, (ev_coding_pass){.states = states});
        problem.parameters.inference = EV_CODING_TRUNCATION;
        coding_results truncated = expectation(&problem, (ev_coding_pass){0});
        assert_true(free_energy(&problem, &kept) > free_energy(&problem, &truncated) - 0.5);
        coding_results_free(&kept);
        coding_results_free(&truncated);
        free(states);
        coding_problem_free(&problem);
    }
}

enum { GROUPED_ROWS = 700, GROUPED_CANDIDATES = 3 };

/* The rows in order of their candidates, of which there are few enough sets for long runs. */
static void group_rows(const coding_problem *problem, uint16_t *chosen, size_t *list) {
    ASSERT_OK(attempt(problem, &(ev_coding_pass){.range.count = GROUPED_ROWS}, chosen), error);
    size_t count = 0;
    for (unsigned set = 0; set < 1U << problem->parameters.causes; set++) {
        for (size_t row = 0; row < GROUPED_ROWS; row++) {
            const uint16_t *own = chosen + row * GROUPED_CANDIDATES;
            if (set == (1U << own[0] | 1U << own[1] | 1U << own[2])) {
                list[count++] = row;
            }
        }
    }
    assert_int_equal(count, GROUPED_ROWS);
}

static void assert_shards_agree(ev_coding_prior prior, ev_coding_inference inference) {
    coding_problem problem = planted_problem(
        settings(prior, inference, 6, 5, GROUPED_CANDIDATES, 3), GROUPED_ROWS, 1, 1.5);
    size_t count = ev_coding_sums_of(&problem.parameters).count;
    uint16_t chosen[GROUPED_ROWS * GROUPED_CANDIDATES];
    size_t list[GROUPED_ROWS];
    ev_coding_pass pass = {.states = fresh_states(&problem)};
    coding_results whole = expectation(&problem, pass);
    memset(pass.states, 0, GROUPED_ROWS * problem.parameters.kept * sizeof *pass.states);
    if (inference != EV_CODING_EVOLUTION) {
        group_rows(&problem, chosen, list);
        pass.range.list = list;
        pass.candidates = chosen;
    }
    coding_results shards = coding_results_for(&problem);
    double *sums = must_allocate(count, sizeof *sums);
    const size_t cuts[] = {0, 1, 1, 130, GROUPED_ROWS};
    for (size_t shard = 0; shard + 1 < EV_COUNT_OF(cuts); shard++) {
        pass = pass_into(&problem, &shards, pass);
        pass.range = (ev_coding_range){pass.range.list, cuts[shard], cuts[shard + 1] - cuts[shard]};
        ASSERT_OK(attempt(&problem, &pass, NULL), error);
        for (size_t at = 0; at < count; at++) {
            sums[at] += shards.sums[at];
        }
    }
    assert_rows_agree(&problem, &shards, &whole, 1e-3);
    assert_sums_agree(&problem, sums, whole.sums, 1e-5);
    coding_results_free(&whole);
    coding_results_free(&shards);
    free(sums);
    free(pass.states);
    coding_problem_free(&problem);
}

TEST(shards_and_groups_change_results_only_by_rounding) {
    backend_or_skip();
    for (ev_coding_inference inference = 0; inference <= EV_CODING_EVOLUTION; inference++) {
        assert_shards_agree(EV_CODING_BERNOULLI, inference);
        assert_shards_agree(EV_CODING_SPIKE_AND_SLAB, inference);
    }
    assert_shards_agree(EV_CODING_LAPLACE, EV_CODING_SAMPLING);
}

TEST(a_pass_repeats_until_its_iteration_or_keys_change) {
    backend_or_skip();
    enum { ROWS = 300, CAUSES = 33 };
    coding_problem problem = planted_problem(
        settings(EV_CODING_CAUCHY, EV_CODING_SAMPLING, 8, CAUSES, 20, 0), ROWS, 1, 1);
    size_t bytes = ev_coding_sums_of(&problem.parameters).count * sizeof(double);
    size_t threads = ev_parallel_threads();
    coding_results results[4];
    results[0] = expectation(&problem, (ev_coding_pass){0});
    ev_parallel_set_threads(1);
    results[1] = expectation(&problem, (ev_coding_pass){0});
    ev_parallel_set_threads(threads);
    assert_memory_equal(results[0].sums, results[1].sums, bytes);

    static const uint64_t keys[ROWS] = {0, 7, 2};
    problem.matrix.keys = keys;
    results[2] = expectation(&problem, (ev_coding_pass){0});
    problem.parameters.iteration++;
    results[3] = expectation(&problem, (ev_coding_pass){0});
    for (size_t row = 0; row < 3; row++) {
        assert_int_equal(results[2].evidence[row] == results[0].evidence[row], keys[row] == row);
        assert_true(results[3].evidence[row] != results[2].evidence[row]);
    }
    for (size_t at = 0; at < EV_COUNT_OF(results); at++) {
        coding_results_free(&results[at]);
    }
    coding_problem_free(&problem);
}

/* A chunk takes a share of the GPU's memory, which here holds some 200 rows. */
TEST(a_pass_of_several_chunks_matches_the_cpu) {
    backend *on = backend_or_skip();
    if (on->device.kind == EV_DEVICE_CPU) {
        skip();
    }
    enum { ROWS = 500 };
    coding_problem problem = planted_problem(
        settings(EV_CODING_BERNOULLI, EV_CODING_TRUNCATION, 12, 16, 12, 12), ROWS, 1, 3);
    uint64_t memory_bytes = on->device.memory_bytes;
    on->device.memory_bytes = 100 << 20;
    coding_results actual = expectation(&problem, (ev_coding_pass){0});
    on->device.memory_bytes = memory_bytes;
    on->device.kind = EV_DEVICE_CPU;
    coding_results expected = expectation(&problem, (ev_coding_pass){0});
    on->device.kind = EV_DEVICE_CUDA;
    assert_rows_agree(&problem, &actual, &expected, 1e-3);
    assert_sums_agree(&problem, actual.sums, expected.sums, 1e-4);
    coding_results_free(&actual);
    coding_results_free(&expected);
    coding_problem_free(&problem);
}

TEST(the_cpu_codes_rows_by_their_observed_cells) {
    backend *on = backend_or_skip();
    enum { ROWS = 20, DIMENSIONS = 9 };
    for (size_t at = 0; at < 4; at++) {
        ev_coding_inference inference = at < 2 ? EV_CODING_TRUNCATION : EV_CODING_EVOLUTION;
        coding_problem problem = planted_problem(
            settings(binary_priors[at % 2], inference, DIMENSIONS, 12, 5, 3), ROWS, 1, 2);
        for (size_t cell = 0; cell < (ROWS - 2) * DIMENSIONS; cell++) {
            problem.values[cell] = cell < DIMENSIONS || cell % 4 == 0 ? NAN : problem.values[cell];
        }
        ev_coding_state *states = at < 2 ? NULL : fresh_states(&problem);
        coding_results actual = coding_results_for(&problem);
        ev_coding_pass pass = pass_into(&problem, &actual, (ev_coding_pass){.states = states});
        assert_false(attempt(&problem, &pass, NULL));
        assert_non_null(strstr(error.message, "missing cells"));
        if (on->device.kind == EV_DEVICE_CPU) {
            pass.sums = NULL;
            ASSERT_OK(attempt(&problem, &pass, NULL), error);
            coding_results expected = reference_expectation(&problem, NULL, states);
            assert_rows_agree(&problem, &actual, &expected, 2e-4);
            coding_results_free(&expected);
        }
        coding_results_free(&actual);
        free(states);
        coding_problem_free(&problem);
    }
}

static void assert_refused(coding_problem *problem, ev_coding_pass pass, const char *cause) {
    assert_false(attempt(problem, &pass, NULL));
    REQUIRE(strstr(error.message, cause), "\"%s\" does not say \"%s\"", error.message, cause);
}

TEST(what_is_outside_the_limits_is_refused) {
    backend_or_skip();
    coding_problem problem =
        planted_problem(settings(EV_CODING_BERNOULLI, EV_CODING_TRUNCATION, 3, 40, 2, 2), 1, 1, 1);
    const ev_coding_parameters valid = problem.parameters;
    const ev_coding_pass all = {.range.count = 1};
    assert_refused(&problem, (ev_coding_pass){.range = {NULL, 1, 1}}, "row 1");
    assert_refused(&problem, (ev_coding_pass){all.range, .candidates = (uint16_t[]){3, 40}},
                   "ascending");
    problem.parameters.candidates = 33;
    assert_refused(&problem, all, "candidates is 33");
    problem.parameters.candidates = 32;
    problem.parameters.most_active = 5;
    assert_refused(&problem, all, "subsets");
    problem.parameters = valid;
    problem.parameters.prior = EV_CODING_LAPLACE;
    assert_refused(&problem, all, "only be sampled");
    problem.parameters = valid;
    problem.parameters.inference = EV_CODING_EVOLUTION;
    assert_refused(&problem, all, "needs states");
    problem.parameters = valid;
    problem.parameters.variance = NAN;
    assert_refused(&problem, all, "variance");
    problem.parameters = valid;
    problem.activation[7] = 1;
    assert_refused(&problem, all, "activation of cause 7");
    problem.dictionary[4] = INFINITY;
    assert_refused(&problem, all, "cause 1 of the dictionary");
    coding_problem_free(&problem);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(four_states_give_the_worked_answers),
        cmocka_unit_test(eight_candidates_of_ten_and_five_active_make_221_states),
        cmocka_unit_test(truncation_matches_the_definition),
        cmocka_unit_test(each_prior_chooses_its_best_causes),
        cmocka_unit_test(exact_em_and_evolution_never_lower_the_free_energy),
        cmocka_unit_test(sampled_moments_approach_the_enumerated_ones),
        cmocka_unit_test(heavy_tailed_samples_approach_the_integrals),
        cmocka_unit_test(evolution_averages_over_the_best_states_that_it_finds),
        cmocka_unit_test(shards_and_groups_change_results_only_by_rounding),
        cmocka_unit_test(a_pass_repeats_until_its_iteration_or_keys_change),
        cmocka_unit_test(a_pass_of_several_chunks_matches_the_cpu),
        cmocka_unit_test(the_cpu_codes_rows_by_their_observed_cells),
        cmocka_unit_test(what_is_outside_the_limits_is_refused),
    };
    if (count > 1) {
        cmocka_set_test_filter(arguments[1]);
    }
    return run_on_every_backend(tests, EV_COUNT_OF(tests)) > 0;
}
