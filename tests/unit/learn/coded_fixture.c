#include "coded_fixture.h"

#include "check.h"
#include "evolvd/json.h"
#include "evolvd/random.h"

#include <string.h>

enum { NORMAL_COLUMNS = 20 };

static void write_normal_rows(bool shuffled, size_t rows, ev_random *random, ev_buffer *csv) {
    for (size_t i = 0; i < NORMAL_COLUMNS; i++) {
        ev_buffer_printf(csv, "x%zu,", i);
    }
    ev_buffer_printf(csv, "y\n");
    for (size_t row = 0; row < rows; row++) {
        double x[NORMAL_COLUMNS];
        for (size_t i = 0; i < NORMAL_COLUMNS; i++) {
            x[i] = ev_random_normal(random);
            ev_buffer_printf(csv, "%.4f,", x[i]);
        }
        bool positive = shuffled ? ev_random_below(random, 2) == 1 : x[0] * x[1] > x[2];
        ev_buffer_printf(csv, "%d\n", positive);
    }
}

static void write_mixed_rows(size_t rows, ev_random *random, ev_buffer *csv) {
    static const char *const jobs[] = {"cook", "pilot", "vet"};
    ev_buffer_printf(csv, "age,net pay,job,noise,w,y\n");
    for (size_t row = 0; row < rows; row++) {
        double age = 40 + 12 * ev_random_normal(random);
        double pay = ev_random_normal(random);
        size_t job = ev_random_below(random, EV_COUNT_OF(jobs));
        int label = (age + 3 * ev_random_normal(random) > 40) + 2 * (pay + 2 * (job == 1) > 0.7);
        ev_buffer_printf(csv, "%.0f,", age);
        if (row % 25 != 0) {
            ev_buffer_printf(csv, "%.0f", 30000 + 5000 * pay);
        }
        ev_buffer_printf(csv, ",%s,%.3f,%d,c%d\n", jobs[job], ev_random_unit(random),
                         label == 1 ? 9 : 1, label);
    }
}

ev_prepared *coded_prepare(coded_table kind, size_t rows, const char *fields) {
    ev_random random = ev_random_stream(11, 0);
    ev_buffer csv = {0};
    ev_buffer request = {0};
    if (kind == CODED_MIXED) {
        write_mixed_rows(rows, &random, &csv);
    } else {
        write_normal_rows(kind == CODED_SHUFFLED, rows, &random, &csv);
    }
    ev_buffer_printf(&request, "{'target': 'y', 'seed': 1, %s}", fields);
    REQUIRE(!csv.failed && !request.failed, "out of memory");
    ev_prepared *prepared = fixture_prepare(csv.data, request.data);
    ev_buffer_free(&csv);
    ev_buffer_free(&request);
    return prepared;
}

coded_run coded_train(ev_prepared *prepared, fixture_driver driver) {
    ev_error error;
    coded_run run = {prepared, fixture_run(prepared->method, &prepared->training, driver), NULL};
    run.summary = prepared->method->summarise(run.fit.model, &error);
    ASSERT_OK(run.summary, error);
    return run;
}

void coded_run_free(coded_run *run) {
    json_decref(run->summary);
    fixture_fit_free(&run->fit);
    ev_prepared_free(run->prepared);
}

json_t *coded_member(const coded_run *run, size_t index, const char *key) {
    const json_t *member = json_array_get(json_object_get(run->summary, "subproblems"), index);
    REQUIRE(json_object_get(member, key), "subproblem %zu has no %s", index, key);
    return json_object_get(member, key);
}

bool coded_has_warning(const coded_run *run, const char *code) {
    bool found = false;
    for (size_t i = 0; i < json_array_size(run->fit.result.warnings); i++) {
        const json_t *warning = json_array_get(run->fit.result.warnings, i);
        found = found || strcmp(ev_member_text(warning, "code"), code) == 0;
    }
    return found;
}
