#include "learn/gp/boosted/compose.h"

#include "evolvd/json.h"
#include "learn/gp/boosted/term.h"
#include "learn/gp/importance.h"

#include <stdlib.h>
#include <string.h>

enum { WEIGHT_DIGITS = 4, SPREAD_BATCHES = 8 };

typedef struct ranked_term {
    size_t index;
    double strength;
} ranked_term;

typedef struct composition {
    const ev_sum *sum;
    const ev_path *path;
    const ev_table *probes;
    ev_vocabulary vocabulary;
    ev_boosted_model *model;
    json_t *places;            /* each formula's text, with its index in the model */
    double *typicals;          /* for each of the model's terms; see ev_folded */
    ev_weighted_formula *used; /* likewise */
} composition;

static double mean_deviation(const ev_term *term, const ev_boost_rows *rows) {
    float values[SPREAD_BATCHES * EV_BATCH_ROWS];
    size_t batches = ev_min_size(rows->batches, SPREAD_BATCHES);
    for (size_t index = 0; index < batches; index++) {
        ev_batch batch = ev_boost_batch(rows, index);
        ev_tune_kernels_for_host()->evaluate(term, &batch, values + index * EV_BATCH_ROWS);
    }
    size_t count = batches * EV_BATCH_ROWS;
    double mean = 0;
    double deviation = 0;
    for (size_t row = 0; row < count; row++) {
        mean += values[row];
    }
    mean /= (double)count;
    for (size_t row = 0; row < count; row++) {
        deviation += fabs(values[row] - mean);
    }
    return isfinite(deviation) ? deviation / (double)count : 0;
}

static int by_falling_strength(const void *left, const void *right) {
    const ranked_term *a = left;
    const ranked_term *b = right;
    if (a->strength != b->strength) {
        return a->strength < b->strength ? 1 : -1;
    }
    return (a->index > b->index) - (a->index < b->index);
}

static ranked_term *rank_terms(const ev_sum *sum, const ev_boost_rows *rows, ev_error *error) {
    ranked_term *ranks = EV_NEW(ranked_term, sum->count, error);
    if (!ranks) {
        return NULL;
    }
    for (size_t term = 0; term < sum->count; term++) {
        double weight = 0;
        for (size_t output = 0; output < sum->outputs; output++) {
            weight += fabsf(ev_sum_weights(sum, term)[output]);
        }
        ranks[term] = (ranked_term){term, weight * mean_deviation(&sum->terms[term], rows)};
    }
    qsort(ranks, sum->count, sizeof *ranks, by_falling_strength);
    return ranks;
}

static int most_digits(const ev_formula *formula) {
    int digits = 1;
    for (size_t i = 0; i < formula->length; i++) {
        double value = formula->nodes[i].value;
        while (digits < 17 && ev_round_digits(value, digits) != value) {
            digits++;
        }
    }
    return digits;
}

/* Whether two formulas differ on the probes by a negligible share of the first one's spread. */
static bool compare(const ev_formula *original, const ev_formula *other, ev_formula_inputs probes,
                    bool *alike, ev_error *error) {
    size_t rows = probes.table->rows;
    double *values = EV_NEW(double, 2 * rows, error);
    bool ok = values && ev_formula_evaluate(original, probes, 0, rows, values, error) &&
              ev_formula_evaluate(other, probes, 0, rows, values + rows, error);
    double spread = 0;
    double gap = 0;
    for (size_t row = 0; ok && row < rows; row++) {
        spread += fabs(values[row] - values[0]) / (double)rows;
        gap += fabs(values[row] - values[rows + row]) / (double)rows;
    }
    *alike = gap <= 1e-3 * spread;
    free(values);
    return ok;
}

static bool has_op(const ev_formula *formula, uint32_t op) {
    for (size_t i = 0; i < formula->length; i++) {
        if (formula->nodes[i].op == op) {
            return true;
        }
    }
    return false;
}

/* Simplifying may mirror a minimum or a maximum, or bring in abs, though the user left it out. */
static bool is_improvement(const ev_formula *simpler, const ev_formula *formula,
                           const bool *allowed) {
    static const ev_op named[] = {EV_OP_MIN, EV_OP_MAX, EV_OP_ABS};
    for (size_t i = 0; i < EV_COUNT_OF(named); i++) {
        if (!allowed[named[i]] && has_op(simpler, named[i]) && !has_op(formula, named[i])) {
            return false;
        }
    }
    return ev_formula_size(simpler) < ev_formula_size(formula);
}

/* Gathering like terms multiplies short constants into long ones, so it is done only where it saves
 * nodes. The constants are then cut to one digit more than the longest had, or to as many as a
 * column far from zero needs. */
static bool simplify(const composition *work, ev_formula *formula, ev_error *error) {
    ev_formula_inputs probes = {work->probes, work->model->fills};
    ev_formula exact = {0};
    ev_formula_push_formula(&exact, formula);
    bool ok = ev_formula_simplify(&exact, error);
    bool settled = !ok || !is_improvement(&exact, formula, work->vocabulary.settings->allowed);
    for (int digits = most_digits(formula) + 1; ok && !settled && digits <= 18; digits++) {
        ev_formula cut = {0};
        ev_formula_push_formula(&cut, &exact);
        for (size_t i = 0; i < cut.length; i++) {
            cut.nodes[i].value = ev_round_digits(cut.nodes[i].value, digits);
        }
        ok = ev_formula_check(&cut, error) && compare(formula, &cut, probes, &settled, error);
        ev_formula_free(settled ? formula : &cut);
        if (settled) {
            *formula = cut;
        }
    }
    ev_formula_free(&exact);
    return ok;
}

