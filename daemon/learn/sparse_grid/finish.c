#include "learn/sparse_grid/finish.h"

#include "evolvd/json.h"

#include <stdlib.h>

/* `members` functions, from `first` on. */
static ev_grid_model *model_of(const ev_grid_search *search, const ev_grid_solution *solution,
                               size_t first, size_t members, ev_grid_parts parts, ev_error *error) {
    const ev_grid_problem *problem = search->problem;
    size_t points = solution->points;
    ev_grid_function *functions = EV_NEW(ev_grid_function, members, error);
    double *coefficients = EV_NEW(double, (members * points), error);
    ev_grid_model *model = NULL;
    if (functions && coefficients) {
        for (size_t at = 0; at < members * points; at++) {
            coefficients[at] =
                ev_made_finite(solution->coefficients[first * points + at] * problem->spread);
        }
        for (size_t member = 0; member < members; member++) {
            functions[member] =
                (ev_grid_function){ev_points_grid(&search->points, points, problem->settings.basis),
                                   coefficients + member * points, problem->offset};
        }
        parts.scaling = problem->scaling;
        parts.functions = functions;
        parts.level = problem->settings.level;
        parts.lambda = solution->lambda;
        parts.curve = search->curve;
        parts.curve_length = search->at.grids;
        model = ev_grid_model_new(&parts, error);
    }
    free(functions);
    free(coefficients);
    return model;
}

/* values[member * rows + row]. Until there is a decoder, each member can only be a model of its
 * own: a regression. */
static double *member_values(const ev_grid_search *search, const ev_table *table, ev_error *error) {
    const ev_grid_problem *problem = search->problem;
    const ev_signature *signature = problem->training->signature;
    ev_signature regression = {
        .task = EV_REGRESSION, .inputs = signature->inputs, .input_count = signature->input_count};
    double *values = EV_NEW(double, (problem->members * table->rows), error);
    for (size_t member = 0; values && member < problem->members; member++) {
        ev_grid_model *alone = model_of(search, &search->best, member, 1,
                                        (ev_grid_parts){.signature = &regression}, error);
        if (!alone ||
            !ev_grid_model_outputs(alone, 0, table, values + member * table->rows, error)) {
            free(values);
            values = NULL;
        }
        if (alone) {
            ev_grid_model_free(alone);
        }
    }
    return values;
}

/* Held-out rows only temper the probabilities, so that their accuracy stays a fair measure. */
static ev_grid_decoder *fit_decoder(const ev_grid_search *search, ev_error *error) {
    const ev_grid_problem *problem = search->problem;
    const double *class_weights = problem->training->class_weights;
    double *values = member_values(search, problem->fitted->inputs, error);
    ev_grid_decoder *decoder =
        values ? ev_grid_decoder_fit(&problem->code, problem->fitted, class_weights, values, error)
               : NULL;
    free(values);
    if (!decoder || !problem->held_out) {
        return decoder;
    }
    values = member_values(search, problem->held_out->inputs, error);
    if (!values ||
        !ev_grid_decoder_soften(decoder, problem->held_out, class_weights, values, error)) {
        ev_grid_decoder_free(decoder);
        decoder = NULL;
    }
    free(values);
    return decoder;
}

static bool score_before_refit(const ev_grid_search *search, ev_grid_parts parts,
                               ev_candidate *candidate, ev_error *error) {
    const ev_table *table = search->problem->held_out->inputs;
    ev_grid_model *model =
        model_of(search, &search->best, 0, search->problem->members, parts, error);
    if (!model) {
        return false;
    }
    candidate->held_out_outputs =
        EV_NEW(double, (table->rows * ev_output_count(parts.signature)), error);
    bool ok =
        candidate->held_out_outputs &&
        ev_grid_model_predict(model, table, 0, table->rows, candidate->held_out_outputs, error);
    ev_grid_model_free(model);
    return ok;
}

static bool describe_search(const ev_grid_search *search, size_t cut_short, ev_fit_result *result,
                            ev_error *error) {
    static const char *const reasons[] = {[EV_GRID_NO_GAIN] = "converged",
                                          [EV_GRID_TARGET] = "target_score",
                                          [EV_GRID_MAX_POINTS] = "max_points",
                                          [EV_GRID_REFINEMENTS] = "refinements",
                                          [EV_GRID_TIME_LIMIT] = "time_limit"};
    result->stop_reason = reasons[search->at.stop];
    result->stats = ev_json_checked(json_pack("{sI sI sb}", "fits", (json_int_t)search->at.fits,
                                              "iterations", (json_int_t)search->at.iterations,
                                              "solved_to_tolerance", cut_short == 0),
                                    error);
    return result->stats != NULL;
}

bool ev_grid_finish(const ev_grid_search *search, ev_fit_result *result, ev_error *error) {
    const ev_grid_problem *problem = search->problem;
    bool refitted = search->trial.solution.points > 0;
    result->held_out = problem->held_out;
    result->held_out_source = refitted ? EV_HELD_OUT_BEFORE_REFIT : EV_HELD_OUT_VALIDATION;
    result->candidates = EV_NEW(ev_candidate, 1, error);
    ev_grid_decoder *decoder = problem->labels ? fit_decoder(search, error) : NULL;
    ev_grid_parts parts = {.signature = problem->training->signature, .decoder = decoder};
    ev_grid_parts final = parts;
    final.inputs = problem->fitted->inputs;
    ev_grid_model *model =
        result->candidates && (decoder || !problem->labels)
            ? model_of(search, refitted ? &search->trial.solution : &search->best, 0,
                       problem->members, final, error)
            : NULL;
    if (model) {
        result->candidate_count = 1;
        result->candidates[0] = (ev_candidate){.model = model, .nodes = search->best.points};
    }
    bool ok =
        model && (!refitted || score_before_refit(search, parts, result->candidates, error)) &&
        describe_search(search, refitted ? search->trial.at.cut_short : search->at.best_cut_short,
                        result, error);
    ev_grid_decoder_free(decoder);
    return ok;
}
