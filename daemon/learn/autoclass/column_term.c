/* A mixture explains whatever its terms cannot by adding classes. So the choices here take away the
 * cheap ways to gain score: a narrow class on each step of a rounded column, a row of classes along
 * a skewed tail, and slices of an id or a date. */
#include "learn/autoclass/column_term.h"

#include "evolvd/random.h"
#include "evolvd/suspects.h"
#include "learn/autoclass/pilot.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum {
    SAMPLE = 4096,
    FEW_NUMBERS = 10,   /* up to so many, repeated numbers are levels */
    FEW_LEVELS = 20,    /* beyond so many, categories must be repeated */
    MANY_LEVELS = 256,  /* beyond so many, they cost each class more than they tell */
    ROWS_PER_LEVEL = 4, /* what counts as repeated */
    SKEW_POINTS = 256,
    SKEW_CLASSES = 6,
    SKEW_ROWS = 4000, /* the most that so few points can stand for */
};

/* As shares of the range. The kernels hold values as floats. */
static const double finest_chosen_error = 2e-5;
static const double finest_error = 1e-7;
static const double coarsest_chosen_error = 0.02;
static const double coarsest_error = 0.1;

static const double bulks_per_range = 20; /* any more, and the range is that of strays */
static const double errors_per_bulk = 50; /* any fewer, and its classes cannot be told apart */

typedef struct survey {
    const ev_examples *examples;
    const ev_column *column;
    size_t rows, known;
    double least, most;
    size_t distinct; /* it stops counting at one more than a multinomial can have */
    double values[EV_CLASS_MAX_LEVELS + 1];
    size_t sampled;
    double sample[SAMPLE]; /* rising */
    double scaled[SAMPLE];
} survey;

static void note_value(survey *seen, double value) {
    size_t at = ev_class_place(seen->values, seen->distinct, value);
    if (at == seen->distinct || seen->values[at] != value) {
        memmove(seen->values + at + 1, seen->values + at, (seen->distinct - at) * sizeof value);
        seen->values[at] = value;
        seen->distinct++;
    }
}

static void look_over(survey *seen) {
    ev_random random = {0};
    seen->least = INFINITY;
    seen->most = -INFINITY;
    for (size_t row = 0; row < seen->rows; row++) {
        double value = ev_class_cell(seen->column, row);
        if (isnan(value)) {
            continue;
        }
        seen->least = value < seen->least ? value : seen->least;
        seen->most = value > seen->most ? value : seen->most;
        if (seen->distinct <= EV_CLASS_MAX_LEVELS) {
            note_value(seen, value);
        }
        size_t slot =
            seen->known < SAMPLE ? seen->known : ev_random_below(&random, seen->known + 1);
        if (slot < SAMPLE) {
            seen->sample[slot] = value;
        }
        seen->known++;
    }
    seen->sampled = ev_min_size(seen->known, SAMPLE);
    qsort(seen->sample, seen->sampled, sizeof(double), ev_compare_doubles);
}

/* Sets the real's centre to its least value and its scale to its range. False if that is 0 or too
 * large to hold. */
static bool span(const survey *seen, ev_class_real *real) {
    real->centre = 0;
    real->scale = 1;
    double least = ev_class_encoded(real, seen->least);
    real->scale = ev_class_encoded(real, seen->most) - least;
    real->centre = least;
    return isnormal(real->scale);
}

/* The distance between neighbouring values: their median gap, or the widest around a value that
 * many rows share, as the smallest counts do among logarithms. */
static double typical_step(survey *seen, const ev_class_real *real) {
    double *gaps = seen->scaled;
    size_t count = 0;
    size_t run = 1;
    double widest = 0;
    for (size_t i = 1; i < seen->sampled; i++, run++) {
        double gap =
            ev_class_encoded(real, seen->sample[i]) - ev_class_encoded(real, seen->sample[i - 1]);
        if (gap > 0) {
            if (count > 0 && run >= 5 + seen->sampled / 200) {
                widest = fmax(widest, fmin(gap, gaps[count - 1]));
            }
            gaps[count++] = gap;
            run = 0;
        }
    }
    qsort(gaps, count, sizeof *gaps, ev_compare_doubles);
    return count ? fmax(widest, gaps[(count - 1) / 2]) : 0;
}

