#include "learn/scores.h"

#include "evolvd/parallel.h"
#include "learn/blob.h"
#include "learn/classes.h"
#include "learn/labelled.h"
#include "learn/output_layout.h"
#include "learn/params.h"

#include <stdlib.h>
#include <string.h>

typedef struct blocks {
    const ev_model *model;
    const ev_table *table;
    size_t first;
    size_t count;
    size_t block_rows;
    size_t width;
    double *outputs;
} blocks;

static bool predict_block(void *context, size_t index, ev_error *error) {
    const blocks *all = context;
    size_t start = index * all->block_rows;
    return all->model->method->predict(all->model->fitted, all->table, all->first + start,
                                       ev_min_size(all->block_rows, all->count - start),
                                       all->outputs + start * all->width, error);
}

size_t ev_predict_block_rows(const ev_model *model) {
    const ev_method *method = model->method;
    return method->block_rows ? method->block_rows(model->fitted, EV_PREDICT_BLOCK_ROWS)
                              : EV_PREDICT_BLOCK_ROWS;
}

bool ev_predict_rows(const ev_model *model, const ev_table *table, size_t first, size_t count,
                     double *outputs, ev_error *error) {
    blocks all = {.model = model, .table = table, .first = first, .count = count};
    all.outputs = outputs;
    all.width = ev_lay_out_outputs(model).width;
    size_t even_share = count / ev_parallel_threads();
    all.block_rows =
        ev_max_size(EV_PREDICT_BLOCK_ROWS, ev_min_size(even_share, ev_predict_block_rows(model)));
    size_t block_count = (count + all.block_rows - 1) / all.block_rows;
    return ev_parallel_for(block_count, predict_block, &all, error);
}

double *ev_predict_table(const ev_model *model, const ev_table *table, ev_error *error) {
    double *outputs =
        ev_allocate(table->rows, ev_lay_out_outputs(model).width * sizeof(double), error);
    if (outputs && !ev_predict_rows(model, table, 0, table->rows, outputs, error)) {
        free(outputs);
        return NULL;
    }
    return outputs;
}

void ev_scores_free(ev_scores *scores) {
    if (!scores) {
        return;
    }
    free((void *)scores->scored.outputs);
    free((void *)scores->scored.labels);
    free((void *)scores->scored.targets);
    free((void *)scores->scored.weights);
    json_decref(scores->rows_used);
    free(scores);
}

static size_t output_bytes(const ev_scored_rows *scored) {
    return ev_max_size(scored->class_count, 1) * sizeof(double);
}

/* An array that is absent stays so; `*ok` turns false if memory runs out. */
static void *copy_rows(const void *items, size_t item_size, const uint8_t *left_out, size_t kept,
                       bool *ok, ev_error *error) {
    char *copy = items ? ev_allocate(kept, item_size, error) : NULL;
    *ok = *ok && (copy || !items);
    for (size_t row = 0, done = 0; copy && done < kept; row++) {
        if (!left_out || !left_out[row]) {
            memcpy(copy + done++ * item_size, (const char *)items + row * item_size, item_size);
        }
    }
    return copy;
}

ev_scores *ev_scores_copy(const ev_scored_rows *scored, const uint8_t *left_out,
                          const json_t *rows_used, ev_error *error) {
    ev_scores *scores = EV_NEW(ev_scores, 1, error);
    if (!scores) {
        return NULL;
    }
    size_t kept = scored->rows;
    for (size_t row = 0; left_out && row < scored->rows; row++) {
        kept -= left_out[row] != 0;
    }
    bool ok = true;
    ev_scored_rows *copy = &scores->scored;
    copy->rows = kept;
    copy->class_count = scored->class_count;
    copy->outputs = copy_rows(scored->outputs, output_bytes(scored), left_out, kept, &ok, error);
    copy->labels = copy_rows(scored->labels, sizeof(int32_t), left_out, kept, &ok, error);
    copy->targets = copy_rows(scored->targets, sizeof(double), left_out, kept, &ok, error);
    copy->weights = copy_rows(scored->weights, sizeof(double), left_out, kept, &ok, error);
    scores->rows_used = ev_json_checked(json_deep_copy(rows_used), error);
    if (!ok || !scores->rows_used ||
        !ev_json_set(scores->rows_used, "rows", json_integer((json_int_t)kept), error)) {
        ev_scores_free(scores);
        return NULL;
    }
    return scores;
}

