#include "learn/predicted.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "learn/columns.h"
#include "learn/params.h"
#include "learn/ranges.h"
#include "learn/scores.h"
#include "learn/unlabelled.h"

#include <stdlib.h>

static const size_t largest_answer_in_memory = (size_t)512 << 20U;

/* Rows times nodes. Less takes the CPU about as long as a GPU's stream takes to get its buffers. */
static const double least_gpu_evaluations = 1e8;

enum { GPU_BATCH_ROWS = 1 << 18 };

static bool check_explain(const ev_model *model, const json_t *options, ev_error *error) {
    return !json_is_true(json_object_get(options, "explain")) || model->method->explain ||
           EV_FAIL_FIELD(error, "explain", "this kind of model cannot explain its predictions");
}

/* JSON rows may lack a key throughout, and only the reader knows which tables are JSON. */
static bool can_be_read(const ev_model *model, const ev_source *source, const json_t *options) {
    ev_error ignored;
    ev_prediction *trial = ev_prediction_open(model, source, options, NULL, &ignored);
    bool readable = trial != NULL;
    ev_prediction_free(trial);
    return readable;
}

bool ev_prediction_check(const ev_model *model, const ev_source *source, const json_t *options,
                         ev_error *error) {
    json_t *not_kept =
        ev_columns_without(source->columns, json_object_get(options, "keep"), "keep", error);
    bool complete =
        not_kept && ev_require_inputs(source->columns, &model->signature, "dataset", error);
    json_decref(not_kept);
    return (complete || can_be_read(model, source, options)) &&
           check_explain(model, options, error);
}

/* A fault in the target or the weights costs the metrics, not the predictions. */
static bool read_without_answers(ev_prediction *prediction, const ev_labelled_read *read,
                                 ev_error *error) {
    ev_error fault = *error;
    json_array_clear(read->warnings);
    ev_examples *examples = prediction->rows.examples = EV_NEW(ev_examples, 1, error);
    if (!examples) {
        return false;
    }
    examples->inputs = ev_unlabelled_read(read, error);
    return examples->inputs &&
           ev_warn(read->warnings, error, "not_scored", *fault.column ? fault.column : NULL,
                   "the predictions were not scored: %s", fault.message);
}

/* Asks for each column to keep once, however often it is listed. */
static bool want_kept(ev_prediction *prediction, const json_t *keep, ev_field *fields,
                      ev_wanted_column *wanted, ev_error *error) {
    json_t *seen = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(keep); i++) {
        const char *name = json_string_value(json_array_get(keep, i));
        if (!json_object_get(seen, name)) {
            fields[i] = (ev_field){.name = (char *)name, .type = EV_CATEGORY};
            wanted[prediction->kept_count++] = (ev_wanted_column){&fields[i], .verbatim = true};
            ok = ev_json_set(seen, name, json_true(), error);
        }
    }
    json_decref(seen);
    return ok;
}

static bool read_rows(ev_prediction *prediction, const ev_source *source, const json_t *keep,
                      ev_error *error) {
    const ev_signature *signature = &prediction->model->signature;
    ev_wanted_column *wanted = ev_wanted_inputs(signature, json_array_size(keep), error);
    ev_field *fields = EV_NEW(ev_field, json_array_size(keep), error);
    bool ok = wanted && fields &&
              want_kept(prediction, keep, fields, wanted + signature->input_count, error);
    ev_labelled_read read = {.request = json_object_get(prediction->model->description, "request"),
                             .source = source,
                             .part = "predicted",
                             .columns = wanted,
                             .column_count = signature->input_count + prediction->kept_count,
                             .answers_optional = true,
                             .missing = ev_member(prediction->model->description, "missing"),
                             .warnings = json_object_get(prediction->result, "warnings")};
    ok =
        ok && (ev_labelled_read_other(&read, signature, &prediction->rows, error) ||
               (error->code != EV_ERR_NO_MEMORY && read_without_answers(prediction, &read, error)));
    free(fields);
    free(wanted);
    return ok && ev_ranges_check(prediction->rows.examples->inputs,
                                 json_object_get(prediction->model->description, "columns"),
                                 read.warnings, error);
}