/* The share of the range that the middle nine tenths of the values cover; 1 if they are equal. */
static double bulk_of(const survey *seen, const ev_class_real *real) {
    size_t tail = seen->sampled / 20;
    double bulk = ev_class_encoded(real, seen->sample[seen->sampled - 1 - tail]) -
                  ev_class_encoded(real, seen->sample[tail]);
    return seen->sample[tail] < seen->sample[seen->sampled - 1 - tail] ? bulk : 1;
}

/* A stray value, such as a code of -999999, must not blur all the others. */
static double chosen_error(survey *seen, const ev_class_real *real) {
    double finest = finest_chosen_error * fmin(1, bulks_per_range * bulk_of(seen, real));
    double error = fmax(typical_step(seen, real) / EV_ERRORS_PER_DEVIATION, finest);
    return fmin(fmax(error, finest_error), coarsest_chosen_error);
}

/* How well a few normals on the real's scale explain the values as they were written. */
static double fit_on_scale(survey *seen, const ev_class_real *real, size_t most_classes) {
    ev_pilot pilot = {.count = ev_min_size(seen->sampled, SKEW_POINTS),
                      .x = seen->scaled,
                      .floors = {EV_ERRORS_PER_DEVIATION * chosen_error(seen, real)},
                      .rows = (double)ev_min_size(seen->known, SKEW_ROWS),
                      .most_classes = most_classes};
    double stretch = log(real->scale);
    for (size_t i = 0; i < pilot.count; i++) {
        double value = seen->sample[(2 * i + 1) * seen->sampled / (2 * pilot.count)];
        seen->scaled[i] = ev_class_encoded(real, value);
        stretch += real->logarithmic ? log(value - real->zero_point) / (double)pilot.count : 0;
    }
    return ev_pilot_score(&pilot) - pilot.rows * stretch;
}

static void take_logarithms_if_better(survey *seen, ev_class_real *real) {
    static const double margin = 3;
    ev_class_real logs = *real;
    logs.logarithmic = true;
    if (seen->least == 0) {
        size_t positive = ev_class_place(seen->sample, seen->sampled, nextafter(0, 1));
        logs.zero_point = positive < seen->sampled ? -seen->sample[positive] : -seen->most;
    }
    if (seen->least >= 0 && span(seen, &logs) &&
        fit_on_scale(seen, &logs, 1) > fit_on_scale(seen, real, 1) + margin &&
        fit_on_scale(seen, &logs, SKEW_CLASSES) > fit_on_scale(seen, real, SKEW_CLASSES) + margin) {
        *real = logs;
    }
}

static void centre_on_mean(const survey *seen, ev_class_real *real) {
    double sum = 0;
    double known = 0;
    double all = 0;
    for (size_t row = 0; row < seen->rows; row++) {
        double weight = ev_example_weight(seen->examples, row);
        double value = seen->column->numbers[row];
        all += weight;
        if (!isnan(value)) {
            known += weight;
            sum += weight * ev_class_encoded(real, value);
        }
    }
    real->centre += sum / known * real->scale;
    real->least = ev_class_encoded(real, seen->least);
    real->most = ev_class_encoded(real, seen->most);
    /* A class's chance of a missing cell can be as low as the table's divided by its weight, and 1
     * less that chance must not round to 1. */
    real->known_share = fmin((known + 0.5) / (all + 1), 1 - 4 * DBL_EPSILON * (all + 1));
}

static bool check_real_wish(const survey *seen, const ev_wish *wish, ev_error *error) {
    const char *name = seen->column->field.name;
    bool complete = wish->model == EV_MODEL_NORMAL_CN || wish->model == EV_MODEL_MULTI_NORMAL;
    if (complete && seen->known < seen->rows) {
        return EV_FAIL_WISH(error, name, "model",
                            "is missing in %zu of the rows, which %s cannot model; use normal",
                            seen->rows - seen->known,
                            wish->block ? "multi_normal" : "single_normal_cn");
    }
    return !wish->logarithmic || seen->least > wish->zero_point ||
           EV_FAIL_WISH(error, name, "zero_point",
                        "goes down to %g, so its zero_point must be less than that, and not %g",
                        seen->least, wish->zero_point);
}