/* Takes over the formula, and finds or makes its place in the model. */
static bool find_place(composition *work, ev_formula *formula, size_t *place, ev_error *error) {
    ev_boosted_model *model = work->model;
    ev_buffer text = {0};
    bool ok = ev_formula_check(formula, error) && simplify(work, formula, error);
    if (ok) {
        ev_formula_print(formula, model->signature, &text);
        ok = ev_buffer_check(&text, error);
    }
    const json_t *known = ok ? json_object_get(work->places, text.data) : NULL;
    *place = known ? (size_t)json_integer_value(known) : model->count;
    ok = ok &&
         (known || ev_json_set(work->places, text.data, json_integer((json_int_t)*place), error));
    if (ok && !known) {
        model->terms[model->count++] = *formula;
    } else {
        ev_formula_free(formula);
    }
    ev_buffer_free(&text);
    return ok;
}

/* Of two classes, the first has a score of zero. */
static size_t first_scored(const composition *work) {
    return ev_output_count(work->model->signature) - work->sum->outputs;
}

static bool out_of_range(ev_error *error) {
    return EV_FAIL(error, EV_ERR_BAD_TABLE,
                   "the table's numbers are too large or too small to write a formula for; "
                   "rescale its most extreme columns");
}

static bool add_term(composition *work, ranked_term ranked, ev_error *error) {
    ev_boosted_model *model = work->model;
    ev_formula formula = {0};
    ev_folded folded =
        ev_term_to_formula(&work->sum->terms[ranked.index], work->vocabulary, &formula);
    if (!isfinite(folded.offset)) {
        ev_formula_free(&formula);
        return out_of_range(error);
    }
    size_t place = 0;
    if (!find_place(work, &formula, &place, error)) {
        return false;
    }
    work->typicals[place] = folded.typical;
    work->used[place].formula = &model->terms[place];
    work->used[place].strength += ranked.strength;
    double *weights = model->weights + place * ev_output_count(model->signature);
    for (size_t output = 0; output < work->sum->outputs; output++) {
        double weight =
            ev_sum_weights(work->sum, ranked.index)[output] * work->path->objective->target_spread;
        weights[first_scored(work) + output] += weight * folded.scale;
        model->intercepts[first_scored(work) + output] += weight * folded.offset;
    }
    return true;
}

/* The intercepts make up for what rounding does to a term that is far from zero. */
static bool shorten_numbers(composition *work, ev_error *error) {
    ev_boosted_model *model = work->model;
    size_t width = ev_output_count(model->signature);
    for (size_t output = 0; output < width; output++) {
        double intercept = model->intercepts[output];
        for (size_t term = 0; term < model->count; term++) {
            double *weight = &model->weights[term * width + output];
            double rounded = ev_round_digits(*weight, WEIGHT_DIGITS);
            intercept += (*weight - rounded) * work->typicals[term];
            *weight = rounded;
        }
        /* Whatever overflowed on the way here has reached the intercept. */
        if (!isfinite(intercept)) {
            return out_of_range(error);
        }
        double excess = log10(fabs(intercept) / work->path->objective->target_spread);
        model->intercepts[output] =
            ev_round_digits(intercept, WEIGHT_DIGITS + (int)fmin(13, fmax(0, ceil(excess))));
    }
    return true;
}

static bool fill_model(composition *work, ev_error *error) {
    ev_boosted_model *model = work->model;
    const ev_objective *objective = work->path->objective;
    memcpy(model->fills, work->path->features.fills,
           model->signature->input_count * sizeof *model->fills);
    for (size_t output = 0; output < work->sum->outputs; output++) {
        model->intercepts[first_scored(work) + output] =
            objective->target_mean + objective->target_spread * work->sum->intercepts[output];
    }
    ranked_term *ranks = rank_terms(work->sum, &work->path->rows, error);
    bool ok = ranks != NULL;
    for (size_t rank = 0; ok && rank < work->sum->count; rank++) {
        ok = add_term(work, ranks[rank], error);
    }
    free(ranks);
    if (ok && shorten_numbers(work, error)) {
        model->importances =
            ev_column_importances(work->used, model->count, model->signature,
                                  (ev_formula_inputs){work->probes, model->fills}, error);
    }
    return model->importances != NULL;
}

ev_boosted_model *ev_compose_model(const ev_sum *sum, const ev_path *path,
                                   const ev_boost_settings *settings, const ev_signature *signature,
                                   const ev_table *probes, ev_error *error) {
    composition work = {sum,
                        path,
                        probes,
                        {&path->features, settings},
                        ev_boosted_model_create(signature, sum->count, error),
                        ev_json_checked(json_object(), error),
                        EV_NEW(double, sum->count, error),
                        EV_NEW(ev_weighted_formula, sum->count, error)};
    if (!work.model || !work.places || !work.typicals || !work.used || !fill_model(&work, error)) {
        ev_boosted_model_free(work.model);
        work.model = NULL;
    }
    json_decref(work.places);
    free(work.typicals);
    free(work.used);
    return work.model;
}