ev_prediction *ev_prediction_open(const ev_model *model, const ev_source *source,
                                  const json_t *options, const json_t *operating_point,
                                  ev_error *error) {
    ev_prediction *prediction = EV_NEW(ev_prediction, 1, error);
    if (!prediction) {
        return NULL;
    }
    prediction->model = model;
    prediction->layout = ev_lay_out_outputs(model);
    prediction->explain = json_is_true(json_object_get(options, "explain"));
    prediction->result =
        ev_json_checked(json_pack("{sn ss* s[]}", "rows", "operating_point",
                                  ev_member_text(operating_point, "name"), "warnings"),
                        error);
    if (prediction->result && check_explain(model, options, error) &&
        ev_rule_load(&model->signature, operating_point, &prediction->rule, error) &&
        read_rows(prediction, source, json_object_get(options, "keep"), error)) {
        size_t rows = prediction->rows.examples->inputs->rows;
        if (ev_json_set(prediction->result, "rows", json_integer((json_int_t)rows), error)) {
            prediction->outputs =
                ev_allocate(rows, prediction->layout.width * sizeof(double), error);
        }
    }
    if (!prediction->outputs) {
        ev_prediction_free(prediction);
        return NULL;
    }
    size_t outputs = prediction->rows.examples->inputs->rows * prediction->layout.width;
    ev_prefer_huge_pages(prediction->outputs, outputs * sizeof(double));
    return prediction;
}

/* Accuracy and the confusion matrix are those of the decisions that the user was given. */
static int32_t *decide_all(const ev_rule *rule, const ev_scored_rows *scored, ev_error *error) {
    int32_t *decisions = EV_NEW(int32_t, scored->rows, error);
    for (size_t row = 0; decisions && scored->class_count && row < scored->rows; row++) {
        decisions[row] = (int32_t)ev_rule_decide(rule, scored->outputs + row * scored->class_count);
    }
    return decisions;
}

static bool score(ev_prediction *prediction, ev_error *error) {
    const ev_labelled *rows = &prediction->rows;
    json_t *rows_used = json_pack("{sI}", "rows", (json_int_t)rows->usable);
    if (!ev_has_target(prediction->model->signature.task)) {
        return ev_json_set(prediction->result, "metrics", rows_used, error) &&
               ev_add_mean_outputs(prediction->model, rows->examples, prediction->outputs,
                                   rows_used, error);
    }
    ev_scored_rows scored =
        ev_scored_examples(&prediction->model->signature, rows->examples, prediction->outputs);
    ev_scores *answered = NULL;
    if (rows->usable < scored.rows) {
        answered = ev_scores_copy(&scored, rows->unusable, rows_used, error);
        if (!answered) {
            json_decref(rows_used);
            return false;
        }
        scored = answered->scored;
    }
    int32_t *decisions = decide_all(&prediction->rule, &scored, error);
    scored.decisions = decisions;
    json_t *metrics = decisions ? ev_metrics_of_rows(&scored, rows_used, error) : NULL;
    free(decisions);
    ev_scores_free(answered);
    json_decref(rows_used);
    return metrics && ev_json_set(prediction->result, "metrics", metrics, error);
}

bool ev_prediction_can_use_gpu(const ev_prediction *prediction) {
    const ev_method *method = prediction->model->method;
    return method->gpu_predictor || method->as_sum;
}

static bool sum_pays_on_gpu(ev_formula_sum sum, size_t rows) {
    double nodes = 0;
    for (size_t index = 0; index < sum.count; index++) {
        nodes += (double)sum.formulas[index].length;
    }
    return nodes * (double)rows >= least_gpu_evaluations;
}

bool ev_prediction_gains_from_gpu(const ev_prediction *prediction) {
    const ev_model *model = prediction->model;
    size_t rows = prediction->rows.examples->inputs->rows;
    if (model->method->gpu_predictor) {
        return model->method->gpu_predictor->pays(model->fitted, rows);
    }
    return model->method->as_sum && sum_pays_on_gpu(model->method->as_sum(model->fitted), rows);
}

