#include "forest_fixture.h"

#include "check.h"
#include "learn/labelled.h"

#include <stdio.h>
#include <string.h>

grown_forest forest_grow(const char *csv, const char *members) {
    char request[512];
    (void)snprintf(request, sizeof request, "{'learner': 'forest', 'target': 'y', %s}", members);
    grown_forest grown = {.prepared = fixture_prepare(csv, request)};
    grown.fit = fixture_run(grown.prepared->method, &grown.prepared->training, (fixture_driver){0});
    grown.forest = grown.fit.model;
    return grown;
}

void forest_free(grown_forest *grown) {
    fixture_fit_free(&grown->fit);
    ev_prepared_free(grown->prepared);
}

double *forest_outputs(const grown_forest *grown, const char *csv) {
    ev_error error;
    const ev_signature *signature = &grown->prepared->signature;
    ev_wanted_column *wanted = ev_wanted_inputs(signature, 0, &error);
    ASSERT_OK(wanted, error);
    ev_read_options options = {.wanted = wanted, .wanted_count = signature->input_count};
    ev_table *table = ev_table_read((ev_bytes){csv, strlen(csv)}, &options, &error);
    ASSERT_OK(table, error);
    double *outputs = fixture_outputs(&grown->fit, signature, table);
    ev_table_free(table);
    free(wanted);
    return outputs;
}

double forest_threshold(const ev_forest *forest, const ev_tree_split *split) {
    ev_cuts cuts = forest->cuts[split->column];
    size_t cut = split->limit - split->missing_left;
    return cut < cuts.count ? cuts.values[cut] : INFINITY;
}
