#include "learn/gp/formula.h"

#include <stdlib.h>

/* A constant that no probe row feels still matters to other rows. */
enum { UNFELT_DIGITS = 4, MOST_DIGITS = 15 };

typedef struct shortener {
    ev_formula *formula;
    ev_formula_inputs probes;
    size_t rows;
    double *exact;
    double *trial;
    double *allowed; /* each row's share of the tolerance */
    double drift;    /* of the constants shortened so far; 1 is the limit */
} shortener;

/* An outlier may move in proportion to its size, and widens the others' allowance only a little. */
static void set_allowances(shortener *s, double tolerance) {
    for (size_t row = 0; row < s->rows; row++) {
        s->trial[row] = s->exact[row];
    }
    qsort(s->trial, s->rows, sizeof *s->trial, ev_compare_doubles);
    double median = s->trial[s->rows / 2];
    size_t tail = s->rows / 50;
    double spread = 0;
    for (size_t row = tail; row < s->rows - tail; row++) {
        spread += fabs(s->trial[row] - median) / (double)(s->rows - 2 * tail);
    }
    double widest = fmax(median - s->trial[0], s->trial[s->rows - 1] - median);
    spread = spread > 0 ? spread : widest / (double)s->rows;
    for (size_t row = 0; row < s->rows; row++) {
        s->allowed[row] = tolerance * fmax(spread, fabs(s->exact[row] - median));
    }
}

static bool measure_drift(shortener *s, double *drift, ev_error *error) {
    if (!ev_formula_evaluate(s->formula, s->probes, 0, s->rows, s->trial, error)) {
        return false;
    }
    double sum = 0;
    for (size_t row = 0; row < s->rows; row++) {
        double change = s->trial[row] - s->exact[row];
        double share = change == 0 ? 0 : change / s->allowed[row];
        sum += share * share;
    }
    *drift = sqrt(sum / (double)s->rows);
    return true;
}

static bool shorten_constant(shortener *s, double *constant, ev_error *error) {
    double exact = *constant;
    for (int digits = 1; digits <= MOST_DIGITS; digits++) {
        *constant = ev_round_digits(exact, digits);
        double drift = 0;
        if (*constant == exact) {
            return true;
        }
        if (!measure_drift(s, &drift, error)) {
            return false;
        }
        if (drift <= 1 && (drift != s->drift || digits >= UNFELT_DIGITS)) {
            s->drift = drift;
            return true;
        }
    }
    *constant = exact;
    return true;
}

static bool shorten_all(shortener *s, ev_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < s->formula->length; i++) {
        ev_node *node = &s->formula->nodes[i];
        if (node->op == EV_OP_CONSTANT || node->op == EV_LEAF_FILLED) {
            ok = shorten_constant(s, &node->value, error);
        }
    }
    for (size_t i = 0; ok && i < s->formula->entry_count; i++) {
        ok = shorten_constant(s, &s->formula->entries[i].value, error);
    }
    return ok;
}

bool ev_formula_shorten(ev_formula *formula, ev_formula_inputs probes, double tolerance,
                        ev_error *error) {
    size_t rows = probes.table->rows;
    if (rows == 0) {
        return true;
    }
    double *values = EV_NEW(double, 3 * rows, error);
    bool ok = values && ev_formula_evaluate(formula, probes, 0, rows, values, error);
    if (ok) {
        shortener s = {formula, probes, rows, values, values + rows, values + 2 * rows, 0};
        set_allowances(&s, tolerance);
        ok = shorten_all(&s, error);
    }
    free(values);
    return ok;
}
