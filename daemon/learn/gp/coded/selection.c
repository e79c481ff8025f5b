#include "learn/gp/coded/selection.h"

#include "evolvd/json.h"
#include "learn/params.h"
#include "learn/votes.h"

#include <stdlib.h>
#include <string.h>

static void push_feature(ev_formula *formula, const ev_feature *feature) {
    ev_formula_push_formula(formula, &feature->formula);
    if (feature->centre != 0) {
        ev_formula_push_constant(formula, feature->centre);
        ev_formula_push_op(formula, EV_OP_SUB);
    }
    if (feature->spread != 1) {
        ev_formula_push_constant(formula, feature->spread);
        ev_formula_push_op(formula, EV_OP_DIV);
    }
}

/* Takes off the root if it adds a constant or scales by a positive one: the order stays. */
static bool drop_outer_constant(ev_formula *formula) {
    ev_node *nodes = formula->nodes;
    size_t root = formula->length - 1;
    uint32_t op = nodes[root].op;
    if (op != EV_OP_ADD && op != EV_OP_SUB && op != EV_OP_MUL && op != EV_OP_DIV) {
        return false;
    }
    bool shifts = op == EV_OP_ADD || op == EV_OP_SUB;
    if (nodes[root - 1].op == EV_OP_CONSTANT && (shifts || nodes[root - 1].value > 0)) {
        formula->length -= 2;
        return true;
    }
    if (op == EV_OP_DIV || nodes[0].op != EV_OP_CONSTANT ||
        ev_formula_subtree_start(formula, root - 1) != 1) {
        return false;
    }
    bool negates = op == EV_OP_SUB || (op == EV_OP_MUL && nodes[0].value < 0);
    memmove(nodes, nodes + 1, (root - 1) * sizeof *nodes);
    formula->length -= 2;
    if (negates) {
        ev_formula_push_op(formula, EV_OP_NEG);
    }
    return true;
}

/* Over the user's columns, and rising towards the positive side. */
static bool expand(const ev_features *features, const ev_individual *program, ev_formula *formula,
                   ev_error *error) {
    for (size_t i = 0; i < program->length; i++) {
        ev_gene gene = program->genes[i];
        if (gene.op == EV_OP_FEATURE) {
            push_feature(formula, &features->items[gene.feature]);
        } else if (gene.op == EV_OP_CONSTANT) {
            ev_formula_push_constant(formula, gene.constant);
        } else {
            ev_formula_push_op(formula, (ev_op)gene.op);
        }
    }
    if (program->auc < 0.5) {
        ev_formula_push_op(formula, EV_OP_NEG);
    }
    bool ok = ev_formula_simplify(formula, error);
    while (ok && drop_outer_constant(formula)) {
        ok = ev_formula_simplify(formula, error);
    }
    return ok;
}

static const ev_examples *judging_rows(const ev_coded_problem *problem, size_t member) {
    const int8_t *sides = ev_code_sides(&problem->code, member);
    const ev_examples *rows = problem->selection;
    bool positive = false;
    bool negative = false;
    for (size_t row = 0; row < rows->inputs->rows && !(positive && negative); row++) {
        positive = positive || sides[rows->labels[row]] > 0;
        negative = negative || sides[rows->labels[row]] < 0;
    }
    return positive && negative ? rows : problem->sample;
}

/* The caller frees the scores, even on failure. */
static bool score_rows(const ev_coded_problem *problem, size_t member, const ev_formula *formula,
                       const ev_examples *examples, ev_binary_rows *scored, ev_error *error) {
    size_t rows = examples->inputs->rows;
    double *scores = EV_NEW(double, rows, error);
    *scored = (ev_binary_rows){.rows = rows,
                               .scores = scores,
                               .labels = examples->labels,
                               .sides = ev_code_sides(&problem->code, member),
                               .weights = examples->weights};
    return scores &&
           ev_formula_evaluate(formula, ev_coded_inputs(problem, examples), 0, rows, scores, error);
}

static bool measure(const ev_coded_problem *problem, size_t member, const ev_formula *formula,
                    const ev_examples *examples, double *auc, ev_error *error) {
    ev_binary_rows scored;
    bool ok = score_rows(problem, member, formula, examples, &scored, error) &&
              ev_auc(&scored, auc, error);
    free((void *)scored.scores);
    return ok;
}

