/* Sparse coding fits without the daemon: ranks, repartitioning, slices and checkpoints. */
#include "check.h"
#include "fixture.h"
#include "learn/sparse_coding/repartition.h"
#include "learn/sparse_coding/search.h"
#include "planted.h"
#include "ranks.h"

#include <stdio.h>

static ev_error error;
static const ev_method *const method = &ev_sparse_coding_method;
static const planting small = {
    .rows = 203, .dimensions = 9, .causes = 7, .active = 2, .sigma = 0.5};

/* Frees `saved`. */
static ev_coding_outcome outcome_of(const planted *table, ev_buffer *saved) {
    ev_coding_problem problem = {0};
    ev_coding_outcome outcome = {0};
    ev_bytes bytes = ev_buffer_bytes(saved);
    ASSERT_OK(ev_coding_problem_open(&problem, &table->training, &error) &&
                  ev_coding_outcome_load(&outcome, &problem, &bytes, &error),
              error);
    assert_true(outcome.at.ended);
    ev_coding_problem_clear(&problem);
    ev_buffer_free(saved);
    return outcome;
}

static ev_coding_outcome fit_on(const planted *table, rank_plan plan) {
    ev_buffer saved = {0};
    run_on_ranks(method, &table->training, plan, &saved);
    return outcome_of(table, &saved);
}

/* Clears `actual`. */
static void assert_same_fit(const planted *table, ev_coding_outcome actual,
                            const ev_coding_outcome *expected) {
    const double rounding = 2e-4;
    for (size_t i = 0; i < table->recipe.causes * (table->recipe.dimensions + 1); i++) {
        ASSERT_NEAR(actual.best.dictionary[i], expected->best.dictionary[i], rounding);
    }
    ASSERT_NEAR(actual.best.at.variance, expected->best.at.variance, rounding);
    assert_int_equal(actual.at.iterations, expected->at.iterations);
    ev_coding_run_clear(&actual.best);
}

static void set_brief_params(planted *table, const char *kind, const char *repartition) {
    char params[256];
    (void)snprintf(params, sizeof params, "{'iterations': 4, 'tries': 2, 'repartition': '%s', %s}",
                   repartition, kind);
    planted_set_params(table, params);
}

static void assert_ranks_agree(planting recipe, const char *kind) {
    planted *table = plant(recipe);
    set_brief_params(table, kind, "static");
    ev_coding_outcome alone = fit_on(table, (rank_plan){.ranks = 1});
    assert_int_equal(alone.at.costs.traffic_bytes, 0);
    assert_same_fit(table, fit_on(table, (rank_plan){.ranks = 3}), &alone);
    ev_buffer saved = {0};
    run_on_ranks(method, &table->training, (rank_plan){3, .reopen = true, .most_steps = 2}, &saved);
    run_on_ranks(method, &table->training, (rank_plan){2, .reopen = true}, &saved);
    assert_same_fit(table, outcome_of(table, &saved), &alone);
    ev_coding_run_clear(&alone.best);
    planted_free(table);
}

TEST(ranks_change_a_fit_only_by_rounding_even_when_it_resumes_on_others) {
    const char *const kinds[] = {"'prior': 'bernoulli'", "'prior': 'spike_and_slab'",
                                 "'inference': 'sampling'", "'inference': 'evolution'",
                                 "'superposition': 'maximum'"};
    for (size_t i = 0; i < EV_COUNT_OF(kinds); i++) {
        assert_ranks_agree(small, kinds[i]);
    }
    planting gapped = small;
    gapped.missing = 0.1;
    assert_ranks_agree(gapped, kinds[0]);
    planting fewer_blocks_than_ranks = small;
    fewer_blocks_than_ranks.rows = 30;
    assert_ranks_agree(fewer_blocks_than_ranks, kinds[3]);
}

/* The sums, the rows' evidence and the vote on ending the step. */
static size_t words_of_every_iteration(void) {
    return 2 + small.causes * (1 + small.dimensions + small.causes) + small.rows + 1;
}

