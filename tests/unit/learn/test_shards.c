#include "check.h"
#include "learn/shards.h"

#include <string.h>

enum { ROWS = 1003, BLOCK_ROWS = 10, DEVICES = 3 };

static const ev_device cpu = {.kind = EV_DEVICE_CPU};
static const ev_device gpu = {.kind = EV_DEVICE_CUDA};

/* Rows by shard, then how often each row was seen. */
enum { COUNTS = DEVICES + ROWS };

static bool count_rows(void *context, const ev_shard *shard, void *partial, ev_error *error) {
    const ev_summand *summand = context;
    for (size_t row = shard->first; row < shard->first + shard->count; row++) {
        const size_t places[] = {shard->index, DEVICES + row};
        for (size_t i = 0; i < EV_COUNT_OF(places); i++) {
            if (*summand == EV_SUM_DOUBLES) {
                ((double *)partial)[places[i]]++;
            } else {
                ((int64_t *)partial)[places[i]]++;
            }
        }
    }
    return (shard->count > 0 && shard->first % BLOCK_ROWS == 0) ||
           EV_FAIL(error, EV_ERR_INTERNAL, "a shard is empty, or begins inside a block");
}

static void pass(ev_shards shards, const ev_team *team, ev_summand summand, double *counts) {
    ev_error error;
    ev_step step = {.stream = team->streams, .team = team};
    int64_t sums[COUNTS];
    ASSERT_OK(ev_shards_sum(&shards, &step, summand, sums, COUNTS, count_rows, &summand, &error),
              error);
    memcpy(counts, sums, sizeof sums);
    for (size_t i = 0; summand == EV_SUM_INTEGERS && i < COUNTS; i++) {
        counts[i] = (double)sums[i];
    }
}

TEST(every_row_is_in_one_shard_of_one_process) {
    ev_stream streams[DEVICES] = {{.device = &gpu}, {.device = &gpu}, {.device = &cpu}};
    const size_t sizes[] = {1, BLOCK_ROWS, BLOCK_ROWS + 1, 57, ROWS};
    for (size_t test = 0; test < EV_COUNT_OF(sizes) * DEVICES * 4; test++) {
        ev_shards shards = {.rows = sizes[test % EV_COUNT_OF(sizes)], .block_rows = BLOCK_ROWS};
        ev_team team = {streams, .stream_count = test % DEVICES + 1, .ranks = test % 4 + 1};
        double seen[ROWS] = {0};
        for (; team.rank < team.ranks; team.rank++) {
            double counts[COUNTS];
            pass(shards, &team, EV_SUM_INTEGERS, counts);
            for (size_t row = 0; row < ROWS; row++) {
                seen[row] += counts[DEVICES + row];
            }
        }
        for (size_t row = 0; row < ROWS; row++) {
            ASSERT_NEAR(seen[row], row < shards.rows, 0);
        }
    }
}

TEST(speed_sets_the_shares_unless_that_would_change_a_repeatable_sum) {
    ev_stream streams[] = {{.device = &gpu}, {.device = &gpu}};
    ev_team team = {streams, .stream_count = 2, .ranks = 1};
    ev_shards shards = {1000, BLOCK_ROWS, {1, 4}, 10};
    double counts[COUNTS];
    pass(shards, &team, EV_SUM_INTEGERS, counts);
    ASSERT_NEAR(counts[0], 800, 0);
    pass(shards, &team, EV_SUM_DOUBLES, counts);
    ASSERT_NEAR(counts[0], 500, 0);
    streams[1].device = &cpu;
    pass(shards, &team, EV_SUM_DOUBLES, counts);
    ASSERT_NEAR(counts[1], 200, 0);
}

TEST(a_device_too_slow_for_a_block_is_tried_now_and_then) {
    ev_stream streams[] = {{.device = &gpu}, {.device = &cpu}};
    ev_team team = {streams, .stream_count = 2, .ranks = 1};
    size_t trials = 0;
    for (size_t passes = 100; passes < 600; passes++) {
        double counts[COUNTS];
        pass((ev_shards){1000, BLOCK_ROWS, {1, 500}, passes}, &team, EV_SUM_INTEGERS, counts);
        trials += counts[1] > 0;
    }
    assert_int_equal(trials, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_is_in_one_shard_of_one_process),
        cmocka_unit_test(speed_sets_the_shares_unless_that_would_change_a_repeatable_sum),
        cmocka_unit_test(a_device_too_slow_for_a_block_is_tried_now_and_then),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
