#include "learn/export/plan.h"

#include "learn/operating_point.h"

#include <stdlib.h>
#include <string.h>

/* SQLite's parser has room for 100 open constructs, and an operation may open a dozen. */
enum { MOST_NESTING = 8 };

/* Each takes up to a kilobyte of memory to print. */
enum { MOST_OPERATIONS = 2000000 };

struct ev_computation {
    size_t width;
    ev_buffer operations, entries, terms, weights, intercepts;
    ev_buffer levels; /* of ev_level_use */
    bool softmax;
};

unsigned ev_operand_count(ev_primitive primitive) {
#define OPERAND_COUNT(name, operands) operands,
    static const unsigned counts[] = {EV_PRIMITIVE_LIST(OPERAND_COUNT)};
    return counts[primitive];
}

bool ev_term_reads_cells(const ev_plan *plan, size_t term) {
    for (ev_value value = ev_term_start(plan, term); value <= plan->terms[term]; value++) {
        if (plan->operations[value].primitive == EV_DO_CELL) {
            return true;
        }
    }
    return false;
}

static ev_value latest(const ev_computation *computation) {
    return computation->operations.size / sizeof(ev_operation) - 1;
}

static bool is_full(const ev_computation *computation) {
    return computation->operations.size > MOST_OPERATIONS * sizeof(ev_operation);
}

static ev_value add(ev_computation *computation, ev_operation operation) {
    if (!is_full(computation)) {
        EV_BUFFER_PUT(&computation->operations, operation);
    }
    return latest(computation);
}

ev_value ev_compute(ev_computation *computation, ev_primitive primitive,
                    const ev_value operands[EV_MOST_OPERANDS]) {
    ev_operation operation = {.primitive = primitive};
    memcpy(operation.operands, operands, sizeof operation.operands);
    return add(computation, operation);
}

ev_value ev_compute_constant(ev_computation *computation, double value) {
    return add(computation, (ev_operation){.primitive = EV_DO_CONSTANT, .constant = value});
}

static void use_level(ev_computation *computation, size_t column, int32_t code) {
    ev_level_use use = {column, code};
    EV_BUFFER_PUT(&computation->levels, use);
}

ev_value ev_compute_cell(ev_computation *computation, size_t column) {
    use_level(computation, column, EV_MISSING_CODE);
    return add(computation, (ev_operation){.primitive = EV_DO_CELL, .input = column});
}

ev_value ev_compute_is_level(ev_computation *computation, size_t column, int32_t code) {
    use_level(computation, column, code);
    ev_value cell = ev_compute_cell(computation, column);
    ev_value level = ev_compute_constant(computation, code);
    ev_value one = ev_compute_constant(computation, 1);
    return EV_COMPUTE(computation, IF_EQUAL, cell, level, one, ev_compute_constant(computation, 0));
}

ev_value ev_compute_lookup(ev_computation *computation, size_t column,
                           const ev_lookup_entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        use_level(computation, column, entries[i].level);
    }
    ev_operation lookup = {.primitive = EV_DO_LOOKUP,
                           .operands = {ev_compute_cell(computation, column)},
                           .first_entry = computation->entries.size / sizeof *entries,
                           .entry_count = count};
    ev_buffer_append(&computation->entries, entries, count * sizeof *entries);
    return add(computation, lookup);
}

void ev_compute_end_term(ev_computation *computation, const double *weights) {
    ev_value term = latest(computation);
    EV_BUFFER_PUT(&computation->terms, term);
    ev_buffer_append(&computation->weights, weights, computation->width * sizeof *weights);
}

void ev_compute_outputs(ev_computation *computation, const double *intercepts, bool softmax) {
    ev_buffer_append(&computation->intercepts, intercepts, computation->width * sizeof *intercepts);
    computation->softmax = softmax;
}

static bool needs_name(ev_primitive primitive, size_t uses, size_t nesting) {
    bool as_short_as_a_name =
        primitive == EV_DO_CONSTANT || primitive == EV_DO_CELL || primitive == EV_DO_FILL;
    /* Python raises an error for these unless they stay inside the choice that guards them. */
    bool guarded = primitive == EV_DO_DIV || primitive == EV_DO_LOG;
    return !as_short_as_a_name && !guarded && (uses > 1 || nesting >= MOST_NESTING);
}

