/* Which rows fit and which measure. A share of a small table is too few rows to choose by, so
 * several of its folds take turns at being held out. */
#include "learn/gp/boosted/fit.h"
#include "learn/own_split.h"

#include <stdlib.h>

static const double enough_held_out = 1500;

static bool open_path(ev_boost_fit *fit, const ev_examples *examples, const ev_examples *held_out,
                      ev_error *error) {
    /* A lookup leaves room in its term for an operator and a column. */
    size_t lookup_entries = ev_max_size(fit->settings.max_nodes, 9) - 7;
    ev_feature_options options = {.logarithms = fit->settings.allowed[EV_OP_LOG],
                                  .ratios = true,
                                  .seeds = json_object_get(fit->training->params, "seed_formulas"),
                                  .lookup_entries = lookup_entries};
    return ev_path_open(&fit->paths[fit->path_count++], fit->training, &fit->objective, options,
                        examples, held_out, error);
}

static bool open_part(ev_boost_fit *fit, const uint8_t *marks, uint8_t part, ev_error *error) {
    ev_examples *inside = NULL;
    ev_examples *outside = NULL;
    bool ok = ev_examples_divide(fit->training->examples, marks, part, &inside, &outside, error) &&
              open_path(fit, outside, inside, error);
    ev_examples_free(inside);
    ev_examples_free(outside);
    return ok;
}

/* Opens a path for each usable part from `first` to `last`, until enough rows are held out. */
static bool open_parts(ev_boost_fit *fit, const uint8_t *marks, uint8_t first, uint8_t last,
                       ev_error *error) {
    const ev_examples *examples = fit->training->examples;
    size_t rows = examples->inputs->rows;
    size_t *order = EV_NEW(size_t, rows, error);
    bool ok = order != NULL;
    size_t held = 0;
    for (uint8_t part = first; ok && part <= last && (double)held < enough_held_out; part++) {
        size_t size = 0;
        for (size_t row = 0; row < rows; row++) {
            if (marks[row] == part) {
                order[held + size++] = row;
            }
        }
        if (size > 0 && size < rows) {
            held += size;
            ok = open_part(fit, marks, part, error);
        }
    }
    fit->own_held_out = ok ? ev_examples_select(examples, order, held, error) : NULL;
    free(order);
    return fit->own_held_out != NULL;
}

bool ev_boost_open_paths(ev_boost_fit *fit, ev_error *error) {
    const ev_training *training = fit->training;
    const ev_examples *examples = training->examples;
    if (training->validation && training->validation->inputs->rows > 0) {
        fit->held_out = training->validation;
        fit->held_out_source = EV_HELD_OUT_VALIDATION;
        return open_path(fit, examples, training->validation, error);
    }
    bool folds = fit->settings.refit && !examples->order &&
                 EV_OWN_HELD_OUT_SHARE * (double)examples->inputs->rows < enough_held_out;
    uint8_t *marks =
        folds ? ev_split_folds(examples, EV_MOST_PATHS, training->seed, error)
              : ev_split_hold_out(examples, EV_OWN_HELD_OUT_SHARE, training->seed, error);
    bool ok = marks && open_parts(fit, marks, folds ? 0 : 1, folds ? EV_MOST_PATHS - 1 : 1, error);
    free(marks);
    if (ok && fit->path_count == 0) {
        fit->held_out = examples;
        fit->held_out_source = EV_HELD_OUT_TRAINING;
        return open_path(fit, examples, NULL, error);
    }
    fit->held_out = fit->own_held_out;
    fit->held_out_source = !fit->settings.refit  ? EV_HELD_OUT_VALIDATION
                           : fit->path_count > 1 ? EV_HELD_OUT_OUT_OF_FOLD
                                                 : EV_HELD_OUT_BEFORE_REFIT;
    return ok;
}