/* Regression's rows are all of one stratum, as are those of unknown classes. */
static size_t stratum_of(const ev_scored_rows *scored, size_t row) {
    return scored->labels ? (size_t)(scored->labels[row] + 1) : 0;
}

/* The most rows that one stratum may keep if all together may keep `max_rows`. */
static size_t stratum_quota(const size_t *sizes, size_t strata, size_t max_rows) {
    size_t quota = 1;
    for (size_t step = max_rows; step > 0;) {
        size_t total = 0;
        for (size_t i = 0; i < strata; i++) {
            total += ev_min_size(sizes[i], quota + step);
        }
        quota += total <= max_rows ? step : 0;
        step = total <= max_rows ? step : step / 2;
    }
    return quota;
}

static void choose_sample(const ev_scored_rows *scored, size_t max_rows, uint8_t *left_out,
                          double *weights) {
    size_t sizes[EV_MAX_CLASSES + 1] = {0};
    size_t seen[EV_MAX_CLASSES + 1] = {0};
    for (size_t row = 0; row < scored->rows; row++) {
        sizes[stratum_of(scored, row)]++;
    }
    size_t quota = stratum_quota(sizes, scored->class_count + 1, max_rows);
    for (size_t row = 0; row < scored->rows; row++) {
        size_t size = sizes[stratum_of(scored, row)];
        size_t place = seen[stratum_of(scored, row)]++;
        size_t kept = ev_min_size(size, quota);
        left_out[row] = place * kept % size >= kept;
        weights[row] = ev_scored_weight(scored, row) * (double)size / (double)kept;
    }
}

ev_scores *ev_scores_sample(const ev_scored_rows *scored, size_t max_rows, const json_t *rows_used,
                            ev_error *error) {
    if (scored->rows <= max_rows) {
        return ev_scores_copy(scored, NULL, rows_used, error);
    }
    uint8_t *left_out = EV_NEW(uint8_t, scored->rows, error);
    double *weights = EV_NEW(double, scored->rows, error);
    ev_scores *sample = NULL;
    if (left_out && weights) {
        choose_sample(scored, max_rows, left_out, weights);
        ev_scored_rows reweighted = *scored;
        reweighted.weights = weights;
        sample = ev_scores_copy(&reweighted, left_out, rows_used, error);
    }
    free(left_out);
    free(weights);
    if (sample && !ev_json_set(sample->rows_used, "sampled_from",
                               json_integer((json_int_t)scored->rows), error)) {
        ev_scores_free(sample);
        return NULL;
    }
    return sample;
}

void ev_scores_save(const ev_scored_rows *scored, const json_t *rows_used, ev_buffer *out) {
    uint64_t rows = scored->rows;
    uint8_t weighted = scored->weights != NULL;
    ev_blob_begin(out);
    ev_blob_put_json(out, rows_used);
    EV_BUFFER_PUT(out, rows);
    EV_BUFFER_PUT(out, weighted);
    if (scored->class_count) {
        ev_buffer_append(out, scored->labels, rows * sizeof(int32_t));
    } else {
        ev_buffer_append(out, scored->targets, rows * sizeof(double));
    }
    ev_buffer_append(out, scored->weights, weighted ? rows * sizeof(double) : 0);
    ev_buffer_append(out, scored->outputs, rows * output_bytes(scored));
    ev_blob_end(out, EV_BLOB_SCORES);
}

