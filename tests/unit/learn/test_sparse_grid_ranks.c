/* A sparse grid's search on several processes, for which threads stand in. */
#include "check.h"
#include "fixture.h"
#include "learn/sparse_grid/learner.h"
#include "made_table.h"
#include "ranks.h"

/* The rows make two blocks, so the first rank has none. */
enum { RANKS = 3, ROWS = 400 };

static void assert_ranks_agree(size_t classes, const char *params) {
    made_table *table = make_table((table_recipe){ROWS, 3, classes, .weighted = true});
    ev_error error;
    json_t *given = fixture_json(params);
    json_t *resolved = ev_params_resolve(&ev_sparse_grid_learner, given, &table->signature, &error);
    ASSERT_OK(resolved, error);
    table->training.params = resolved;
    ev_buffer alone = {0};
    ev_buffer shared = {0};
    run_on_ranks(&ev_sparse_grid_method, &table->training, (rank_plan){.ranks = 1}, &alone);
    run_on_ranks(&ev_sparse_grid_method, &table->training, (rank_plan){RANKS, .reopen = true},
                 &shared);
    assert_int_equal(shared.size, alone.size);
    assert_memory_equal(shared.data, alone.data, alone.size);
    ev_buffer_free(&alone);
    ev_buffer_free(&shared);
    json_decref(given);
    json_decref(resolved);
    made_table_free(table);
}

TEST(every_rank_ends_with_the_search_of_one_process) {
    assert_ranks_agree(0, "{'refinements': 2, 'iterations': 4}");
    assert_ranks_agree(3, "{'refinements': 1, 'iterations': 3}");
    assert_ranks_agree(2, "{'combination': true, 'level': 2, 'lambda': 0.01, 'iterations': 3}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rank_ends_with_the_search_of_one_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
