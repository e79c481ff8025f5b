/* How AutoClass's search shares its work, among ranks and among steps. */
#include "check.h"
#include "evolvd/parallel.h"
#include "fixture.h"
#include "learn/autoclass/search.h"
#include "made_table.h"
#include "ranks.h"

enum { RANKS = 3 };

static made_table *open_table(table_recipe recipe, const char *params) {
    made_table *table = make_table(recipe);
    ev_error error = {0};
    json_t *given = fixture_json(params);
    table->training.params =
        ev_params_resolve(&ev_autoclass_learner, given, &table->signature, &error);
    ASSERT_OK(table->training.params, error);
    json_decref(given);
    return table;
}

static void close_table(made_table *table) {
    json_decref((json_t *)table->training.params);
    made_table_free(table);
}

static ev_buffer search_on(const made_table *table, size_t ranks) {
    ev_buffer saved = {0};
    run_on_ranks(&ev_autoclass_method, &table->training, (rank_plan){ranks, .reopen = ranks > 1},
                 &saved);
    return saved;
}

static void assert_same_and_free(ev_buffer *alone, ev_buffer *shared) {
    assert_int_equal(shared->size, alone->size);
    assert_memory_equal(shared->data, alone->data, alone->size);
    ev_buffer_free(alone);
    ev_buffer_free(shared);
}

/* Towards a round's end, there are fewer tries than ranks. */
TEST(ranks_that_share_tries_end_as_one_process_does) {
    made_table *table = open_table((table_recipe){400, 6, .awkward = true, .weighted = true},
                                   "{'tries': 16, 'search_rows': 100, 'max_cycles': 24}");
    ev_buffer alone = search_on(table, 1);
    ev_buffer shared = search_on(table, RANKS);
    assert_same_and_free(&alone, &shared);
    close_table(table);
}

TEST(ranks_stay_in_step_wherever_a_time_limit_finds_them) {
    const ev_method *method = &ev_autoclass_method;
    made_table *table = open_table((table_recipe){400, 3, .weighted = true},
                                   "{'tries': 16, 'search_rows': 100, 'max_cycles': 24}");
    for (size_t steps = 0; steps < 6; steps++) {
        ev_buffer saved[2] = {0};
        for (size_t i = 0; i < 2; i++) {
            rank_plan plan = {i ? RANKS : 1, .reopen = true, .most_steps = steps};
            if (steps > 0) {
                run_on_ranks(method, &table->training, plan, &saved[i]);
            }
            plan = (rank_plan){plan.ranks, .reopen = true, .hurry = true};
            run_on_ranks(method, &table->training, plan, &saved[i]);
        }
        assert_same_and_free(&saved[0], &saved[1]);
    }
    close_table(table);
}

static const ev_device cpu = {.kind = EV_DEVICE_CPU, .name = "cpu"};

typedef struct opened {
    void *fit;
    ev_class_search *search;
    ev_stream stream;
} opened;

static opened open_search(const made_table *table, ev_bytes saved) {
    ev_error error = {0};
    void *fit = ev_autoclass_method.fit_open(&table->training, (ev_bytes){0}, &error);
    ASSERT_OK(fit, error);
    ev_class_search *search = ev_autoclass_method.task_open(fit, 0, saved, &error);
    ASSERT_OK(search, error);
    return (opened){fit, search, {.device = &cpu}};
}

static bool take_step(opened *it, double seconds, bool hurry) {
    ev_error error = {0};
    ev_step step = {.stream = &it->stream, .seconds = seconds, .hurry = hurry};
    ASSERT_OK(ev_class_search_step(it->search, &step, &error), error);
    return step.done;
}

static void close_search(const opened *it) {
    ev_autoclass_method.task_close(it->search);
    ev_autoclass_method.fit_close(it->fit);
}

static double final_score(const made_table *table, ev_bytes saved) {
    opened it = open_search(table, saved);
    assert_true(take_step(&it, INFINITY, false));
    double score = it.search->ranking.best[0]->score;
    close_search(&it);
    return score;
}

TEST(ranks_that_share_rows_score_them_all) {
    made_table *table = open_table((table_recipe){66000, 2, .weighted = true},
                                   "{'start': 'block', 'classes': 3, 'max_cycles': 3}");
    ev_buffer together = search_on(table, RANKS);
    ASSERT_NEAR(final_score(table, ev_buffer_bytes(&together)), final_score(table, (ev_bytes){0}),
                1e-3);
    ev_buffer_free(&together);
    close_table(table);
}

TEST(a_large_round_is_spread_over_steps_and_cut_short_in_a_hurry) {
    made_table *table = open_table((table_recipe){50000, 2, .weighted = false},
                                   "{'classes': 100, 'tries': 1000, 'search_rows': 50000}");
    ev_parallel_set_threads(1);
    opened it = open_search(table, (ev_bytes){0});
    assert_false(take_step(&it, 0, false));
    size_t begun = 0;
    for (size_t i = 0; i < it.search->batch_count; i++) {
        begun += it.search->batch[i]->cycles;
    }
    assert_in_range(begun, 1, it.search->batch_count - 1);
    assert_true(take_step(&it, 0, true));
    assert_int_equal(it.search->course.cycles, begun);
    close_search(&it);
    close_table(table);
}

TEST(tries_of_many_rows_are_brief_but_the_winner_converges) {
    made_table *table =
        open_table((table_recipe){2500, 3, .weighted = false}, "{'tries': 8, 'classes': 12}");
    opened it = open_search(table, (ev_bytes){0});
    size_t closing_steps = 0;
    while (!take_step(&it, 0, false)) {
        closing_steps += it.search->course.closing;
        ev_buffer saved = {0};
        ev_class_search_save(it.search, &saved);
        close_search(&it);
        it = open_search(table, ev_buffer_bytes(&saved));
        ev_buffer_free(&saved);
    }
    const ev_class_ranking *ranking = &it.search->ranking;
    assert_true(closing_steps > 0 && ranking->best[0]->calm_cycles == 3);
    assert_true(ranking->best[0]->cycles > 16 && ranking->best[1]->cycles <= 16);
    assert_int_equal(it.search->course.tries, 8);
    assert_in_range(it.search->course.cycles - ranking->best[0]->cycles, 7, 7 * 16);
    assert_true(ranking->best[0]->score == final_score(table, (ev_bytes){0}));
    close_search(&it);
    close_table(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_that_share_tries_end_as_one_process_does),
        cmocka_unit_test(ranks_stay_in_step_wherever_a_time_limit_finds_them),
        cmocka_unit_test(tries_of_many_rows_are_brief_but_the_winner_converges),
        cmocka_unit_test(ranks_that_share_rows_score_them_all),
        cmocka_unit_test(a_large_round_is_spread_over_steps_and_cut_short_in_a_hurry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