TEST(repartitioning_changes_a_fit_only_by_rounding_and_global_adds_traffic) {
    const char *const kind = "'prior': 'spike_and_slab', 'candidates': 3, 'start': 'rows'";
    const char *const ways[] = {"static", "local", "global"};
    planted *table = plant(small);
    set_brief_params(table, kind, ways[0]);
    ev_coding_outcome alone = fit_on(table, (rank_plan){.ranks = 1});
    for (size_t way = 0; way < EV_COUNT_OF(ways); way++) {
        set_brief_params(table, kind, ways[way]);
        ev_coding_outcome shared = fit_on(table, (rank_plan){.ranks = 4});
        /* Choosing is a pass, whose sum is one word. */
        size_t candidate_words = way == EV_REPARTITION_GLOBAL ? 1 + (3 * small.rows + 3) / 4 : 0;
        assert_int_equal(shared.at.costs.traffic_bytes / shared.at.iterations,
                         8 * (words_of_every_iteration() + candidate_words));
        assert_int_equal(shared.at.costs.repartition_seconds > 0, way > 0);
        assert_same_fit(table, shared, &alone);
    }
    ev_coding_run_clear(&alone.best);
    planted_free(table);
}

static size_t words_beyond_every_iterations(planted *table, const char *kind) {
    set_brief_params(table, kind, "static");
    ev_coding_outcome shared = fit_on(table, (rank_plan){.ranks = 2});
    ev_coding_run_clear(&shared.best);
    return shared.at.costs.traffic_bytes / 8 - shared.at.iterations * words_of_every_iteration();
}

TEST(traffic_counts_missing_cells_and_expansions) {
    planting gapped = small;
    gapped.missing = 0.1;
    planted *table = plant(gapped);
    ev_coding_problem problem = {0};
    ASSERT_OK(ev_coding_problem_open(&problem, &table->training, &error), error);
    assert_true(problem.hole_count > 0);
    /* Each of the two tries draws them once. */
    assert_int_equal(words_beyond_every_iterations(table, "'prior': 'bernoulli'"),
                     2 * problem.hole_count);
    ev_coding_problem_clear(&problem);
    planted_free(table);

    table = plant(small);
    /* Each try expands in the first 80% of its iterations, which is three. */
    assert_int_equal(words_beyond_every_iterations(table, "'prior': 'laplace'"),
                     2 * small.causes * (small.causes + 1) * 2 * 3);
    planted_free(table);
}

TEST(groups_are_kept_together_but_one_that_is_too_large_is_split) {
    enum { ROWS = 400, SHARDS = 4, SETS = 11 };
    uint16_t chosen[ROWS][2];
    for (size_t row = 0; row < ROWS; row++) { /* three rows in four have the same set */
        chosen[row][0] = 0;
        chosen[row][1] = row % 4 ? SETS : 1 + row / 4 % (SETS - 1);
    }
    ev_row_groups groups = {0};
    ASSERT_OK(ev_group_rows(&groups, chosen[0], 2, 0, ROWS, &error), error);
    size_t cost = groups.costs[ROWS] / SHARDS + 1;
    size_t seen[ROWS] = {0};
    size_t factorisations = 0;
    for (size_t shard = 0; shard < SHARDS; shard++) {
        ev_coding_range part = ev_row_groups_part(&groups, shard * cost, cost);
        assert_in_range(part.count, 70, 115);
        for (const size_t *row = part.list + part.first, *first = row; row < first + part.count;
             row++) {
            seen[*row]++;
            factorisations += row == first || chosen[row[0]][1] != chosen[row[-1]][1];
        }
    }
    assert_in_range(factorisations, SETS, SETS + SHARDS - 1);
    for (size_t row = 0; row < ROWS; row++) {
        assert_int_equal(seen[row], 1);
    }
    ev_row_groups_clear(&groups);
}

TEST(an_iteration_of_several_slices_is_saved_between_them) {
    planted *table = plant((planting){1000, 8, 16, .active = 2, .sigma = 0.5});
    planted_set_params(table, "{'prior': 'spike_and_slab', 'candidates': 16, 'most_active': 7, "
                              "'iterations': 1, 'tries': 1}");
    fixture_fit sliced = fixture_run(method, &table->training, (fixture_driver){.reopen = true});
    assert_int_equal(sliced.steps, 2);
    ev_coding_outcome whole = fit_on(table, (rank_plan){.ranks = 2});
    ev_buffer saved = {0};
    run_on_ranks(method, &table->training, (rank_plan){1, .reopen = true, .most_steps = 1}, &saved);
    run_on_ranks(method, &table->training, (rank_plan){.ranks = 3}, &saved);
    assert_same_fit(table, outcome_of(table, &saved), &whole);
    ev_coding_run_clear(&whole.best);
    fixture_fit_free(&sliced);
    planted_free(table);
}

