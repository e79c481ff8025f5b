#include "learn/sparse_grid/learner.h"

#include "learn/params.h"
#include "learn/sparse_grid/model.h"
#include "learn/sparse_grid/penalty.h"
#include "learn/sparse_grid/settings.h"

#include <math.h>

/* A refined grid starts from the last solution, so its fits build on each other. */
enum { REFINED_ITERATIONS = 60, REGULAR_ITERATIONS = 500 };

static const char *const refinement_names[] = {
    [EV_REFINE_SURPLUS] = "surplus", [EV_REFINE_VOLUME] = "volume", NULL};
static const char *const loss_names[] = {
    [EV_GRID_SQUARED] = "squared", [EV_GRID_SQUARED_HINGE] = "squared_hinge", NULL};
static const char *const penalty_names[] = {
    [EV_PENALTY_IDENTITY] = "identity", [EV_PENALTY_GRADIENT] = "gradient", NULL};
static const char *const precision_names[] = {
    [EV_GRID_SINGLE] = "single", [EV_GRID_DOUBLE] = "double", NULL};
static const char *const kernel_names[] = {[EV_GRID_AUTO] = "auto",
                                           [EV_GRID_STREAMING] = "streaming",
                                           [EV_GRID_SUBSPACE] = "subspace",
                                           NULL};

static const ev_param params_table[] = {
    {"level", EV_PARAM_INTEGER, "null", 1, EV_GRID_MAX_LEVEL, NULL,
     "The level of the regular grid to start from; null chooses it from the table's shape."},
    {"lambda", EV_PARAM_NUMBER, "null", 0, 1e6, NULL,
     "The penalty's weight beside the mean squared error; null chooses it on held-out rows."},
    {"refinements", EV_PARAM_INTEGER, "null", 0, 1000, NULL,
     "The most times that the grid is refined; null sets no limit."},
    {"refinement", EV_PARAM_CHOICE, "\"surplus\"", 0, 0, refinement_names,
     "Which points get children: those with the largest coefficients, alone or times their "
     "volumes."},
    {"refine_points", EV_PARAM_INTEGER, "null", 1, EV_GRID_MOST_POINTS, NULL,
     "Points picked in each refinement; null picks enough to grow the grid by half."},
    {"max_points", EV_PARAM_INTEGER, "null", 1, EV_GRID_MOST_POINTS, NULL,
     "The most points of the grid; null chooses it from the table's shape."},
    {"target_score", EV_PARAM_NUMBER, "null", 0, 1e300, NULL,
     "Stop at this held-out accuracy, or RMSE for a regression; null sets no target."},
    {"patience", EV_PARAM_INTEGER, "2", 1, 1000, NULL,
     "Stop after this many refinements in a row with no gain on held-out rows."},
    {"basis", EV_PARAM_CHOICE, "\"modified\"", 0, 0, ev_grid_basis_names,
     "Hats that are zero on the boundary, or ones that extrapolate to it."},
    {"loss", EV_PARAM_CHOICE, "null", 0, 0, loss_names,
     "Whether an output beyond its class's 1 or -1 counts as an error; null takes squared_hinge, "
     "where it does not, or squared for a regression or a combination."},
    {"penalty", EV_PARAM_CHOICE, "\"identity\"", 0, 0, penalty_names,
     "What lambda weighs: the squared coefficients, or the integral of the squared gradient."},
    {"combination", EV_PARAM_BOOLEAN, "false", 0, 0, NULL,
     "Whether to fit small full grids apart and combine them. Such a grid is not refined."},
    {"scaling", EV_PARAM_CHOICE, "\"quantile\"", 0, 0, ev_scaling_names,
     "How numbers are brought between 0 and 1."},
    {"centre", EV_PARAM_BOOLEAN, "true", 0, 0, NULL,
     "Whether a regression fits the target's difference from its mean."},
    {"refit", EV_PARAM_BOOLEAN, "true", 0, 0, NULL,
     "Whether rows that the learner held out itself join a last fit."},
    {"tolerance", EV_PARAM_NUMBER, "0.0001", 0, 1, NULL,
     "Conjugate gradients stop when the residual is this share of the right-hand side."},
    {"iterations", EV_PARAM_INTEGER, "null", 1, 1e6, NULL,
     "The most iterations of conjugate gradients in one fit; null takes 60, or 500 for a grid that "
     "is not refined."},
    {"precision", EV_PARAM_CHOICE, "\"single\"", 0, 0, precision_names,
     "Of the kernels; the solver always works in double precision."},
    {"kernel", EV_PARAM_CHOICE, "\"auto\"", 0, 0, kernel_names,
     "How the grid is evaluated; auto chooses from its shape."},
};

