#include "learn/folds.h"

#include "evolvd/json.h"
#include "evolvd/random.h"
#include "learn/prepare.h"

#include <stdlib.h>
#include <string.h>

static const char field[] = "cross_validation";

static size_t count_asked(const json_t *request) {
    return (size_t)json_integer_value(json_object_get(request, field));
}

/* Counts up to `most`. */
static size_t count_units(const ev_examples *examples, const uint8_t *unusable, size_t most) {
    int32_t seen[EV_MAX_FOLDS + 1];
    size_t count = 0;
    for (size_t row = 0; row < examples->inputs->rows && count < most; row++) {
        bool fresh = !unusable[row];
        for (size_t i = 0; fresh && examples->groups && i < count; i++) {
            fresh = seen[i] != examples->groups[row];
        }
        if (fresh) {
            seen[count++] = examples->groups ? examples->groups[row] : 0;
        }
    }
    return count;
}

bool ev_folds_check(const json_t *request, const ev_examples *examples, const uint8_t *unusable,
                    ev_error *error) {
    size_t folds = count_asked(request);
    if (folds == 0) {
        return true;
    }
    if (json_equal(ev_member(request, "validation"), ev_member(request, "dataset"))) {
        return EV_FAIL_FIELD(error, field,
                             "validation is the training table itself, so each fold's rows would "
                             "help to choose the model that they measure");
    }
    size_t needed = folds + (examples->order != NULL);
    size_t units = count_units(examples, unusable, needed);
    const char *noun = examples->groups ? "groups" : "rows";
    return units == needed ||
           EV_FAIL_FIELD(error, field, "%zu folds need %zu %s, and the table has %zu", folds,
                         needed, noun, units);
}

/* Takes the latest rows again and again, which leaves one block more than there are folds. */
static uint8_t *deal_in_order(const ev_examples *examples, size_t folds, ev_error *error) {
    size_t left = examples->inputs->rows;
    ev_examples roles = *examples;
    roles.inputs = &(ev_table){.rows = left};
    size_t *rows = EV_NEW(size_t, left, error);
    uint8_t *marks = rows ? EV_NEW(uint8_t, left, error) : NULL;
    for (size_t row = 0; marks && row < left; row++) {
        rows[row] = row;
        marks[row] = EV_NEVER_SCORED;
    }
    for (size_t fold = folds; marks && fold-- > 0;) {
        ev_examples *earlier = ev_examples_select(&roles, rows, left, error);
        uint8_t *latest =
            earlier ? ev_split_hold_out(earlier, 1 / (double)(fold + 2), 0, error) : NULL;
        size_t kept = 0;
        for (size_t i = 0; latest && i < left; i++) {
            if (latest[i]) {
                marks[rows[i]] = (uint8_t)fold;
            } else {
                rows[kept++] = rows[i];
            }
        }
        left = kept;
        if (!latest) {
            free(marks);
            marks = NULL;
        }
        free(latest);
        ev_examples_free(earlier);
    }
    free(rows);
    return marks;
}

/* The first row of a class whose rows are all in one fold, or SIZE_MAX. */
static size_t row_of_confined_class(const ev_examples *examples, const uint8_t *marks,
                                    int32_t label) {
    size_t first = SIZE_MAX;
    for (size_t row = 0; row < examples->inputs->rows; row++) {
        if (examples->labels[row] == label) {
            first = ev_min_size(first, row);
            if (marks[row] != marks[first] || marks[row] == EV_NEVER_SCORED) {
                return SIZE_MAX;
            }
        }
    }
    return first;
}

/* Learners are promised a row of every class, as in any other split. */
static bool keep_every_class(const ev_prepared *prepared, uint8_t *marks, json_t *warnings,
                             ev_error *error) {
    const ev_examples *examples = prepared->examples;
    const char *example = NULL;
    size_t spared = 0;
    for (size_t label = 0; label < prepared->signature.class_count; label++) {
        size_t first = row_of_confined_class(examples, marks, (int32_t)label);
        for (size_t row = 0; first != SIZE_MAX && row < examples->inputs->rows; row++) {
            if (examples->groups ? examples->groups[row] == examples->groups[first]
                                 : row == first) {
                marks[row] = EV_NEVER_SCORED;
                spared++;
                example = example ? example : prepared->signature.classes[label];
            }
        }
    }
    return spared == 0 ||
           ev_warn(warnings, error, "rows_in_no_fold", ev_member_text(prepared->request, "target"),
                   "%zu of the rows were in every fold's fit and were never scored, since a class "
                   "such as \"%s\" would otherwise have had no row to be learned from",
                   spared, example);
}