TEST(reopening_after_every_step_changes_no_bit) {
    const char *const kinds[] = {"{'iterations': 14, 'tries': 2, 'inference': 'evolution'}",
                                 "{'iterations': 14, 'tries': 2, 'superposition': 'occlusion'}",
                                 "{'iterations': 6, 'tries': 1, 'prior': 'cauchy'}"};
    planting gapped = small;
    gapped.missing = 0.05;
    planted *table = plant(gapped);
    for (size_t i = 0; i < EV_COUNT_OF(kinds); i++) {
        planted_set_params(table, kinds[i]);
        fixture_fit straight = fixture_run(method, &table->training, (fixture_driver){0});
        fixture_fit broken =
            fixture_run(method, &table->training, (fixture_driver){.reopen = true});
        fixture_assert_same_model(&straight, &broken);
        fixture_fit_free(&straight);
        fixture_fit_free(&broken);
    }
    planted_free(table);
}

TEST(a_checkpoint_that_is_cut_short_is_refused) {
    planted *table = plant(small);
    set_brief_params(table, "'inference': 'evolution'", "static");
    ev_buffer saved = {0};
    run_on_ranks(method, &table->training, (rank_plan){1, .reopen = true, .most_steps = 5}, &saved);
    void *fit = method->fit_open(&table->training, (ev_bytes){0}, &error);
    ASSERT_OK(fit, error);
    for (size_t size = saved.size - 1; size > 0; size /= 3) {
        assert_null(method->task_open(fit, 0, (ev_bytes){saved.data, size}, &error));
        assert_int_equal(error.code, EV_ERR_DAMAGED);
    }
    assert_null(method->fit_open(&table->training, ev_buffer_bytes(&saved), &error));
    assert_int_equal(error.code, EV_ERR_DAMAGED);
    method->fit_close(fit);
    ev_buffer_free(&saved);
    planted_free(table);
}

TEST(many_causes_survive_the_usual_heat_and_reviving_finds_those_that_em_misses) {
    planted *table = plant((planting){1500, 48, 48, .active = 2, .sigma = 0.5});
    const char *const ways[] = {"{'tries': 1, 'iterations': 50, 'revive': false}",
                                "{'tries': 1, 'iterations': 50}"};
    size_t found[2];
    for (size_t way = 0; way < 2; way++) {
        planted_set_params(table, ways[way]);
        fixture_fit fit = fixture_run(method, &table->training, (fixture_driver){0});
        found[way] = planted_found(table, fit.model);
        fixture_fit_free(&fit);
    }
    assert_in_range(found[1], 46, 48);
    assert_in_range(found[0], 0, found[1] - 1);
    planted_free(table);
}

TEST(causes_of_a_wide_table_do_not_split_its_patterns_among_them) {
    planted *table = plant((planting){600, 2000, 24, .active = 0.5, .sigma = 0.3});
    planted_set_params(table, "{'tries': 1, 'iterations': 30}");
    fixture_fit fit = fixture_run(method, &table->training, (fixture_driver){0});
    assert_in_range(planted_found(table, fit.model), 20, 24);
    fixture_fit_free(&fit);
    planted_free(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_change_a_fit_only_by_rounding_even_when_it_resumes_on_others),
        cmocka_unit_test(repartitioning_changes_a_fit_only_by_rounding_and_global_adds_traffic),
        cmocka_unit_test(traffic_counts_missing_cells_and_expansions),
        cmocka_unit_test(groups_are_kept_together_but_one_that_is_too_large_is_split),
        cmocka_unit_test(an_iteration_of_several_slices_is_saved_between_them),
        cmocka_unit_test(reopening_after_every_step_changes_no_bit),
        cmocka_unit_test(a_checkpoint_that_is_cut_short_is_refused),
        cmocka_unit_test(
            many_causes_survive_the_usual_heat_and_reviving_finds_those_that_em_misses),
        cmocka_unit_test(causes_of_a_wide_table_do_not_split_its_patterns_among_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
