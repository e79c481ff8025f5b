/* Whole sparse coding fits of a planted dictionary, on rows that are too many for a CSV file.
 *
 *     bench_coding_fit cpu|cuda ROWS DIMENSIONS CAUSES ACTIVE SIGMA PARAMS...
 *
 * ACTIVE is the causes in the mean row. Each PARAMS is JSON, and gets a fit of its own; the rows
 * have normal codes if the first names spike_and_slab. */
#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "fixture.h"
#include "learn/sparse_coding/fitted.h"
#include "learn/sparse_coding/learner.h"
#include "planted.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_PARAMS = 7 };

static void fit(planted *table, ev_stream *stream, const char *params) {
    planted_set_params(table, params);
    double began = ev_clock_seconds();
    fixture_fit run =
        fixture_run(&ev_sparse_coding_method, &table->training, (fixture_driver){.stream = stream});
    double seconds = ev_clock_seconds() - began;
    const ev_dictionary_model *model = run.model;
    const json_t *stats = run.result.stats;
    double iterations = json_number_value(ev_member(stats, "iterations"));
    printf(
        "%s\n    %zu of %zu causes found, sigma %.3f, %g revivals; %.2f s in all, %.4f s for each "
        "of %g iterations, of which repartitioning %.4f s\n",
        params, planted_found(table, model), table->recipe.causes, model->sigma,
        json_number_value(ev_member(stats, "revivals")), seconds, seconds / iterations, iterations,
        json_number_value(ev_member(stats, "repartition_seconds")) / iterations);
    (void)fflush(stdout);
    fixture_fit_free(&run);
}

int main(int count, char **arguments) {
    if (count <= FIRST_PARAMS) {
        (void)fputs(
            "usage: bench_coding_fit cpu|cuda ROWS DIMENSIONS CAUSES ACTIVE SIGMA PARAMS...\n",
            stderr);
        return 2;
    }
    ev_error error;
    ev_device device;
    ev_stream stream;
    ev_cpu_describe(&device);
    if ((strcmp(arguments[1], "cuda") == 0 && ev_cuda_list(&device, 1, &error) == 0) ||
        !ev_stream_open(&device, &stream, &error)) {
        (void)fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    planted *table =
        plant((planting){.rows = strtoul(arguments[2], NULL, 10),
                         .dimensions = strtoul(arguments[3], NULL, 10),
                         .causes = strtoul(arguments[4], NULL, 10),
                         .active = strtod(arguments[5], NULL),
                         .sigma = strtod(arguments[6], NULL),
                         .slab = strstr(arguments[FIRST_PARAMS], "spike_and_slab") != NULL});
    printf("%s, %zu threads\n", device.description, ev_parallel_threads());
    for (int i = FIRST_PARAMS; i < count; i++) {
        fit(table, &stream, arguments[i]);
    }
    planted_free(table);
    ev_stream_close(&stream);
    return 0;
}