static bool choose_names(ev_plan *plan, ev_error *error) {
    struct standing {
        size_t uses, nesting;
    } *all = EV_NEW(struct standing, plan->operation_count, error);
    for (size_t i = 0; all && i < plan->operation_count; i++) {
        for (unsigned k = 0; k < ev_operand_count(plan->operations[i].primitive); k++) {
            all[plan->operations[i].operands[k]].uses++;
        }
    }
    for (size_t i = 0; all && i < plan->operation_count; i++) {
        ev_operation *operation = &plan->operations[i];
        for (unsigned k = 0; k < ev_operand_count(operation->primitive); k++) {
            all[i].nesting = ev_max_size(all[i].nesting, all[operation->operands[k]].nesting + 1);
        }
        operation->named = needs_name(operation->primitive, all[i].uses, all[i].nesting);
        all[i].nesting = operation->named ? 0 : all[i].nesting;
    }
    bool ok = all != NULL;
    free(all);
    return ok;
}

static bool plan_decision(ev_plan *plan, ev_error *error) {
    /* A share of the threshold's distance from certainty, as the error of a probability is. A
     * forest's probabilities have no error. */
    const double leniency = plan->trees.forest ? 0 : 1e-12;
    ev_rule rule = {0};
    if (!ev_rule_load(plan->signature, plan->export->operating_point, &rule, error)) {
        return false;
    }
    for (size_t i = 0; rule.costs && i < rule.class_count * rule.class_count; i++) {
        rule.costs[i] = 0 - rule.costs[i];
    }
    double threshold = fmin(rule.threshold, 2);
    plan->decision = (ev_decision){rule.costs, rule.by_threshold ? (int)rule.positive : -1,
                                   threshold, threshold - leniency * threshold * (1 - threshold)};
    return true;
}

/* The plan borrows the computation's arrays. */
static bool make_plan(const ev_export *export, const ev_computation *computation, ev_trees trees,
                      ev_grids grids, ev_plan *plan, ev_error *error) {
    *plan = (ev_plan){.export = export,
                      .trees = trees,
                      .grids = grids,
                      .signature = &export->model->signature,
                      .operations = (void *)computation->operations.data,
                      .operation_count = computation->operations.size / sizeof(ev_operation),
                      .entries = (void *)computation->entries.data,
                      .terms = (void *)computation->terms.data,
                      .term_count = computation->terms.size / sizeof(ev_value),
                      .width = computation->width,
                      .weights = (void *)computation->weights.data,
                      .intercepts = (void *)computation->intercepts.data,
                      .softmax = computation->softmax};
    if (!ev_reading_make(export->model, (void *)computation->levels.data,
                         computation->levels.size / sizeof(ev_level_use), &plan->reading, error)) {
        return false;
    }
    for (size_t i = 0; i < plan->operation_count; i++) {
        ev_operation *operation = &plan->operations[i];
        operation->input = plan->reading.places[operation->input];
    }
    return choose_names(plan, error) && plan_decision(plan, error);
}

bool ev_check_code_size(const char *kind, size_t bytes, ev_error *error) {
    const double gibibyte = 1U << 30U;
    if (bytes <= INT32_MAX) {
        return true;
    }
    (void)EV_FAIL_FIELD(error, "format",
                        "as %s, this model would take about %.2f GiB, and the limit is 2 GiB", kind,
                        (double)bytes / gibibyte);
    ev_error_hint(error, "train it with fewer trees, a lower max_depth or a higher min_leaf_rows");
    return false;
}

bool ev_export_by_plan(const ev_export *export, ev_plan_printer *print, ev_buffer *out,
                       ev_error *error) {
    const ev_model *model = export->model;
    ev_computation computation = {.width = ev_output_count(&model->signature)};
    ev_trees trees = {0};
    ev_grids grids = {0};
    bool ok = true;
    if (model->method->as_forest) {
        ok = ev_trees_survey(model->method->as_forest(model->fitted), &trees, &computation.levels,
                             error);
    } else if (model->method->as_grid) {
        ok = ev_grids_survey(model->method->as_grid(model->fitted), &grids, &computation.levels,
                             error);
    } else {
        model->method->compute(model->fitted, &computation);
        ok =
            !is_full(&computation) ||
            EV_FAIL_FIELD(error, "format", "as code, this model would have more than %d operations",
                          MOST_OPERATIONS);
    }
    ev_buffer *arrays[] = {&computation.operations, &computation.entries,    &computation.terms,
                           &computation.weights,    &computation.intercepts, &computation.levels};
    for (size_t i = 0; i < EV_COUNT_OF(arrays); i++) {
        ok = ok && ev_buffer_check(arrays[i], error);
    }
    ev_plan plan = {0};
    ok = ok && make_plan(export, &computation, trees, grids, &plan, error) &&
         print(&plan, out, error) && ev_buffer_check(out, error);
    ev_reading_free(&plan.reading);
    ev_trees_free(&trees);
    ev_grids_free(&grids);
    free(plan.decision.gains);
    for (size_t i = 0; i < EV_COUNT_OF(arrays); i++) {
        ev_buffer_free(arrays[i]);
    }
    return ok;
}
