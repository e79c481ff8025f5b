#include "learn/gp/importance.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "evolvd/random.h"

#include <stdlib.h>
#include <string.h>

enum { PARTS = 16 };

typedef struct survey {
    const ev_weighted_formula *formulas;
    size_t count;
    size_t columns;
    ev_formula_inputs probes;
    ev_table *shuffled;
    double *shares; /* [part * columns + column] */
} survey;

typedef struct workspace {
    ev_table mixed; /* borrows the probes' columns, and one at a time of the shuffled ones */
    double *before;
    double *after;
    double *effects; /* by column; negative until measured */
} workspace;

/* Outputs are cut to their 1st and 99th percentiles, or a few outliers would decide everything. */
static bool measure_effects(const survey *job, const ev_formula *formula, workspace *w,
                            ev_error *error) {
    size_t rows = w->mixed.rows;
    ev_formula_inputs inputs = {&w->mixed, job->probes.fills};
    if (!ev_formula_evaluate(formula, inputs, 0, rows, w->before, error)) {
        return false;
    }
    memcpy(w->after, w->before, rows * sizeof(double));
    qsort(w->after, rows, sizeof(double), ev_compare_doubles);
    size_t tail = w->after[rows / 100] < w->after[rows - 1 - rows / 100] ? rows / 100 : 0;
    double low = w->after[tail];
    double high = w->after[rows - 1 - tail];
    for (size_t i = 0; i < formula->length; i++) {
        size_t column = formula->nodes[i].column;
        if (formula->nodes[i].op < EV_LEAF_NUMBER || w->effects[column] >= 0) {
            continue;
        }
        w->mixed.columns[column] = job->shuffled->columns[column];
        if (!ev_formula_evaluate(formula, inputs, 0, rows, w->after, error)) {
            return false;
        }
        w->mixed.columns[column] = job->probes.table->columns[column];
        w->effects[column] = 0;
        for (size_t row = 0; row < rows; row++) {
            double before = fmin(fmax(w->before[row], low), high);
            w->effects[column] += fabs(fmin(fmax(w->after[row], low), high) - before);
        }
    }
    return true;
}

static double positive_sum(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += values[i] > 0 ? values[i] : 0;
    }
    return sum;
}

static bool survey_part(void *context, size_t part, ev_error *error) {
    const survey *job = context;
    const ev_table *table = job->probes.table;
    double *numbers = EV_NEW(double, 2 * table->rows + job->columns, error);
    ev_column *columns = ev_duplicate(table->columns, job->columns, sizeof *columns, error);
    bool ok = numbers && columns;
    for (size_t i = part; ok && i < job->count; i += PARTS) {
        workspace w = {{table->rows, job->columns, columns},
                       numbers,
                       numbers + table->rows,
                       numbers + 2 * table->rows};
        for (size_t column = 0; column < job->columns; column++) {
            w.effects[column] = -1;
        }
        ok = measure_effects(job, job->formulas[i].formula, &w, error);
        double total = positive_sum(w.effects, job->columns);
        for (size_t column = 0; column < job->columns; column++) {
            if (w.effects[column] > 0) {
                job->shares[part * job->columns + column] +=
                    job->formulas[i].strength * (w.effects[column] / total);
            }
        }
    }
    free(numbers);
    free(columns);
    return ok;
}

static ev_table *shuffle_rows(const ev_table *table, ev_error *error) {
    size_t *order = EV_NEW(size_t, table->rows, error);
    if (!order) {
        return NULL;
    }
    for (size_t row = 0; row < table->rows; row++) {
        order[row] = row;
    }
    /* Sattolo's shuffle, which leaves no row in its place. */
    ev_random random = ev_random_stream(0, 0);
    for (size_t row = table->rows; row-- > 1;) {
        size_t other = ev_random_below(&random, row);
        size_t moved = order[row];
        order[row] = order[other];
        order[other] = moved;
    }
    ev_table *shuffled = ev_table_select(table, order, table->rows, error);
    free(order);
    return shuffled;
}

json_t *ev_column_importances(const ev_weighted_formula *formulas, size_t count,
                              const ev_signature *signature, ev_formula_inputs probes,
                              ev_error *error) {
    size_t columns = signature->input_count;
    survey job = {formulas,
                  count,
                  columns,
                  probes,
                  shuffle_rows(probes.table, error),
                  ev_allocate(columns, PARTS * sizeof(double), error)};
    json_t *importances = ev_json_checked(json_object(), error);
    bool ok = job.shuffled && job.shares && importances &&
              (probes.table->rows == 0 || ev_parallel_for(PARTS, survey_part, &job, error));
    double total = ok ? positive_sum(job.shares, PARTS * columns) : 0;
    for (size_t column = 0; ok && column < columns; column++) {
        double share = 0;
        for (size_t part = 0; total > 0 && part < PARTS; part++) {
            share += job.shares[part * columns + column] / total;
        }
        ok = ev_json_set(importances, signature->inputs[column].name, json_real(share), error);
    }
    ev_table_free(job.shuffled);
    free(job.shares);
    if (!ok) {
        json_decref(importances);
        return NULL;
    }
    return importances;
}