static bool take_arrays(ev_bytes *bytes, ev_scored_rows *scored, ev_error *error) {
    uint64_t rows = 0;
    uint8_t weighted = 0;
    if (!EV_BYTES_TAKE(bytes, rows, error) || !EV_BYTES_TAKE(bytes, weighted, error)) {
        return false;
    }
    scored->rows = rows;
    if (scored->class_count) {
        scored->labels = ev_bytes_take_array(bytes, rows, sizeof(int32_t), error);
    } else {
        scored->targets = ev_bytes_take_array(bytes, rows, sizeof(double), error);
    }
    scored->weights = weighted ? ev_bytes_take_array(bytes, rows, sizeof(double), error) : NULL;
    scored->outputs = ev_bytes_take_array(bytes, rows, output_bytes(scored), error);
    if (!(scored->labels || scored->targets) || (weighted && !scored->weights) ||
        !scored->outputs) {
        return false;
    }
    bool suits = bytes->size == 0;
    for (size_t row = 0; suits && scored->labels && row < rows; row++) {
        suits = scored->labels[row] < (int32_t)scored->class_count;
    }
    return suits || EV_FAIL(error, EV_ERR_DAMAGED, "the held-out scores are another model's");
}

bool ev_require_target(const ev_model *model, ev_error *error) {
    return ev_has_target(model->signature.task) ||
           EV_FAIL(error, EV_ERR_INVALID,
                   "curves and operating points need a target, and this model has none");
}

bool ev_require_held_out(ev_bytes blob, ev_error *error) {
    if (blob.size == 0) {
        (void)EV_FAIL_FIELD(error, "dataset", "this model was imported without its held-out rows");
        ev_error_hint(error, "give the id of a dataset that has the target");
    }
    return blob.size > 0;
}

ev_scores *ev_scores_load(const ev_model *model, ev_bytes bytes, ev_error *error) {
    ev_scores *scores =
        ev_require_held_out(bytes, error) && ev_blob_open(&bytes, EV_BLOB_SCORES, error)
            ? EV_NEW(ev_scores, 1, error)
            : NULL;
    if (!scores) {
        return NULL;
    }
    scores->scored.class_count = model->signature.class_count;
    scores->rows_used = ev_blob_take_json(&bytes, error);
    if (!scores->rows_used || !take_arrays(&bytes, &scores->scored, error)) {
        ev_scores_free(scores);
        return NULL;
    }
    return scores;
}

json_t *ev_rows_used(const char *source, size_t rows, bool optimistic, ev_error *error) {
    return ev_json_checked(json_pack("{ss sI sb}", "source", source, "rows", (json_int_t)rows,
                                     "optimistic", optimistic),
                           error);
}

json_t *ev_metrics_of_rows(const ev_scored_rows *scored, const json_t *rows_used, ev_error *error) {
    json_t *metrics = ev_metrics(scored, error);
    json_t *all = metrics ? json_deep_copy(rows_used) : NULL;
    bool ok = metrics && (json_object_update_new(all, metrics) == 0 || EV_OUT_OF_MEMORY(error));
    return ev_json_if(ok, all);
}

ev_examples *ev_examples_of_table(const ev_model *model, const ev_source *source,
                                  const char *dataset, json_t **rows_used, ev_error *error) {
    const json_t *request = json_object_get(model->description, "request");
    ev_labelled_read read = {.request = request,
                             .source = source,
                             .part = "dataset",
                             .missing = ev_member(model->description, "missing")};
    ev_examples *examples = ev_examples_read(read, &model->signature, error);
    if (!examples) {
        return NULL;
    }
    const char *trained_on = ev_member_text(request, "dataset");
    bool optimistic = dataset && trained_on && strcmp(dataset, trained_on) == 0;
    *rows_used = ev_rows_used("dataset", examples->inputs->rows, optimistic, error);
    if (!*rows_used ||
        (dataset && !ev_json_set(*rows_used, "dataset", json_string(dataset), error))) {
        *rows_used = ev_json_if(false, *rows_used);
        ev_examples_free(examples);
        return NULL;
    }
    return examples;
}

ev_scores *ev_scores_of_table(const ev_model *model, const ev_source *source, const char *dataset,
                              ev_error *error) {
    json_t *rows_used = NULL;
    ev_examples *examples = ev_examples_of_table(model, source, dataset, &rows_used, error);
    double *outputs = examples ? ev_predict_table(model, examples->inputs, error) : NULL;
    ev_scores *scores = NULL;
    if (outputs) {
        ev_scored_rows scored = ev_scored_examples(&model->signature, examples, outputs);
        scores = ev_scores_copy(&scored, NULL, rows_used, error);
    }
    free(outputs);
    json_decref(rows_used);
    ev_examples_free(examples);
    return scores;
}
