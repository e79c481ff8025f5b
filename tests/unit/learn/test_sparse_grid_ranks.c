/* A sparse grid's search on several processes, for which threads stand in. */
#include "check.h"
#include "fixture.h"
#include "learn/sparse_grid/learner.h"
#include "made_table.h"

#include <pthread.h>
#include <string.h>

/* The rows make two blocks, so the first rank has none. */
enum { RANKS = 3, ROWS = 400, MOST_VALUES = 1024 };

static pthread_barrier_t meeting;
static uint64_t offered[RANKS][MOST_VALUES];
static size_t counts[RANKS];
static _Thread_local size_t own_rank;

static bool sum_over_threads(ev_summand summand, void *values, size_t count, ev_error *error) {
    if (summand != EV_SUM_INTEGERS || count > MOST_VALUES) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "a sum is too long, or not of integers");
    }
    memcpy(offered[own_rank], values, count * sizeof(uint64_t));
    counts[own_rank] = count;
    pthread_barrier_wait(&meeting);
    uint64_t sums[MOST_VALUES] = {0};
    bool in_step = true;
    for (size_t rank = 0; rank < RANKS; rank++) {
        in_step &= counts[rank] == count;
        for (size_t i = 0; i < count; i++) {
            sums[i] += offered[rank][i];
        }
    }
    memcpy(values, sums, count * sizeof(uint64_t));
    pthread_barrier_wait(&meeting);
    return in_step || EV_FAIL(error, EV_ERR_INTERNAL, "the ranks are out of step");
}

typedef struct process {
    const ev_training *training;
    size_t rank, ranks;
    ev_buffer saved;
    ev_error error;
    bool ok;
} process;

/* Only one rank's clock ends a step, and the task is reopened after each. */
static void *search(void *context) {
    static const ev_device cpu = {.kind = EV_DEVICE_CPU, .name = "cpu"};
    const ev_method *method = &ev_sparse_grid_method;
    process *own = context;
    own_rank = own->rank;
    ev_stream stream = {.device = &cpu};
    ev_team team = {&stream, 1, own->rank, own->ranks, own->ranks > 1 ? sum_over_threads : NULL};
    ev_step step = {.stream = &stream, .team = &team, .seconds = own->rank == 1 ? 0 : 1000};
    void *fit = method->fit_open(own->training, (ev_bytes){0}, &own->error);
    for (own->ok = fit != NULL; own->ok && !step.done;) {
        void *task = method->task_open(fit, 0, ev_buffer_bytes(&own->saved), &own->error);
        own->ok = task && method->task_step(task, &step, &own->error);
        ev_buffer_free(&own->saved);
        if (task) {
            method->task_save(task, &own->saved);
            method->task_close(task);
        }
    }
    if (fit) {
        method->fit_close(fit);
    }
    return NULL;
}

static void assert_ranks_agree(size_t classes, const char *params) {
    made_table *table = make_table((table_recipe){ROWS, 3, classes, .weighted = true});
    process alone = {&table->training, .ranks = 1};
    json_t *given = fixture_json(params);
    json_t *resolved =
        ev_params_resolve(&ev_sparse_grid_learner, given, &table->signature, &alone.error);
    ASSERT_OK(resolved, alone.error);
    table->training.params = resolved;
    search(&alone);
    ASSERT_OK(alone.ok, alone.error);

    process team[RANKS];
    pthread_t threads[RANKS];
    assert_int_equal(pthread_barrier_init(&meeting, NULL, RANKS), 0);
    for (size_t rank = 0; rank < RANKS; rank++) {
        team[rank] = (process){&table->training, .rank = rank, .ranks = RANKS};
        assert_int_equal(pthread_create(&threads[rank], NULL, search, &team[rank]), 0);
    }
    for (size_t rank = 0; rank < RANKS; rank++) {
        pthread_join(threads[rank], NULL);
        ASSERT_OK(team[rank].ok, team[rank].error);
        assert_int_equal(team[rank].saved.size, alone.saved.size);
        assert_memory_equal(team[rank].saved.data, alone.saved.data, alone.saved.size);
        ev_buffer_free(&team[rank].saved);
    }
    pthread_barrier_destroy(&meeting);
    ev_buffer_free(&alone.saved);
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
