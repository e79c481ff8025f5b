#include "check.h"
#include "coded_fixture.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "learn/gp/coded/shared_search.h"

#include <string.h>

static const ev_device cpu = {.kind = EV_DEVICE_CPU, .name = "cpu"};

/* One class has no rows. The code has every way to give the classes three sides. */
TEST(a_members_auc_from_the_pairs_is_its_auc_by_sorting) {
    enum { CLASSES = 5, MEMBERS = 243, ROWS = 200 };
    static const size_t starts[CLASSES + 1] = {0, 3, 120, 120, 140, ROWS};
    double scores[ROWS];
    int32_t labels[ROWS];
    ev_random random = ev_random_stream(1, 0);
    for (size_t row = 0, label = 0; row < ROWS; row++) {
        while (row >= starts[label + 1]) {
            label++;
        }
        labels[row] = (int32_t)label;
        scores[row] = round((double)(label % 3) + 2 * ev_random_normal(&random));
    }
    ev_error error;
    double pairs[CLASSES * CLASSES];
    for (size_t high = 1; high < CLASSES; high++) {
        for (size_t low = 0; low < high; low++) {
            int8_t sides[CLASSES] = {0};
            sides[high] = 1;
            sides[low] = -1;
            ev_binary_rows rows = {ROWS, scores, .labels = labels, .sides = sides};
            ASSERT_OK(ev_auc(&rows, &pairs[ev_pair_count(high) + low], &error), error);
        }
    }
    int8_t sides[MEMBERS * CLASSES];
    for (size_t member = 0; member < MEMBERS; member++) {
        for (size_t c = 0, digits = member; c < CLASSES; c++, digits /= 3) {
            sides[member * CLASSES + c] = (int8_t)((int)(digits % 3) - 1);
        }
    }
    ev_code code = {CLASSES, MEMBERS, sides};
    ev_member_aucs mixer;
    float leads[MEMBERS];
    ASSERT_OK(
        ev_member_aucs_open(&mixer, &code, &(ev_feature_matrix){.class_starts = starts}, &error),
        error);
    ev_member_leads(&mixer, pairs, leads);
    for (size_t member = 0; member < MEMBERS; member++) {
        ev_binary_rows rows = {ROWS, scores, .labels = labels,
                               .sides = ev_code_sides(&code, member)};
        double auc = 0;
        ASSERT_OK(ev_auc(&rows, &auc, &error), error);
        ASSERT_NEAR(0.5 + leads[member], auc, 1e-7);
    }
    ev_member_aucs_close(&mixer);
}

TEST(an_elite_keeps_the_best_and_the_shortest_of_equals) {
    static const struct {
        float lead;
        uint32_t length;
        bool taken;
    } offers[] = {{0.1F, 5, true},   {-0.3F, 9, true}, {0.3F, 9, false}, {0.2F, 5, true},
                  {0.05F, 1, false}, {0.3F, 7, true},  {0.25F, 5, true}, {0.2F, 3, true}};
    ev_elites elites;
    ev_error error;
    ASSERT_OK(ev_elites_open(&elites, 2, 3, &error), error);
    for (uint32_t i = 0; i < EV_COUNT_OF(offers); i++) {
        ev_place place = {offers[i].lead, 0, offers[i].length, i};
        assert_int_equal(ev_elites_offer(&elites, 1, place), offers[i].taken);
    }
    assert_int_equal(elites.counts[0], 0);
    assert_int_equal(elites.counts[1], 3);
    for (size_t rank = 0; rank < 3; rank++) {
        assert_int_equal(ev_elite(&elites, 1)[rank].first, 5 + rank);
    }
    ev_elites_close(&elites);
}

static json_int_t stat_of(const coded_run *run, const char *name) {
    return json_integer_value(json_object_get(run->fit.result.stats, name));
}

#define RACED                                                                             \
    "'weight': 'w', 'params': {'strategy': 'ova', 'search': 'shared', 'population': 50, " \
    "'generations': 3, 'decoder': 'hamming'}"

TEST(a_race_skips_work_is_counted_apart_and_survives_resuming) {
    enum { ROWS = 24000, SEARCHED = ROWS / 8 * 7 };
    ev_parallel_set_threads(3);
    coded_run whole = coded_train(coded_prepare(CODED_MIXED, ROWS, RACED), (fixture_driver){0});
    ev_parallel_set_threads(1);
    coded_run broken = coded_train(coded_prepare(CODED_MIXED, ROWS, RACED),
                                   (fixture_driver){.reopen = true, .backwards = true});
    fixture_assert_same_model(&whole.fit, &broken.fit);
    assert_true(json_equal(whole.fit.result.stats, broken.fit.result.stats));
    assert_string_equal(ev_member_text(whole.fit.result.stats, "search"), "shared");
    json_int_t scored = stat_of(&whole, "evaluations");
    assert_in_range(scored, 200, 2 * 50 * 3);
    assert_in_range(stat_of(&whole, "raced_out"), 10, scored - 2 * 50);
    assert_true(stat_of(&whole, "duplicates") > 0);
    assert_true(stat_of(&whole, "skipped_node_evaluations") >
                stat_of(&whole, "raced_out") * SEARCHED);
    assert_true(json_number_value(coded_member(&whole, 0, "auc")) > 0.8);
    coded_run_free(&whole);
    coded_run_free(&broken);
}

