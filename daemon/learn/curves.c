#include "learn/curves.h"

#include "evolvd/json.h"
#include "learn/operating_point.h"
#include "learn/scores.h"
#include "learn/text.h"

#include <stdlib.h>

enum { SUBPROBLEM_POINTS = 100 };

/* Exact curves of more points than this would be gigabytes of text. */
static const size_t most_points_in_answer = 5000000;

typedef struct curve_set {
    const ev_model *model;
    const ev_scored_rows *scored; /* for the classes' curves */
    const ev_examples *examples;  /* for the subproblems' */
    ev_curve_kind kind;
    size_t max_points;
} curve_set;

static void write_member(ev_buffer *out, const char *before, double value) {
    ev_write_text(out, before);
    ev_write_number(out, value);
}

/* The curve's area comes first, from all of its points. */
static bool write_curve(ev_roc *roc, ev_curve_kind kind, size_t max_points, bool keep_hull,
                        ev_buffer *out, ev_error *error) {
    if (kind == EV_CURVE_ROC) {
        write_member(out, ",\"auc\":", ev_roc_auc(roc));
    } else {
        write_member(out, ",\"average_precision\":", ev_roc_average_precision(roc));
    }
    if (max_points && !ev_roc_thin(roc, max_points, keep_hull, error)) {
        return false;
    }
    ev_write_text(out, ",\"points\":[");
    bool defined = roc->positives > 0 && (roc->negatives > 0 || kind != EV_CURVE_ROC);
    for (size_t i = 0; defined && i < roc->count; i++) {
        const ev_roc_point *point = &roc->points[i];
        write_member(out, i ? ",{\"threshold\":" : "{\"threshold\":", point->threshold);
        if (kind == EV_CURVE_ROC) {
            write_member(out, ",\"fpr\":", point->fp / roc->negatives);
            write_member(out, ",\"tpr\":", point->tp / roc->positives);
        } else {
            write_member(out, ",\"precision\":", i ? point->tp / (point->tp + point->fp) : 1);
            write_member(out, ",\"recall\":", point->tp / roc->positives);
        }
        ev_write_text(out, "}");
    }
    ev_write_text(out, "]}");
    return true;
}

static bool write_calibration(const ev_scored_rows *scored, size_t index, ev_buffer *out,
                              ev_error *error) {
    json_t *curve = ev_calibration(scored, index, error);
    if (!curve) {
        return false;
    }
    ev_write_text(out, ",\"ece\":");
    ev_json_write(json_object_get(curve, "ece"), out);
    ev_write_text(out, ",\"points\":");
    ev_json_write(json_object_get(curve, "points"), out);
    ev_write_text(out, "}");
    json_decref(curve);
    return true;
}

static bool write_class_curve(const void *context, size_t index, ev_buffer *out, ev_error *error) {
    const curve_set *set = context;
    ev_write_text(out, index ? ",{\"positive\":[" : "{\"positive\":[");
    ev_write_json_string(out, set->model->signature.classes[index]);
    ev_write_text(out, "]");
    if (set->kind == EV_CURVE_CALIBRATION) {
        return write_calibration(set->scored, index, out, error);
    }
    ev_roc roc = {0};
    bool ok = ev_class_roc(set->scored, index, &roc, error) &&
              write_curve(&roc, set->kind, set->max_points, false, out, error);
    ev_roc_free(&roc);
    return ok;
}

static void write_side(const ev_signature *signature, const int8_t *sides, int side,
                       ev_buffer *out) {
    const char *separator = "";
    for (size_t i = 0; i < signature->class_count; i++) {
        if (sides[i] == side) {
            ev_write_text(out, separator);
            ev_write_json_string(out, signature->classes[i]);
            separator = ",";
        }
    }
}

static bool write_subproblem_curve(const void *context, size_t index, ev_buffer *out,
                                   ev_error *error) {
    const curve_set *set = context;
    const ev_model *model = set->model;
    const ev_table *table = set->examples->inputs;
    double *outputs = EV_NEW(double, table->rows, error);
    ev_binary_rows rows = {.rows = table->rows,
                           .scores = outputs,
                           .labels = set->examples->labels,
                           .sides = model->method->subproblem_sides(model->fitted, index),
                           .weights = set->examples->weights};
    ev_write_text(out, index ? ",{\"positive\":[" : "{\"positive\":[");
    write_side(&model->signature, rows.sides, 1, out);
    ev_write_text(out, "],\"negative\":[");
    write_side(&model->signature, rows.sides, -1, out);
    ev_write_text(out, "]");
    ev_roc roc = {0};
    bool ok = outputs &&
              model->method->subproblem_outputs(model->fitted, index, table, outputs, error) &&
              ev_roc_make(&rows, &roc, error) &&
              write_curve(&roc, EV_CURVE_ROC, SUBPROBLEM_POINTS, true, out, error);
    ev_roc_free(&roc);
    free(outputs);
    return ok;
}

static bool write_set(const curve_set *set, size_t count, ev_piece_writer *write,
                      const json_t *rows_used, size_t thinned_to, ev_buffer *out, ev_error *error) {
    ev_write_text(out, "{\"rows_used\":");
    ev_json_write(rows_used, out);
    if (thinned_to) {
        ev_buffer_printf(out, ",\"max_points\":%zu", thinned_to);
    }
    ev_write_text(out, ",\"curves\":[");
    if (!ev_write_pieces(out, count, write, set, error)) {
        return false;
    }
    ev_write_text(out, "]}");
    return ev_buffer_check(out, error);
}

bool ev_curves_write(const ev_model *model, const ev_scores *scores, ev_curve_kind kind,
                     size_t max_points, ev_buffer *out, ev_error *error) {
    if (!ev_require_classifier(&model->signature, "curves", error)) {
        return false;
    }
    size_t classes = model->signature.class_count;
    size_t most = most_points_in_answer / classes;
    if (scores->scored.rows >= most && (max_points == 0 || max_points > most)) {
        max_points = most;
    }
    max_points = kind == EV_CURVE_CALIBRATION ? 0 : max_points;
    curve_set set = {
        .model = model, .scored = &scores->scored, .kind = kind, .max_points = max_points};
    return write_set(&set, classes, write_class_curve, scores->rows_used, max_points, out, error);
}

bool ev_subproblem_curves_of(const ev_model *model, const ev_examples *examples,
                             const json_t *rows_used, ev_buffer *out, ev_error *error) {
    size_t count = 0;
    while (examples->labels && model->method->subproblem_sides &&
           model->method->subproblem_sides(model->fitted, count)) {
        count++;
    }
    curve_set set = {.model = model, .examples = examples};
    return write_set(&set, count, write_subproblem_curve, rows_used, 0, out, error);
}

bool ev_subproblem_curves_write(const ev_model *model, const ev_source *source, const char *dataset,
                                ev_buffer *out, ev_error *error) {
    if (!ev_require_classifier(&model->signature, "curves", error)) {
        return false;
    }
    json_t *rows_used = NULL;
    ev_examples *examples = ev_examples_of_table(model, source, dataset, &rows_used, error);
    bool ok = examples && ev_subproblem_curves_of(model, examples, rows_used, out, error);
    json_decref(rows_used);
    ev_examples_free(examples);
    return ok;
}
