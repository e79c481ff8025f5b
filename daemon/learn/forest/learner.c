#include "learn/forest/learner.h"

#include "evolvd/json.h"
#include "learn/forest/settings.h"
#include "learn/params.h"

#include <math.h>

static const char *const criterion_names[] = {
    [EV_GINI] = "gini", [EV_ENTROPY] = "entropy", [EV_SQUARED_ERROR] = "squared_error", NULL};
static const char *const split_names[] = {[EV_SPLITS_BINNED] = "binned",
                                          [EV_SPLITS_EXACT] = "exact",
                                          [EV_SPLITS_RANDOM] = "random",
                                          NULL};

static const char *const schedule_names[] = {[EV_BATCHED] = "batched",
                                             [EV_DEPTH_FIRST] = "depth_first",
                                             [EV_BREADTH_FIRST] = "breadth_first",
                                             [EV_HYBRID] = "hybrid",
                                             NULL};

static const ev_param params_table[] = {
    {"trees", EV_PARAM_INTEGER, "100", 1, EV_FOREST_MOST_TREES, NULL, "How many trees vote."},
    {"max_depth", EV_PARAM_INTEGER, "null", 1, 1e9, NULL,
     "The most splits between a root and a leaf; null sets no limit."},
    {"min_leaf_rows", EV_PARAM_INTEGER, "1", 1, 1e9, NULL, "The fewest different rows in a leaf."},
    {"max_features", EV_PARAM_INTEGER, "null", 1, 1e9, NULL,
     "Columns drawn for each split; null takes the square root of their number, or all of them "
     "for a regression."},
    {"criterion", EV_PARAM_CHOICE, "null", 0, 0, criterion_names,
     "What a split lowers; null takes gini, or squared_error for a regression."},
    {"splits", EV_PARAM_CHOICE, "\"binned\"", 0, 0, split_names,
     "Where a column may be cut: between bins, between any two values, or at one random place."},
    {"bins", EV_PARAM_INTEGER, "255", 2, EV_FOREST_MOST_BINS, NULL,
     "The most bins of a column of numbers, unless splits are exact."},
    {"bootstrap", EV_PARAM_BOOLEAN, "true", 0, 0, NULL,
     "Whether each tree draws its rows with replacement, or takes them all."},
    {"schedule", EV_PARAM_CHOICE, "\"batched\"", 0, 0, schedule_names,
     "How a GPU shares out the nodes. It changes the speed, and not the trees."},
};

static ev_criterion criterion_of(const json_t *params) {
    return (ev_criterion)ev_param_choice(params, "criterion", criterion_names);
}

static bool complete_params(json_t *params, const ev_signature *signature, ev_error *error) {
    bool regresses = signature->task == EV_REGRESSION;
    if (!ev_member(params, "criterion")) {
        const char *usual = criterion_names[regresses ? EV_SQUARED_ERROR : EV_GINI];
        return ev_json_set(params, "criterion", json_string(usual), error);
    }
    return regresses == (criterion_of(params) == EV_SQUARED_ERROR) ||
           EV_FAIL_FIELD(error, "params.criterion", "params.criterion must be %s",
                         regresses ? "squared_error for a regression"
                                   : "gini or entropy for a classification");
}

ev_forest_settings ev_forest_settings_of(const json_t *params, const ev_signature *signature) {
    size_t columns = signature->input_count;
    size_t usual = signature->task == EV_REGRESSION ? columns : (size_t)sqrt((double)columns);
    ev_split_mode splits = (ev_split_mode)ev_param_choice(params, "splits", split_names);
    return (ev_forest_settings){
        .trees = ev_param_count(params, "trees", 1),
        .max_depth = ev_param_count(params, "max_depth", SIZE_MAX),
        .max_features = ev_min_size(ev_param_count(params, "max_features", usual), columns),
        .min_leaf_rows = ev_param_count(params, "min_leaf_rows", 1),
        .bins = splits == EV_SPLITS_EXACT ? SIZE_MAX : ev_param_count(params, "bins", 2),
        .criterion = criterion_of(params),
        .splits = splits,
        .schedule = (ev_schedule)ev_param_choice(params, "schedule", schedule_names),
        .bootstrap = json_is_true(json_object_get(params, "bootstrap"))};
}

const ev_learner ev_forest_learner = {
    .name = "forest",
    .description = "A random forest: the mean of many decision trees.",
    .params = params_table,
    .param_count = EV_COUNT_OF(params_table),
    .complete_params = complete_params,
    .method = &ev_forest_method,
};
