#include "learn/sparse_grid/search.h"

#include "learn/sparse_grid/refine.h"

#include <math.h>
#include <stdlib.h>

/* As lambda times the number of rows, which is the penalty beside the summed squared error. */
static const double first_penalty = 10;
static const double least_penalty = 1e-4;
static const double most_lambda = 10;
static const double lambda_stride = 3;

/* A smaller share of the loss is no gain, and neither is a loss that is mere rounding. */
static const double least_gain = 0.002;
static const double negligible_loss = 1e-12;

/* Under a weak penalty the largest coefficients are noise, and refinement chases them. So while
 * there is more to come, lambda is lowered only for this share of the loss. */
static const double gain_to_lower = 0.01;

enum { GRIDS_PER_LOWERING = 2 };

static bool gains_on(double loss, double before) {
    return loss < before * (1 - least_gain) - negligible_loss;
}

static bool begin_trial(ev_grid_search *search, ev_grid_move move, double lambda, ev_error *error) {
    search->at.move = move;
    return ev_grid_trial_begin(&search->trial, search->problem, &search->current,
                               search->points.count, search->problem->fitted_rows, lambda, error);
}

static bool end_search(ev_grid_search *search, ev_grid_stop stop, ev_error *error) {
    const ev_grid_problem *problem = search->problem;
    search->at.stop = stop;
    if (stop == EV_GRID_TIME_LIMIT || !problem->settings.refit || !problem->held_out ||
        !problem->own_split.held_out) {
        search->at.move = EV_MOVE_NONE;
        ev_grid_trial_clear(&search->trial);
        return true;
    }
    search->at.move = EV_MOVE_REFIT;
    return ev_grid_trial_begin(&search->trial, problem, &search->best, search->best.points,
                               problem->rows, search->best.lambda, error);
}

static ev_grid_stop limit_met(const ev_grid_search *search) {
    const ev_grid_settings *settings = &search->problem->settings;
    return search->at.grids > settings->refinements       ? EV_GRID_REFINEMENTS
           : search->points.count >= settings->max_points ? EV_GRID_MAX_POINTS
                                                          : EV_GRID_GOING;
}

static void report(const ev_grid_search *search) {
    const ev_grid_step *latest = &search->curve[search->at.grids - 1];
    ev_curve_report(search->problem->training->watcher,
                    (ev_curve_point){.metric = search->problem->labels ? "accuracy" : "rmse",
                                     .axis = "points",
                                     .step = latest->points,
                                     .train = latest->train,
                                     .validation = latest->validation});
}

static bool leave_grid(ev_grid_search *search, ev_error *error) {
    report(search);
    bool gained = !search->problem->held_out || gains_on(search->current.loss, search->at.to_beat);
    search->at.stale = gained ? 0 : search->at.stale + 1;
    search->at.to_beat = search->best.loss;
    if (limit_met(search)) {
        return end_search(search, limit_met(search), error);
    }
    if (search->at.stale < search->problem->settings.patience &&
        !ev_grid_refine(search->problem, &search->current, &search->points, error)) {
        return false;
    }
    return search->points.count > search->current.points
               ? begin_trial(search, EV_MOVE_GRID, search->current.lambda, error)
               : end_search(search, EV_GRID_NO_GAIN, error);
}

/* `paid` says whether to go on in the same direction. */
static bool move_lambda(ev_grid_search *search, bool paid, ev_error *error) {
    if (!paid) {
        if (!search->at.may_turn) {
            return leave_grid(search, error);
        }
        search->at.may_turn = false;
        search->at.lambda_ratio = 1 / search->at.lambda_ratio;
    }
    double lambda = search->current.lambda * search->at.lambda_ratio;
    if (lambda > most_lambda || lambda * (double)search->problem->fitted_rows < least_penalty) {
        return move_lambda(search, false, error);
    }
    return begin_trial(search, EV_MOVE_LAMBDA, lambda, error);
}

static bool meets_target(const ev_grid_problem *problem, const ev_grid_step *figures) {
    double score = problem->held_out ? figures->validation : figures->train;
    return problem->labels ? score >= problem->settings.target_score
                           : score <= problem->settings.target_score;
}

static bool lengthen_curve(ev_grid_search *search, ev_error *error) {
    ev_grid_step *longer = realloc(search->curve, (search->at.grids + 1) * sizeof *longer);
    if (!longer) {
        return EV_OUT_OF_MEMORY(error);
    }
    search->curve = longer;
    search->at.grids++;
    return true;
}

static bool adopt(ev_grid_search *search, const ev_grid_step *figures, ev_error *error) {
    const ev_grid_problem *problem = search->problem;
    const ev_grid_solution *tried = &search->trial.solution;
    search->curve[search->at.grids - 1] = *figures;
    if (!ev_grid_solution_copy(tried, problem->members, tried->points, &search->current, error)) {
        return false;
    }
    if (search->best.points > 0 && problem->held_out && !(tried->loss < search->best.loss) &&
        !meets_target(problem, figures)) {
        return true;
    }
    search->at.best_cut_short = search->trial.at.cut_short;
    return ev_grid_solution_copy(tried, problem->members, tried->points, &search->best, error);
}

static bool is_better_lambda(const ev_grid_search *search) {
    bool risky = search->at.lambda_ratio < 1 && !limit_met(search);
    return search->trial.solution.loss < search->current.loss * (risky ? 1 - gain_to_lower : 1);
}

