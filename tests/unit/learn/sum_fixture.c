#include "sum_fixture.h"

#include "check.h"
#include "evolvd/random.h"

#include <string.h>

enum { LEVELS = 12 };

static void *zeroed(size_t count, size_t item_size) {
    ev_error error;
    void *items = ev_allocate(count, item_size, &error);
    ASSERT_OK(items, error);
    return items;
}

static double *normal_numbers(size_t count, double spread, ev_random *random) {
    double *numbers = zeroed(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = spread * ev_random_normal(random);
    }
    return numbers;
}

static ev_column draw_column(sum_shape shape, size_t index, ev_random *random) {
    if (shape.style == SUM_EVERYTHING && index % 2 == 1) {
        int32_t *codes = zeroed(shape.rows, sizeof *codes);
        for (size_t row = 0; row < shape.rows; row++) {
            codes[row] = (int32_t)ev_random_below(random, LEVELS + 2) + EV_MISSING_CODE;
        }
        return (ev_column){.field.type = EV_CATEGORY, .codes = codes};
    }
    double *numbers = normal_numbers(shape.rows, 1, random);
    for (size_t row = 0; shape.style == SUM_EVERYTHING && row < shape.rows; row++) {
        size_t chance = ev_random_below(random, 10);
        numbers[row] = chance == 0 ? NAN : chance == 1 ? 0 : numbers[row];
    }
    return (ev_column){.field.type = EV_NUMBER, .numbers = numbers};
}

static void push_lookup(ev_formula *formula, uint32_t column, ev_random *random) {
    ev_lookup_entry entries[LEVELS];
    size_t count = 0;
    size_t rarity = 1 + ev_random_below(random, LEVELS);
    for (int32_t level = 0; level < LEVELS; level++) {
        if (ev_random_below(random, rarity) == 0) {
            entries[count++] = (ev_lookup_entry){level, ev_random_normal(random)};
        }
    }
    ev_formula_push_lookup(formula, column, entries, count);
}

static void push_leaf(ev_formula *formula, sum_shape shape, ev_random *random) {
    static const uint32_t leaves[2][4] = {
        {EV_LEAF_NUMBER, EV_LEAF_FILLED, EV_LEAF_MISSING, EV_OP_CONSTANT},
        {EV_LEAF_LOOKUP, EV_LEAF_LEVEL, EV_LEAF_MISSING, EV_LEAF_LOOKUP}};
    ev_node node = {.op = EV_LEAF_NUMBER,
                    .column = (uint32_t)ev_random_below(random, shape.columns)};
    if (shape.style == SUM_EVERYTHING) {
        node.op = leaves[node.column % 2][ev_random_below(random, 4)];
        node.level = (int32_t)ev_random_below(random, LEVELS);
        node.value = ev_random_normal(random);
    }
    if (node.op == EV_LEAF_LOOKUP) {
        push_lookup(formula, node.column, random);
    } else {
        ev_formula_push(formula, node);
    }
}

static void push_tree(ev_formula *formula, sum_shape shape, size_t nodes, ev_random *random) {
    static const ev_op joins[] = {EV_OP_ADD, EV_OP_ADD, EV_OP_SUB, EV_OP_MIN, EV_OP_MAX};
    if (nodes >= 6) {
        size_t left = 2 + ev_random_below(random, nodes - 4);
        push_tree(formula, shape, left, random);
        push_tree(formula, shape, nodes - 1 - left, random);
        ev_formula_push_op(formula, joins[ev_random_below(random, EV_COUNT_OF(joins))]);
        return;
    }
    push_leaf(formula, shape, random);
    if (shape.style == SUM_SMOOTH) {
        ev_formula_push_constant(formula, ev_random_normal(random));
        ev_formula_push_op(formula, EV_OP_MUL);
    } else if (nodes > 1) {
        ev_op op = (ev_op)ev_random_below(random, EV_OPERATOR_COUNT);
        if (ev_op_arity(op) == 2) {
            push_leaf(formula, shape, random);
        }
        ev_formula_push_op(formula, op);
    }
}

