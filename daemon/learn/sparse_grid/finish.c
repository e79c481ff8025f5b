#include "learn/sparse_grid/finish.h"

#include "evolvd/json.h"

#include <stdlib.h>

ev_grid_model *ev_grid_model_of(const ev_grid_search *search, const ev_grid_solution *solution,
                                const ev_grid_decoder *decoder, const ev_table *inputs,
                                ev_error *error) {
    const ev_grid_problem *problem = search->problem;
    size_t members = problem->members;
    size_t points = solution->points;
    ev_grid_function *functions = EV_NEW(ev_grid_function, members, error);
    double *coefficients = EV_NEW(double, (members * points), error);
    ev_grid_model *model = NULL;
    if (functions && coefficients) {
        for (size_t at = 0; at < members * points; at++) {
            coefficients[at] = ev_made_finite(solution->coefficients[at] * problem->spread);
        }
        for (size_t member = 0; member < members; member++) {
            functions[member] =
                (ev_grid_function){ev_points_grid(&search->points, points, problem->settings.basis),
                                   coefficients + member * points, problem->offset};
        }
        ev_grid_parts parts = {.signature = problem->training->signature,
                               .scaling = problem->scaling,
                               .decoder = decoder,
                               .functions = functions,
                               .level = problem->settings.level,
                               .lambda = solution->lambda,
                               .curve = search->curve,
                               .curve_length = search->at.grids,
                               .inputs = inputs};
        model = ev_grid_model_new(&parts, error);
    }
    free(functions);
    free(coefficients);
    return model;
}

static bool score_before_refit(const ev_grid_search *search, const ev_grid_decoder *decoder,
                               ev_candidate *candidate, ev_error *error) {
    const ev_table *table = search->problem->held_out->inputs;
    ev_grid_model *model = ev_grid_model_of(search, &search->best, decoder, NULL, error);
    if (!model) {
        return false;
    }
    candidate->held_out_outputs =
        EV_NEW(double, (table->rows * ev_output_count(model->signature)), error);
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

bool ev_grid_finish(const ev_grid_search *search, const ev_grid_decoder *decoder,
                    ev_fit_result *result, ev_error *error) {
    const ev_grid_problem *problem = search->problem;
    bool refitted = search->trial.solution.points > 0;
    result->held_out = problem->held_out;
    result->held_out_source = refitted ? EV_HELD_OUT_BEFORE_REFIT : EV_HELD_OUT_VALIDATION;
    result->candidates = EV_NEW(ev_candidate, 1, error);
    const ev_grid_solution *last = refitted ? &search->trial.solution : &search->best;
    ev_grid_model *model =
        result->candidates ? ev_grid_model_of(search, last, decoder, problem->fitted->inputs, error)
                           : NULL;
    if (model) {
        result->candidate_count = 1;
        result->candidates[0] = (ev_candidate){.model = model, .nodes = search->best.points};
    }
    return model && (!refitted || score_before_refit(search, decoder, result->candidates, error)) &&
           describe_search(search,
                           refitted ? search->trial.at.cut_short : search->at.best_cut_short,
                           result, error);
}
