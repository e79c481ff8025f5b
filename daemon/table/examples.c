#include "evolvd/examples.h"

#include "gather.h"

#include <stdlib.h>

ev_examples *ev_examples_select(const ev_examples *examples, const size_t *rows, size_t count,
                                ev_error *error) {
    ev_examples *copy = EV_NEW(ev_examples, 1, error);
    if (!copy) {
        return NULL;
    }
    copy->inputs = ev_table_select(examples->inputs, rows, count, error);
    bool ok = copy->inputs != NULL;
    copy->labels = ev_gather(examples->labels, sizeof(int32_t), rows, count, &ok, error);
    copy->targets = ev_gather(examples->targets, sizeof(double), rows, count, &ok, error);
    copy->weights = ev_gather(examples->weights, sizeof(double), rows, count, &ok, error);
    copy->groups = ev_gather(examples->groups, sizeof(int32_t), rows, count, &ok, error);
    copy->order = ev_gather(examples->order, sizeof(double), rows, count, &ok, error);
    if (!ok) {
        ev_examples_free(copy);
        return NULL;
    }
    return copy;
}

void ev_examples_free(ev_examples *examples) {
    if (!examples) {
        return;
    }
    ev_table_free(examples->inputs);
    free(examples->labels);
    free(examples->targets);
    free(examples->weights);
    free(examples->groups);
    free(examples->order);
    free(examples);
}

static ev_examples *select_side(const ev_examples *examples, const uint8_t *marks, uint8_t part,
                                bool inside, ev_error *error) {
    size_t *rows = EV_NEW(size_t, examples->inputs->rows, error);
    if (!rows) {
        return NULL;
    }
    size_t count = 0;
    for (size_t row = 0; row < examples->inputs->rows; row++) {
        if ((marks[row] == part) == inside) {
            rows[count++] = row;
        }
    }
    ev_examples *side = ev_examples_select(examples, rows, count, error);
    free(rows);
    return side;
}

bool ev_examples_divide(const ev_examples *examples, const uint8_t *marks, uint8_t part,
                        ev_examples **inside, ev_examples **outside, ev_error *error) {
    *inside = select_side(examples, marks, part, true, error);
    *outside = *inside ? select_side(examples, marks, part, false, error) : NULL;
    if (!*outside) {
        ev_examples_free(*inside);
        *inside = NULL;
    }
    return *outside != NULL;
}
