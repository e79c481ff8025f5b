#include "learn/gp/features.h"

#include "evolvd/parallel.h"
#include "learn/gp/column_features.h"

#include <stdlib.h>

/* Far beyond any threshold, yet a product of a few such values still fits a float. */
static const double largest_encoded = 1e6;

typedef struct derivation {
    const ev_signature *signature;
    const ev_examples *examples;
    ev_feature_options options;
    double *fills;
    ev_buffer *lists; /* of ev_feature: one list for each input, then one for the seeds */
} derivation;

static bool derive_column(void *context, size_t column, ev_error *error) {
    const derivation *job = context;
    ev_column_source source = {job->signature, job->examples, (uint32_t)column};
    return job->signature->inputs[column].type == EV_NUMBER
               ? ev_number_features(source, job->options, &job->fills[column], &job->lists[column],
                                    error)
               : ev_category_features(source, job->options.lookup_entries, &job->lists[column],
                                      error);
}

static bool derive_seeds(const derivation *job, ev_error *error) {
    ev_formula_inputs inputs = {job->examples->inputs, job->fills};
    for (size_t i = 0; i < json_array_size(job->options.seeds); i++) {
        ev_feature feature = {.seed = true};
        const char *text = json_string_value(json_array_get(job->options.seeds, i));
        if (!ev_formula_parse(text, job->signature, &feature.formula, error)) {
            ev_error_field(error, "params.seed_formulas");
            return false;
        }
        if (!ev_feature_add(feature, inputs, &job->lists[job->signature->input_count], error)) {
            return false;
        }
    }
    return true;
}

static void free_formulas(ev_feature *items, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ev_formula_free(&items[i].formula);
    }
}

bool ev_features_derive(const ev_signature *signature, const ev_examples *examples,
                        ev_feature_options options, ev_features *features, ev_error *error) {
    size_t list_count = signature->input_count + 1;
    *features = (ev_features){.fills = EV_NEW(double, signature->input_count, error)};
    derivation job = {signature, examples, options, features->fills,
                      EV_NEW(ev_buffer, list_count, error)};
    bool ok = job.fills && job.lists &&
              ev_parallel_for(signature->input_count, derive_column, &job, error) &&
              derive_seeds(&job, error);
    ev_buffer all = {0};
    for (size_t i = 0; job.lists && i < list_count; i++) {
        ev_buffer_append(&all, job.lists[i].data, job.lists[i].size);
        if (all.failed) {
            free_formulas((ev_feature *)job.lists[i].data, job.lists[i].size / sizeof(ev_feature));
        }
        ev_buffer_free(&job.lists[i]);
    }
    free(job.lists);
    features->items = (ev_feature *)all.data;
    features->count = all.size / sizeof(ev_feature);
    if (!ok || !ev_buffer_check(&all, error)) {
        ev_features_free(features);
        return false;
    }
    return true;
}

void ev_features_free(ev_features *features) {
    free_formulas(features->items, features->count);
    free(features->items);
    free(features->fills);
    *features = (ev_features){0};
}

typedef struct encoding {
    const ev_features *features;
    const ev_table *table;
    const size_t *rows;
    size_t count;
    float *values;
} encoding;

static bool encode_feature(void *context, size_t index, ev_error *error) {
    const encoding *job = context;
    const ev_feature *feature = &job->features->items[index];
    ev_formula_inputs inputs = {job->table, job->features->fills};
    double *raw = EV_NEW(double, job->table->rows, error);
    bool ok =
        raw && ev_formula_evaluate(&feature->formula, inputs, 0, job->table->rows, raw, error);
    for (size_t i = 0; ok && i < job->count; i++) {
        double value = (raw[job->rows ? job->rows[i] : i] - feature->centre) / feature->spread;
        job->values[index * job->count + i] =
            (float)(fabs(value) < largest_encoded ? value : copysign(largest_encoded, value));
    }
    free(raw);
    return ok;
}

bool ev_features_encode(const ev_features *features, const ev_table *table, const size_t *rows,
                        size_t count, float *values, ev_error *error) {
    encoding job = {features, table, rows, count, NULL};
    job.values = values;
    return ev_parallel_for(features->count, encode_feature, &job, error);
}