static void release_gpu(ev_prediction *prediction) {
    if (prediction->kept_on_gpu) {
        prediction->model->method->gpu_predictor->release(prediction->kept_on_gpu);
        prediction->kept_on_gpu = NULL;
    }
}

static bool advance_on_gpu(ev_prediction *prediction, ev_stream *stream, ev_error *error) {
    const ev_model *model = prediction->model;
    ev_gpu_prediction work = {prediction->rows.examples->inputs, prediction->outputs, stream,
                              prediction->rows_done, prediction->kept_on_gpu};
    bool ok = work.rows_done == work.table->rows ||
              model->method->gpu_predictor->advance(model->fitted, &work, error);
    prediction->rows_done = work.rows_done;
    prediction->kept_on_gpu = work.kept;
    if (!ok || work.rows_done == work.table->rows) {
        release_gpu(prediction);
    }
    return ok;
}

static bool predict_batch(ev_prediction *prediction, ev_stream *stream, ev_error *error) {
    const ev_model *model = prediction->model;
    const ev_table *table = prediction->rows.examples->inputs;
    bool on_gpu = stream && stream->cuda && ev_prediction_can_use_gpu(prediction);
    if (on_gpu && model->method->gpu_predictor) {
        return advance_on_gpu(prediction, stream, error);
    }
    size_t batch =
        on_gpu ? GPU_BATCH_ROWS : 2 * ev_parallel_threads() * ev_predict_block_rows(model);
    size_t first = prediction->rows_done;
    size_t count = ev_min_size(batch, table->rows - first);
    double *outputs = prediction->outputs + first * prediction->layout.width;
    prediction->rows_done += count;
    if (!on_gpu) {
        return ev_predict_rows(model, table, first, count, outputs, error);
    }
    ev_formula_sum sum = model->method->as_sum(model->fitted);
    return ev_formula_sum_predict_on_gpu(stream, &sum, table, first, count, outputs, error);
}

bool ev_prediction_step(ev_prediction *prediction, ev_step *step, ev_error *error) {
    const ev_table *table = prediction->rows.examples->inputs;
    double deadline = ev_clock_seconds() + step->seconds;
    do {
        if (!predict_batch(prediction, step->stream, error)) {
            return false;
        }
    } while (prediction->rows_done < table->rows && ev_clock_seconds() < deadline);
    step->done = prediction->rows_done == table->rows;
    step->fraction = step->done ? 1 : (double)prediction->rows_done / (double)table->rows;
    return !step->done || prediction->rows.usable == 0 || score(prediction, error);
}

const json_t *ev_prediction_result(const ev_prediction *prediction) {
    return prediction->result;
}

void ev_prediction_free(ev_prediction *prediction) {
    if (!prediction) {
        return;
    }
    release_gpu(prediction);
    ev_labelled_free(&prediction->rows);
    ev_rule_free(&prediction->rule);
    json_decref(prediction->result);
    free(prediction->outputs);
    free(prediction);
}

bool ev_predict(const ev_model *model, const ev_source *source, const json_t *options,
                const json_t *operating_point, ev_format format, ev_buffer *out, json_t *warnings,
                ev_error *error) {
    ev_prediction *prediction = ev_prediction_open(model, source, options, operating_point, error);
    bool ok = prediction != NULL;
    for (ev_step step = {.seconds = 1}; ok && !step.done;) {
        ok = ev_prediction_step(prediction, &step, error);
    }
    for (ev_prediction_cursor cursor = {.format = format}; ok && !cursor.done;) {
        ok = ev_prediction_write(prediction, &cursor, out, error);
        if (ok && out->size > largest_answer_in_memory) {
            ok = EV_FAIL(error, EV_ERR_TOO_LARGE, "the answer would be over %zu MiB",
                         largest_answer_in_memory >> 20U);
            ev_error_hint(error, "post a job of kind \"predict\", whose answer is streamed");
        }
    }
    ok = ok && (!warnings ||
                json_array_extend(warnings, json_object_get(prediction->result, "warnings")) == 0 ||
                EV_OUT_OF_MEMORY(error));
    ev_prediction_free(prediction);
    return ok;
}
