/* Predictions for a table: open, step until done, then write as many times and in as many formats
 * as wanted. One thread uses a prediction at a time. It is cheap to repeat, so it has no
 * checkpoint. */
#ifndef EVOLVD_PREDICTION_H
#define EVOLVD_PREDICTION_H

#include "evolvd/model.h"

typedef struct ev_prediction ev_prediction;

typedef enum ev_format { EV_FORMAT_JSON, EV_FORMAT_CSV } ev_format;

/* Checks at submission that a table has the model's inputs and the columns to keep, and that the
 * model can explain if asked to. It reads the table only if its description lacks a column. */
bool ev_prediction_check(const ev_model *model, const ev_source *source, const json_t *options,
                         ev_error *error);

/* Reads the rows. `options` is a parsed request to predict, or from ev_request_parse_options;
 * `operating_point` is the stored point that it names, or NULL. Only `model` must outlive the
 * result. */
ev_prediction *ev_prediction_open(const ev_model *model, const ev_source *source,
                                  const json_t *options, const json_t *operating_point,
                                  ev_error *error);

/* Whether the model can predict on a GPU, and whether there is enough work for that to pay. */
bool ev_prediction_can_use_gpu(const ev_prediction *prediction);
bool ev_prediction_gains_from_gpu(const ev_prediction *prediction);

/* Predicts for about `step->seconds`, and sets `fraction` and `done`. It uses `step->stream` if
 * that is a GPU's and the model can, and otherwise the CPU; the stream may be NULL. */
bool ev_prediction_step(ev_prediction *prediction, ev_step *step, ev_error *error);

/* Once it is done: {rows, warnings}, and `metrics` if the table has the target. Borrowed. */
const json_t *ev_prediction_result(const ev_prediction *prediction);

/* A place in the text. It starts as {.format = ...}. */
typedef struct ev_prediction_cursor {
    ev_format format;
    size_t section;
    size_t row;
    bool done; /* out: the text is complete */
} ev_prediction_cursor;

/* Appends the next piece of the text, at most a few megabytes. JSON is {classes, predictions,
 * probabilities, kept: {column: [...]}, explanations, rows, warnings, metrics}, as they apply. CSV
 * has the kept columns, prediction, p_<class> and explanation. */
bool ev_prediction_write(const ev_prediction *prediction, ev_prediction_cursor *cursor,
                         ev_buffer *out, ev_error *error);

void ev_prediction_free(ev_prediction *prediction);

/* All of the above at once, for an answer that is held in memory. CSV has no place for
 * warnings, so they are also added to the array `warnings`, unless that is NULL. */
bool ev_predict(const ev_model *model, const ev_source *source, const json_t *options,
                const json_t *operating_point, ev_format format, ev_buffer *out, json_t *warnings,
                ev_error *error);

#endif
