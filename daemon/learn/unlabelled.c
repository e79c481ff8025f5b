#include "learn/unlabelled.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "learn/output_layout.h"
#include "learn/scores.h"

#include <stdlib.h>

/* Figures of the rows that were fitted are only a guide, and inference can be costly. */
enum { MOST_TRAINING_ROWS = 4096, MOST_TRAINING_BLOCKS = 4 };

/* Running means, which stay finite where a sum would not. */
typedef struct means {
    ev_output_layout layout;
    double values[EV_MAX_OUTPUTS + 1];
    double weight;
} means;

static void add_rows(means *so_far, const ev_examples *examples, size_t first, size_t count,
                     const double *outputs) {
    const ev_output_layout *layout = &so_far->layout;
    for (size_t row = 0; row < count; row++) {
        double weight = ev_example_weight(examples, first + row);
        so_far->weight += weight;
        for (size_t i = 0; weight > 0 && i < layout->part_count; i++) {
            double value = outputs[row * layout->width + layout->starts[i]];
            so_far->values[i] += (value - so_far->values[i]) * (weight / so_far->weight);
        }
    }
}

static bool report(const means *all, json_t *metrics, ev_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < all->layout.part_count; i++) {
        const char *name = all->layout.parts[i].metric;
        ok = !name || ev_json_set(metrics, name, ev_json_number(all->values[i]), error);
    }
    return ok;
}

bool ev_add_mean_outputs(const ev_model *model, const ev_examples *examples, const double *outputs,
                         json_t *metrics, ev_error *error) {
    means all = {.layout = ev_lay_out_outputs(model)};
    add_rows(&all, examples, 0, examples->inputs->rows, outputs);
    return report(&all, metrics, error);
}

/* A few blocks at a time, since the outputs may be several times as large as the table. */
static json_t *measure(const ev_model *model, const ev_examples *examples, const char *source,
                       bool optimistic, ev_error *error) {
    means all = {.layout = ev_lay_out_outputs(model)};
    size_t rows = examples->inputs->rows;
    size_t at_once = ev_min_size(rows, ev_parallel_threads() * EV_PREDICT_BLOCK_ROWS);
    double *outputs = ev_allocate(at_once, all.layout.width * sizeof(double), error);
    json_t *metrics = outputs ? ev_rows_used(source, rows, optimistic, error) : NULL;
    bool ok = metrics != NULL;
    for (size_t first = 0; ok && first < rows; first += at_once) {
        size_t count = ev_min_size(at_once, rows - first);
        ok = ev_predict_rows(model, examples->inputs, first, count, outputs, error);
        add_rows(&all, examples, first, count, outputs);
    }
    free(outputs);
    return ev_json_if(ok && report(&all, metrics, error), metrics);
}

static json_t *measure_training_rows(const ev_model *model, const ev_examples *examples,
                                     ev_error *error) {
    size_t rows = examples->inputs->rows;
    size_t count = ev_min_size(ev_min_size(rows, MOST_TRAINING_ROWS),
                               MOST_TRAINING_BLOCKS * ev_predict_block_rows(model));
    size_t chosen[MOST_TRAINING_ROWS];
    for (size_t i = 0; i < count; i++) {
        chosen[i] = i * rows / count;
    }
    ev_examples *sample = ev_examples_select(examples, chosen, count, error);
    json_t *metrics = sample ? measure(model, sample, "training", true, error) : NULL;
    ev_examples_free(sample);
    return metrics;
}

static bool add_metrics(const ev_prepared *prepared, const ev_model *model, const char *part,
                        const ev_examples *held_out, ev_error *error) {
    const json_t *request = prepared->request;
    bool trained_on = json_equal(ev_member(request, part), ev_member(request, "dataset"));
    json_t *metrics = held_out && held_out->inputs->rows > 0
                          ? measure(model, held_out, part, trained_on, error)
                          : measure_training_rows(model, prepared->examples, error);
    return metrics &&
           ev_json_set(json_object_get(model->description, "metrics"), part, metrics, error);
}

bool ev_describe_unlabelled(const ev_prepared *prepared, const ev_model *model, ev_error *error) {
    json_t *classes = json_object_get(model->description, "classes");
    size_t count = ev_lay_out_outputs(model).class_count;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = ev_json_push(classes, json_sprintf("%zu", i + 1), error);
    }
    return ok && ev_json_set(model->description, "metrics", json_object(), error) &&
           add_metrics(prepared, model, "validation", prepared->validation, error) &&
           (!prepared->test || add_metrics(prepared, model, "test", prepared->test, error));
}