drawn_sum sum_draw(sum_shape shape) {
    ev_random random = ev_random_stream(11, shape.formulas);
    drawn_sum drawn = {.formulas = zeroed(shape.formulas, sizeof(ev_formula))};
    for (size_t index = 0; index < shape.formulas; index++) {
        ev_error error;
        push_tree(&drawn.formulas[index], shape, shape.nodes, &random);
        if (shape.style == SUM_SMOOTH && !shape.votes) {
            ev_formula_push_op(&drawn.formulas[index], EV_OP_TANH);
        }
        ASSERT_OK(ev_formula_check(&drawn.formulas[index], &error), error);
        drawn.nodes += drawn.formulas[index].length;
    }
    ev_link *links = shape.votes ? zeroed(shape.formulas, sizeof *links) : NULL;
    for (size_t index = 0; links && index < shape.formulas; index++) {
        links[index] = (ev_link){ev_random_normal(&random), exp(ev_random_normal(&random))};
    }
    double *weights = normal_numbers(shape.formulas * shape.width, 0.2, &random);
    for (size_t index = 2; index < shape.formulas * shape.width; index += 3) {
        weights[index] = 0;
    }
    drawn.sum = (ev_formula_sum){.count = shape.formulas,
                                 .formulas = drawn.formulas,
                                 .links = links,
                                 .hardness = 0.25,
                                 .width = shape.width,
                                 .weights = weights,
                                 .softmax = shape.width > 1};
    drawn.sum.fills = normal_numbers(shape.columns, 1, &random);
    drawn.sum.intercepts = normal_numbers(shape.width, 1, &random);
    drawn.table = (ev_table){shape.rows, shape.columns, zeroed(shape.columns, sizeof(ev_column))};
    for (size_t index = 0; index < shape.columns; index++) {
        drawn.table.columns[index] = draw_column(shape, index, &random);
    }
    return drawn;
}

void sum_free(drawn_sum *drawn) {
    for (size_t index = 0; index < drawn->sum.count; index++) {
        ev_formula_free(&drawn->formulas[index]);
    }
    for (size_t index = 0; index < drawn->table.column_count; index++) {
        free(drawn->table.columns[index].numbers);
        free(drawn->table.columns[index].codes);
    }
    free(drawn->table.columns);
    free(drawn->formulas);
    free((void *)drawn->sum.fills);
    free((void *)drawn->sum.links);
    free((void *)drawn->sum.weights);
    free((void *)drawn->sum.intercepts);
}

double *sum_poisoned_outputs(const drawn_sum *drawn) {
    size_t bytes = drawn->table.rows * drawn->sum.width * sizeof(double);
    return memset(zeroed(bytes, 1), 0xff, bytes);
}

static double plain_leaf(const drawn_sum *drawn, const ev_formula *formula, ev_node node,
                         size_t row) {
    if (node.op == EV_OP_CONSTANT) {
        return node.value;
    }
    const ev_column *column = &drawn->table.columns[node.column];
    if (column->field.type == EV_NUMBER) {
        double cell = column->numbers[row];
        double fill = node.op == EV_LEAF_FILLED ? node.value : drawn->sum.fills[node.column];
        return node.op == EV_LEAF_MISSING ? isnan(cell) != 0 : isnan(cell) ? fill : cell;
    }
    int32_t code = column->codes[row];
    if (node.op != EV_LEAF_LOOKUP) {
        return code == (node.op == EV_LEAF_LEVEL ? node.level : EV_MISSING_CODE);
    }
    for (size_t entry = node.first_entry; entry < node.first_entry + node.entry_count; entry++) {
        if (formula->entries[entry].level == code) {
            return formula->entries[entry].value;
        }
    }
    return 0;
}

/* Steps `end` back over the subtree that ends there. */
static double plain_value(const drawn_sum *drawn, const ev_formula *formula, size_t *end,
                          size_t row) {
    ev_node node = formula->nodes[--*end];
    if (ev_op_arity(node.op) == 0) {
        return plain_leaf(drawn, formula, node, row);
    }
    double b = ev_op_arity(node.op) == 2 ? plain_value(drawn, formula, end, row) : 0;
    return ev_op_apply(node.op, plain_value(drawn, formula, end, row), b);
}

static double bounded(double value) {
    return isnan(value) ? 0 : fmax(-1e300, fmin(1e300, value));
}

void sum_reference(const drawn_sum *drawn, size_t row, double *outputs) {
    const ev_formula_sum *sum = &drawn->sum;
    memcpy(outputs, sum->intercepts, sum->width * sizeof *outputs);
    for (size_t term = 0; term < sum->count; term++) {
        size_t end = sum->formulas[term].length;
        double value = bounded(plain_value(drawn, &sum->formulas[term], &end, row));
        if (sum->links) {
            double margin = value - sum->links[term].centre;
            value = (margin >= 0 ? sum->hardness : -sum->hardness) +
                    (1 - sum->hardness) * tanh(margin / sum->links[term].scale);
        }
        for (size_t output = 0; output < sum->width; output++) {
            outputs[output] += sum->weights[term * sum->width + output] * value;
        }
    }
    double largest = -INFINITY;
    for (size_t output = 0; output < sum->width; output++) {
        outputs[output] = bounded(outputs[output]);
        largest = fmax(largest, outputs[output]);
    }
    double total = 0;
    for (size_t output = 0; output < sum->width; output++) {
        total += exp(outputs[output] - largest);
    }
    for (size_t output = 0; sum->softmax && output < sum->width; output++) {
        outputs[output] = exp(outputs[output] - largest) / total;
    }
}