/* With programs of one node, every count is known from the number of programs. */
TEST(node_evaluations_are_those_done) {
    static const char *const requests[] = {
        "'validation': 0, 'params': {'strategy': 'ova', 'max_nodes': 1, 'population': 20, "
        "'search': 'shared'}",
        "'validation': 0, 'params': {'strategy': 'ova', 'max_nodes': 1, 'population': 20, "
        "'search': 'separate'}"};
    for (size_t i = 0; i < EV_COUNT_OF(requests); i++) {
        coded_run run =
            coded_train(coded_prepare(CODED_MIXED, 200, requests[i]), (fixture_driver){0});
        assert_string_equal(run.fit.result.stop_reason, "converged");
        assert_true(stat_of(&run, "duplicates") > 0);
        assert_int_equal(stat_of(&run, "node_evaluations"), 200 * stat_of(&run, "evaluations"));
        assert_int_equal(stat_of(&run, "skipped_node_evaluations"),
                         200 * stat_of(&run, "duplicates"));
        coded_run_free(&run);
    }
}

TEST(the_search_is_shared_by_default_only_for_refitted_ecoc) {
    static const char *const cases[][2] = {
        {"'params': {'strategy': 'ecoc'}", "shared"},
        {"'params': {'strategy': 'ecoc_filtered', 'auc': 'paper'}", "shared"},
        {"'params': {'strategy': 'ecoc', 'cost_fn': 3}", "separate"},
        {"'params': {'strategy': 'ova'}", "separate"}};
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        ev_prepared *prepared = coded_prepare(CODED_MIXED, 40, cases[i][0]);
        assert_string_equal(ev_member_text(prepared->training.params, "search"), cases[i][1]);
        ev_prepared_free(prepared);
    }
}

TEST(beyond_the_most_classes_the_searches_are_separate_and_say_so) {
    for (size_t excess = 0; excess < 2; excess++) {
        ev_buffer csv = {0};
        ev_buffer_printf(&csv, "x,y\n");
        for (size_t row = 0; row < 8 * (EV_PAIRS_MAX_CLASSES + excess); row++) {
            ev_buffer_printf(&csv, "%zu,c%zu\n", row, row / 8);
        }
        coded_run run = coded_train(
            fixture_prepare(
                csv.data,
                "{'target': 'y', 'params': {'strategy': 'ecoc', 'members': 9, "
                "'search': 'shared', 'population': 9, 'generations': 2, 'decoder': 'hamming'}}"),
            (fixture_driver){0});
        assert_string_equal(ev_member_text(run.fit.result.stats, "search"),
                            excess ? "separate" : "shared");
        assert_int_equal(coded_has_warning(&run, "searched_separately"), excess);
        coded_run_free(&run);
        ev_buffer_free(&csv);
    }
}

static void run_generation(const ev_method *method, void *fit) {
    enum { MOST_BROODS = 3 };
    ev_buffer saved[MOST_BROODS] = {{0}};
    ev_bytes results[MOST_BROODS];
    ev_error error;
    size_t count = method->plan(fit).task_count;
    REQUIRE(count <= MOST_BROODS, "%zu broods", count);
    for (size_t i = 0; i < count; i++) {
        void *task = method->task_open(fit, i, (ev_bytes){0}, &error);
        ASSERT_OK(task, error);
        ev_stream stream = {.device = &cpu};
        ev_step step = {.stream = &stream, .seconds = 1e6};
        ASSERT_OK(method->task_step(task, &step, &error), error);
        method->task_save(task, &saved[i]);
        method->task_close(task);
        results[i] = ev_buffer_bytes(&saved[i]);
    }
    ASSERT_OK(method->absorb(fit, results, false, &error), error);
    for (size_t i = 0; i < count; i++) {
        ev_buffer_free(&saved[i]);
    }
}

/* A changed number may well be a possible state; then the search must merely go on safely. */
TEST(a_damaged_search_is_refused) {
    ev_prepared *prepared = coded_prepare(
        CODED_MIXED, 60,
        "'params': {'strategy': 'ova', 'search': 'shared', 'population': 12, 'target_auc': 1}");
    const ev_method *method = prepared->method;
    ev_error error;
    ev_buffer saved = {0};
    void *fit = method->fit_open(&prepared->training, (ev_bytes){0}, &error);
    ASSERT_OK(fit, error);
    run_generation(method, fit);
    method->fit_save(fit, &saved);
    method->fit_close(fit);
    ev_random random = ev_random_stream(1, 0);
    size_t refused = 0;
    for (size_t trial = 0; trial < 300; trial++) {
        size_t place = 2 + ev_random_below(&random, saved.size - 2);
        assert_null(method->fit_open(&prepared->training, (ev_bytes){saved.data, place}, &error));
        assert_int_equal(error.code, EV_ERR_DAMAGED);
        char original = saved.data[place];
        saved.data[place] = (char)ev_random_bits(&random);
        fit = method->fit_open(&prepared->training, ev_buffer_bytes(&saved), &error);
        saved.data[place] = original;
        refused += !fit;
        if (fit) {
            run_generation(method, fit);
            method->fit_close(fit);
        }
    }
    assert_in_range(refused, 50, 299);
    ev_buffer_free(&saved);
    ev_prepared_free(prepared);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_members_auc_from_the_pairs_is_its_auc_by_sorting),
        cmocka_unit_test(an_elite_keeps_the_best_and_the_shortest_of_equals),
        cmocka_unit_test(a_race_skips_work_is_counted_apart_and_survives_resuming),
        cmocka_unit_test(node_evaluations_are_those_done),
        cmocka_unit_test(the_search_is_shared_by_default_only_for_refitted_ecoc),
        cmocka_unit_test(beyond_the_most_classes_the_searches_are_separate_and_say_so),
        cmocka_unit_test(a_damaged_search_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
