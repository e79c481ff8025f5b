#include "learn/export/document.h"

#include "learn/base64.h"
#include "learn/blob.h"
#include "learn/scores.h"

#include <stdlib.h>

/* Training allows a row 1e30, and a sample's rows stand for many. */
static const double largest_weight = 1e40;

static size_t answer_bytes(size_t class_count) {
    return class_count ? sizeof(int32_t) : sizeof(double);
}

static size_t output_bytes(size_t class_count) {
    return ev_max_size(class_count, 1) * sizeof(double);
}

static void write_array(const char *key, const void *items, size_t size, ev_buffer *out) {
    ev_buffer_printf(out, ",\"%s\":", key);
    if (items) {
        ev_base64_write(out, items, size);
    } else {
        ev_write_text(out, "null");
    }
}

bool ev_held_out_write(const ev_model *model, ev_bytes scores, ev_bytes curves, ev_buffer *out,
                       ev_error *error) {
    ev_scores *loaded = ev_scores_load(model, scores, error);
    json_t *subproblems = loaded ? ev_blob_parse(curves, error) : NULL;
    bool ok = subproblems != NULL;
    if (ok) {
        const ev_scored_rows *all = &loaded->scored;
        const void *answers = all->class_count ? (const void *)all->labels : all->targets;
        ev_write_text(out, "{\"rows_used\":");
        ev_json_write(loaded->rows_used, out);
        write_array("answers", answers, all->rows * answer_bytes(all->class_count), out);
        write_array("weights", all->weights, all->rows * sizeof(double), out);
        write_array("outputs", all->outputs, all->rows * output_bytes(all->class_count), out);
        ev_write_text(out, ",\"subproblems\":");
        ev_json_write(subproblems, out);
        ev_write_text(out, "}");
    }
    json_decref(subproblems);
    ev_scores_free(loaded);
    return ok;
}

typedef struct reader {
    const json_t *held_out;
    const char *path;
    size_t rows;
    ev_error *error;
} reader;

static bool refuse(const reader *in, const char *key, const char *rule) {
    ev_error_set(in->error, EV_ERR_INVALID, "%s.%s must %s", in->path, key, rule);
    ev_error_field(in->error, "%s.%s", in->path, key);
    return false;
}

/* A new array with `row_bytes` for each row. */
static void *decoded(const reader *in, const char *key, size_t row_bytes) {
    size_t size = 0;
    void *bytes = ev_base64_read(json_object_get(in->held_out, key), &size, in->error);
    if (!bytes && in->error->code == EV_ERR_NO_MEMORY) {
        return NULL;
    }
    if (bytes && size > 0 && size % row_bytes == 0 && size / row_bytes == in->rows) {
        return bytes;
    }
    free(bytes);
    (void)refuse(in, key, "be Base64 of an item for each of rows_used.rows");
    return NULL;
}

static bool all_within(const double *values, size_t count, double least, double most) {
    for (size_t i = 0; values && i < count; i++) {
        if (!(values[i] >= least && values[i] <= most)) {
            return false;
        }
    }
    return true;
}

static bool check_values(const reader *in, const ev_scored_rows *all) {
    size_t classes = all->class_count;
    for (size_t row = 0; all->labels && row < all->rows; row++) {
        if (all->labels[row] < EV_UNKNOWN_LABEL || all->labels[row] >= (int32_t)classes) {
            return refuse(in, "answers", "hold places in the list of classes, or -1");
        }
    }
    const double most = EV_LARGEST_VALUE;
    return (all_within(all->targets, all->rows, -most, most) ||
            refuse(in, "answers", "lie between -1e300 and 1e300")) &&
           (all_within(all->weights, all->rows, nextafter(0, 1), largest_weight) ||
            refuse(in, "weights", "lie above 0 and within 1e40")) &&
           (classes ? all_within(all->outputs, all->rows * classes, 0, 1) ||
                          refuse(in, "outputs", "be probabilities")
                    : all_within(all->outputs, all->rows, -most, most) ||
                          refuse(in, "outputs", "lie between -1e300 and 1e300"));
}

bool ev_held_out_from_json(const json_t *held_out, size_t class_count, const char *path,
                           ev_buffer *scores, ev_buffer *curves, ev_error *error) {
    const json_t *rows_used = json_object_get(held_out, "rows_used");
    reader in = {held_out, path, (size_t)json_integer_value(json_object_get(rows_used, "rows")),
                 error};
    bool weighted = ev_member(held_out, "weights") != NULL;
    void *answers = decoded(&in, "answers", answer_bytes(class_count));
    double *outputs = answers ? decoded(&in, "outputs", output_bytes(class_count)) : NULL;
    double *weights = outputs && weighted ? decoded(&in, "weights", sizeof(double)) : NULL;
    ev_scored_rows all = {.rows = in.rows,
                          .class_count = class_count,
                          .outputs = outputs,
                          .labels = class_count ? answers : NULL,
                          .targets = class_count ? NULL : answers,
                          .weights = weights};
    bool ok = outputs && (weights || !weighted) && check_values(&in, &all);
    if (ok) {
        ev_scores_save(&all, rows_used, scores);
        ev_json_write(json_object_get(held_out, "subproblems"), curves);
    }
    free(answers);
    free(outputs);
    free(weights);
    return ok && ev_buffer_check(scores, error) && ev_buffer_check(curves, error);
}