ev_grid_settings ev_grid_settings_of(const json_t *params) {
    bool combination = json_is_true(ev_member(params, "combination"));
    size_t refinements = ev_param_count(params, "refinements", combination ? 0 : SIZE_MAX);
    return (ev_grid_settings){
        .level = ev_param_count(params, "level", 0),
        .lambda = ev_member_number(params, "lambda"),
        .refinements = refinements,
        .refine_points = ev_param_count(params, "refine_points", 0),
        .max_points = ev_param_count(params, "max_points", 0),
        .patience = ev_param_count(params, "patience", 1),
        .target_score = ev_member_number(params, "target_score"),
        .tolerance = ev_member_number(params, "tolerance"),
        .iterations = ev_param_count(params, "iterations",
                                     refinements ? REFINED_ITERATIONS : REGULAR_ITERATIONS),
        .refinement = (ev_refinement)ev_param_choice(params, "refinement", refinement_names),
        .loss = (ev_grid_loss)ev_param_choice(params, "loss", loss_names),
        .penalty = (ev_grid_penalty)ev_param_choice(params, "penalty", penalty_names),
        .scaling = (ev_scaling_kind)ev_param_choice(params, "scaling", ev_scaling_names),
        .basis = (ev_grid_basis)ev_param_choice(params, "basis", ev_grid_basis_names),
        .precision = (ev_grid_precision)ev_param_choice(params, "precision", precision_names),
        .kernel = (ev_grid_method)ev_param_choice(params, "kernel", kernel_names),
        .combination = combination,
        .centre = json_is_true(ev_member(params, "centre")),
        .refit = json_is_true(ev_member(params, "refit"))};
}

static bool complete_params(json_t *params, const ev_signature *signature, ev_error *error) {
    bool hinged =
        signature->task == EV_CLASSIFICATION && !json_is_true(ev_member(params, "combination"));
    const char *usual = loss_names[hinged ? EV_GRID_SQUARED_HINGE : EV_GRID_SQUARED];
    if (!ev_member(params, "loss") && !ev_json_set(params, "loss", json_string(usual), error)) {
        return false;
    }
    ev_grid_settings settings = ev_grid_settings_of(params);
    if (settings.combination && settings.refinements > 0) {
        return EV_FAIL_FIELD(error, "params.refinements",
                             "params.refinements must be 0 with params.combination, which needs a "
                             "regular grid");
    }
    if (settings.loss != EV_GRID_SQUARED && !hinged) {
        return EV_FAIL_FIELD(error, "params.loss", "params.loss must be squared %s",
                             settings.combination ? "with params.combination" : "for a regression");
    }
    if (signature->task == EV_CLASSIFICATION && settings.target_score > 1) {
        return EV_FAIL_FIELD(error, "params.target_score",
                             "params.target_score is an accuracy, so it must be at most 1");
    }
    if (settings.penalty == EV_PENALTY_GRADIENT && settings.max_points > EV_GRADIENT_MOST_POINTS) {
        return EV_FAIL_FIELD(error, "params.max_points",
                             "params.max_points must be at most %d with the gradient penalty",
                             EV_GRADIENT_MOST_POINTS);
    }
    return true;
}

const ev_learner ev_sparse_grid_learner = {
    .name = "sparse_grid",
    .description = "A sum of piecewise linear functions on a grid that is refined where it pays.",
    .params = params_table,
    .param_count = EV_COUNT_OF(params_table),
    .complete_params = complete_params,
    .method = &ev_sparse_grid_method,
};