static bool make_real(survey *seen, const ev_wish *wish, ev_column_term *term, ev_error *error) {
    ev_class_real *real = &term->real;
    real->logarithmic = wish->logarithmic;
    real->zero_point = wish->zero_point;
    real->has_missing = seen->known < seen->rows || wish->model == EV_MODEL_NORMAL_CM;
    if (!check_real_wish(seen, wish, error)) {
        return false;
    }
    if (!span(seen, real)) {
        term->why_ignored = "has a range too wide or too narrow to compute with";
        return true;
    }
    if (wish->model == EV_MODEL_AUTO && !seen->column->field.style.date) {
        take_logarithms_if_better(seen, real);
    }
    centre_on_mean(seen, real);
    real->error = wish->error > 0 ? wish->error / real->scale : chosen_error(seen, real);
    term->error_raised = wish->error > 0 ? real->error < finest_error
                                         : bulk_of(seen, real) < errors_per_bulk * finest_error;
    real->error = fmax(real->error, finest_error);
    const char *member = real->logarithmic ? "rel_error" : "error";
    double limit = coarsest_error * real->scale;
    return real->error < coarsest_error ||
           EV_FAIL_WISH(error, seen->column->field.name, member,
                        "runs from %g to %g, so its %s must be under %g: no class is narrower "
                        "than five errors, or wider than half the range",
                        seen->least, seen->most, member, real->logarithmic ? expm1(limit) : limit);
}

static bool make_discrete(const survey *seen, ev_class_discrete *discrete, ev_error *error) {
    discrete->has_missing = seen->known < seen->rows;
    discrete->level_count = seen->distinct + discrete->has_missing;
    if (discrete->level_count > EV_CLASS_MAX_LEVELS) {
        return EV_FAIL_WISH(error, seen->column->field.name, "model",
                            "has too many different values for a multinomial, which takes %d",
                            EV_CLASS_MAX_LEVELS);
    }
    discrete->values = ev_duplicate(seen->values, seen->distinct, sizeof(double), error);
    return discrete->values != NULL;
}

static bool suits_multinomial(const survey *seen) {
    return seen->column->field.type == EV_CATEGORY || seen->distinct <= 2 ||
           (seen->distinct <= FEW_NUMBERS && seen->known >= ROWS_PER_LEVEL * seen->distinct);
}

static bool judge_use(const survey *seen, const char **why_ignored, ev_error *error) {
    const ev_field *field = &seen->column->field;
    if (!ev_id_suspicion.judge(NULL, seen->column, seen->rows, why_ignored, error)) {
        return false;
    }
    bool thin = seen->distinct > FEW_LEVELS && seen->known < ROWS_PER_LEVEL * seen->distinct;
    if (!*why_ignored && field->type == EV_CATEGORY && (thin || seen->distinct > MANY_LEVELS)) {
        *why_ignored = "has too many categories for a class to be described by them";
    }
    if (field->style.date && !suits_multinomial(seen)) {
        *why_ignored = "holds dates, which classes would merely cut into periods";
    }
    return true;
}

static bool choose(survey *seen, const ev_wish *wish, ev_column_term *term, ev_error *error) {
    bool automatic = wish->model == EV_MODEL_AUTO;
    bool discrete = automatic ? suits_multinomial(seen) : wish->model == EV_MODEL_MULTINOMIAL;
    if (seen->known == 0) {
        term->why_ignored = "has no values";
    } else if (seen->distinct + (discrete && seen->known < seen->rows) < 2) {
        term->why_ignored = "has only one value";
    } else if (automatic && !judge_use(seen, &term->why_ignored, error)) {
        return false;
    }
    if (term->why_ignored) {
        return true;
    }
    return discrete ? make_discrete(seen, &term->discrete, error)
                    : make_real(seen, wish, term, error);
}

bool ev_column_term_choose(const ev_examples *examples, size_t input, const ev_wish *wish,
                           ev_column_term *term, ev_error *error) {
    if (wish->model == EV_MODEL_IGNORE) {
        term->why_ignored = "is ignored by params.terms";
        return true;
    }
    survey *seen = EV_NEW(survey, 1, error);
    if (!seen) {
        return false;
    }
    seen->examples = examples;
    seen->column = &examples->inputs->columns[input];
    seen->rows = examples->inputs->rows;
    look_over(seen);
    term->real.input = term->discrete.input = input;
    bool ok = choose(seen, wish, term, error);
    free(seen);
    return ok;
}