static bool check_filled(const ev_folds *folds, size_t rows, ev_error *error) {
    for (size_t fold = 0; fold < folds->count; fold++) {
        if (!memchr(folds->marks, (int)fold, rows)) {
            (void)EV_FAIL_FIELD(error, field,
                                "too few rows or groups are left for %zu folds, once the test rows "
                                "are out and every class has kept a row to be learned from",
                                folds->count);
            ev_error_hint(error, "ask for fewer folds");
            return false;
        }
    }
    return true;
}

typedef enum side { INSIDE, OUTSIDE, EARLIER } side;

static bool is_on(side wanted, size_t fold, uint8_t mark) {
    if (wanted == EARLIER) {
        return mark < fold || mark == EV_NEVER_SCORED;
    }
    return (mark == fold) == (wanted == INSIDE);
}

static ev_examples *select_rows(const ev_examples *examples, const uint8_t *marks, side wanted,
                                size_t fold, ev_error *error) {
    size_t *rows = EV_NEW(size_t, examples->inputs->rows, error);
    size_t count = 0;
    for (size_t row = 0; rows && row < examples->inputs->rows; row++) {
        if (is_on(wanted, fold, marks[row])) {
            rows[count++] = row;
        }
    }
    ev_examples *chosen = rows ? ev_examples_select(examples, rows, count, error) : NULL;
    free(rows);
    return chosen;
}

static double validation_share(const ev_prepared *prepared) {
    return json_number_value(json_object_get(prepared->request, "validation"));
}

bool ev_folds_deal(ev_prepared *prepared, json_t *warnings, ev_error *error) {
    size_t count = count_asked(prepared->request);
    if (count == 0) {
        return true;
    }
    ev_folds *folds = prepared->folds = EV_NEW(ev_folds, 1, error);
    if (!folds) {
        return false;
    }
    const ev_examples *examples = prepared->examples;
    uint64_t seed = ev_derive_seed(prepared->training.seed, EV_FOLD_STREAM);
    folds->count = count;
    folds->marks = examples->order ? deal_in_order(examples, count, error)
                                   : ev_split_folds(examples, count, seed, error);
    if (!folds->marks || !keep_every_class(prepared, folds->marks, warnings, error) ||
        !check_filled(folds, examples->inputs->rows, error)) {
        return false;
    }
    if (validation_share(prepared) == 0) {
        return true;
    }
    /* Every row is outside a fold that does not exist. */
    folds->rows = select_rows(examples, folds->marks, OUTSIDE, EV_MAX_FOLDS, error);
    return folds->rows != NULL;
}

void ev_folds_free(ev_folds *folds) {
    if (folds) {
        ev_examples_free(folds->rows);
        free(folds->marks);
        free(folds);
    }
}

bool ev_fold_open(const ev_prepared *prepared, size_t index, ev_fold *fold, ev_error *error) {
    const ev_folds *folds = prepared->folds;
    const ev_examples *all = folds->rows ? folds->rows : prepared->examples;
    fold->scored = select_rows(all, folds->marks, INSIDE, index, error);
    fold->examples =
        fold->scored ? select_rows(all, folds->marks, all->order ? EARLIER : OUTSIDE, index, error)
                     : NULL;
    if (!fold->examples) {
        return false;
    }
    if (folds->rows) {
        uint64_t seed = ev_derive_seed(prepared->training.seed, EV_VALIDATION_STREAM);
        fold->validation = ev_split_off(fold->examples, validation_share(prepared), seed, error);
    }
    if ((folds->rows && !fold->validation) ||
        !ev_weigh_classes(prepared, fold->examples, &fold->class_weights, error)) {
        return false;
    }
    fold->training = prepared->training;
    fold->training.examples = fold->examples;
    fold->training.validation = folds->rows ? fold->validation : prepared->validation;
    fold->training.class_weights = fold->class_weights;
    /* A job's learning curves are those of its model. */
    fold->training.watcher = (ev_curve_watcher){0};
    return true;
}

void ev_fold_close(ev_fold *fold) {
    ev_examples_free(fold->examples);
    ev_examples_free(fold->validation);
    ev_examples_free(fold->scored);
    free(fold->class_weights);
    *fold = (ev_fold){0};
}