bool ev_judge_program(const ev_coded_problem *problem, size_t member, const ev_individual *program,
                      double *auc, ev_error *error) {
    ev_formula formula = {0};
    bool ok = expand(&problem->features, program, &formula, error) &&
              measure(problem, member, &formula, judging_rows(problem, member), auc, error);
    ev_formula_free(&formula);
    return ok;
}

/* The probes are few, and what separates the sides may be small beside the formula's spread, so a
 * shortened formula must prove itself. If none does, the constants stay long. */
static bool shorten(const ev_coded_problem *problem, size_t member, ev_formula *formula,
                    ev_error *error) {
    static const double tolerances[] = {5e-3, 1e-4, 1e-7};
    double exact = 0;
    bool ok = measure(problem, member, formula, problem->sample, &exact, error);
    bool done = false;
    for (size_t i = 0; ok && !done && i < EV_COUNT_OF(tolerances); i++) {
        ev_formula trial = {0};
        double auc = 0;
        ev_formula_push_formula(&trial, formula);
        ok = ev_formula_check(&trial, error) &&
             ev_formula_shorten(&trial, ev_coded_inputs(problem, problem->probes), tolerances[i],
                                error) &&
             ev_formula_simplify(&trial, error) &&
             ev_formula_shorten(&trial, ev_coded_inputs(problem, problem->probes), 1e-9, error) &&
             measure(problem, member, &trial, problem->sample, &auc, error);
        done = ok && exact - auc <= 0.01 * (1 - exact) + 1e-9;
        ev_formula_free(done ? formula : &trial);
        *formula = done ? trial : *formula;
    }
    return ok;
}

static json_t *classes_on_side(const ev_coded_problem *problem, size_t member, int side) {
    json_t *names = json_array();
    for (size_t c = 0; names && c < problem->code.classes; c++) {
        if (ev_code_sides(&problem->code, member)[c] == side) {
            json_t *name = json_string(problem->training->signature->classes[c]);
            names = ev_json_if(json_array_append_new(names, name) == 0, names);
        }
    }
    return names;
}

static json_t *describe(const ev_coded_problem *problem, size_t member, const ev_formula *formula,
                        ev_error *error) {
    const ev_examples *judges = judging_rows(problem, member);
    ev_binary_rows judged = {0};
    ev_binary_rows fitted = {0};
    ev_roc roc = {0};
    ev_link link = {0};
    bool ok = score_rows(problem, member, formula, judges, &judged, error) &&
              score_rows(problem, member, formula, problem->sample, &fitted, error) &&
              ev_roc_make(&judged, &roc, error);
    double threshold = ok ? ev_least_risk_threshold(&roc, problem->settings.costs) : 0;
    double auc = ok ? ev_roc_auc(&roc) : 0;
    ok = ok && (problem->settings.hamming ? ev_link_for_hamming(&fitted, threshold, &link, error)
                                          : ev_link_for_refit(&fitted, &link, error));
    ev_roc_free(&roc);
    free((void *)judged.scores);
    free((void *)fitted.scores);
    if (!ok) {
        return NULL;
    }
    return ev_json_checked(
        json_pack("{so so so sI sf ss sf sf sf}", "positive", classes_on_side(problem, member, 1),
                  "left_out", classes_on_side(problem, member, 0), "formula",
                  ev_formula_to_json(formula, problem->training->signature), "nodes",
                  (json_int_t)ev_formula_size(formula), "auc", isnan(auc) ? 0.5 : auc, "auc_rows",
                  judges == problem->selection ? "validation" : "training", "threshold", threshold,
                  "centre", link.centre, "scale", link.scale),
        error);
}

json_t *ev_describe_member(const ev_coded_problem *problem, size_t member,
                           const ev_individual *program, ev_error *error) {
    ev_formula formula = {0};
    if (!program) {
        ev_formula_push_constant(&formula, 0);
    }
    bool ok = program ? expand(&problem->features, program, &formula, error) &&
                            shorten(problem, member, &formula, error)
                      : ev_formula_check(&formula, error);
    json_t *description = ok ? describe(problem, member, &formula, error) : NULL;
    ev_formula_free(&formula);
    return description;
}