static bool tune_or_leave(ev_grid_search *search, ev_error *error) {
    const ev_grid_problem *problem = search->problem;
    bool stalled = limit_met(search) || !gains_on(search->current.loss, search->at.to_beat);
    bool due = stalled || search->at.grids % GRIDS_PER_LOWERING == 1;
    if (!due || !isnan(problem->settings.lambda) || !problem->held_out) {
        return leave_grid(search, error);
    }
    search->at.may_turn = stalled;
    search->at.lambda_ratio = stalled ? lambda_stride : 1 / lambda_stride;
    return move_lambda(search, true, error);
}

static bool judge(ev_grid_search *search, ev_grid_crew *crew, ev_error *error) {
    ev_grid_solution *tried = &search->trial.solution;
    bool new_grid = search->at.move == EV_MOVE_GRID;
    double before = search->current.loss;
    ev_grid_step figures;
    if (!ev_grid_measure(crew, &search->points, tried, &figures, error) ||
        (new_grid && !lengthen_curve(search, error))) {
        return false;
    }
    bool on_target = meets_target(search->problem, &figures);
    bool adopted = new_grid || on_target || is_better_lambda(search);
    if (adopted && !adopt(search, &figures, error)) {
        return false;
    }
    if (on_target || crew->step->hurry) {
        report(search);
        return end_search(search, crew->step->hurry ? EV_GRID_TIME_LIMIT : EV_GRID_TARGET, error);
    }
    if (new_grid) {
        return tune_or_leave(search, error);
    }
    bool paid = adopted && gains_on(tried->loss, before);
    search->at.may_turn &= !paid;
    return move_lambda(search, paid, error);
}

bool ev_grid_search_advance(ev_grid_search *search, ev_grid_crew *crew, ev_error *error) {
    if (search->at.move == EV_MOVE_NONE) {
        return true;
    }
    if (crew->step->hurry && search->best.points > 0) {
        return end_search(search, EV_GRID_TIME_LIMIT, error);
    }
    if (!ev_grid_trial_is_done(&search->trial)) {
        return ev_grid_trial_advance(&search->trial, crew, &search->points, error);
    }
    search->at.fits++;
    search->at.iterations += search->trial.at.iterations;
    if (search->at.move == EV_MOVE_REFIT) {
        search->at.move = EV_MOVE_NONE;
        return true;
    }
    return judge(search, crew, error);
}

/* When the gains will end is not known, so each grid takes a share of what is left. */
double ev_grid_search_fraction(const ev_grid_search *search) {
    const ev_grid_settings *settings = &search->problem->settings;
    double trial = ev_grid_trial_fraction(&search->trial, search->problem);
    if (search->at.move >= EV_MOVE_REFIT) {
        return search->at.move == EV_MOVE_NONE ? 1 : 0.9 + 0.1 * trial;
    }
    double grids = (double)search->at.grids + (search->at.move == EV_MOVE_GRID ? trial : 0);
    return 0.9 * fmax(grids / ((double)settings->refinements + 1), 1 - exp2(-grids * grids / 100));
}

static bool load(ev_grid_search *search, ev_bytes saved, ev_error *error) {
    const ev_grid_problem *problem = search->problem;
    if (!EV_BYTES_TAKE(&saved, search->at, error) ||
        !ev_points_load(&search->points, &saved, error) ||
        !ev_grid_trial_load(&search->trial, problem, &saved, error) ||
        !ev_grid_solution_load(&search->current, problem->members, &saved, error) ||
        !ev_grid_solution_load(&search->best, problem->members, &saved, error)) {
        return false;
    }
    search->curve = ev_bytes_take_array(&saved, search->at.grids, sizeof *search->curve, error);
    size_t points = search->points.count;
    bool begun = search->at.grids > 0 && search->best.points > 0;
    return search->curve &&
           ((search->at.move <= EV_MOVE_NONE && search->at.stop <= EV_GRID_TIME_LIMIT &&
             (begun || search->at.move == EV_MOVE_GRID) && search->current.points <= points &&
             search->best.points <= points && search->trial.solution.points <= points) ||
            EV_FAIL(error, EV_ERR_DAMAGED, "the saved search does not fit its grid"));
}

bool ev_grid_search_open(ev_grid_search *search, const ev_grid_problem *problem, ev_bytes saved,
                         ev_error *error) {
    const ev_grid_settings *settings = &problem->settings;
    search->problem = problem;
    search->points =
        (ev_points){.dimensions = problem->scaling->dimensions, .limit = settings->max_points};
    if (saved.size > 0) {
        return load(search, saved, error);
    }
    search->at.to_beat = INFINITY;
    double usual = fmin(first_penalty / (double)problem->fitted_rows, 0.01);
    return ev_points_add_regular(&search->points, settings->level, error) &&
           begin_trial(search, EV_MOVE_GRID, isnan(settings->lambda) ? usual : settings->lambda,
                       error);
}

void ev_grid_search_save(const ev_grid_search *search, ev_buffer *out) {
    size_t members = search->problem->members;
    EV_BUFFER_PUT(out, search->at);
    ev_points_save(&search->points, out);
    ev_grid_trial_save(&search->trial, members, out);
    ev_grid_solution_save(&search->current, members, out);
    ev_grid_solution_save(&search->best, members, out);
    if (search->at.grids > 0) {
        ev_buffer_append(out, search->curve, search->at.grids * sizeof *search->curve);
    }
}

void ev_grid_search_clear(ev_grid_search *search) {
    ev_points_clear(&search->points);
    ev_grid_trial_clear(&search->trial);
    free(search->current.coefficients);
    free(search->best.coefficients);
    free(search->curve);
    *search = (ev_grid_search){0};
}
