#include "learn/autoclass/learner.h"

#include "evolvd/mixture_kernels.h"
#include "learn/autoclass/terms.h"
#include "learn/params.h"

enum { RANDOM_START, BLOCK_START };

static const char *const start_names[] = {[RANDOM_START] = "random", [BLOCK_START] = "block", NULL};

static const ev_param params_table[] = {
    {"terms", EV_PARAM_OBJECT, "null", 0, 0, NULL,
     "How named columns are modelled, and their errors of measurement; the rest are chosen from "
     "the data."},
    {"classes", EV_PARAM_INTEGER, "null", 1, EV_MIXTURE_MOST_CLASSES, NULL,
     "The classes that every try starts with; null searches for their number."},
    {"max_classes", EV_PARAM_INTEGER, "100", 1, EV_MIXTURE_MOST_CLASSES, NULL,
     "The most classes that the search tries."},
    {"tries", EV_PARAM_INTEGER, "null", 1, 1e7, NULL,
     "Starts and moves to run; null suits the table, and stops early once "
     "they gain nothing."},
    {"moves", EV_PARAM_BOOLEAN, "true", 0, 0, NULL,
     "Whether tries also split and merge the classes of the best so far, or all start afresh."},
    {"start", EV_PARAM_CHOICE, "\"random\"", 0, 0, start_names,
     "random searches. block makes one try, whose classes start as equal runs of the rows."},
    {"max_cycles", EV_PARAM_INTEGER, "200", 1, 1e6, NULL, "The most cycles of one try."},
    {"search_rows", EV_PARAM_INTEGER, "10000", 100, 1e12, NULL,
     "A table of over twice as many rows is searched on a sample of this size, and then refined."},
    {"keep", EV_PARAM_INTEGER, "3", 1, EV_CLASS_MOST_KEPT, NULL,
     "How many of the best classifications the model keeps."},
};

ev_class_settings ev_class_settings_of(const json_t *params) {
    return (ev_class_settings){.tries = ev_param_count(params, "tries", 0),
                               .classes = ev_param_count(params, "classes", 0),
                               .max_classes = ev_param_count(params, "max_classes", 0),
                               .max_cycles = ev_param_count(params, "max_cycles", 0),
                               .search_rows = ev_param_count(params, "search_rows", 0),
                               .keep = ev_param_count(params, "keep", 0),
                               .block_start =
                                   ev_param_choice(params, "start", start_names) == BLOCK_START,
                               .moves = json_is_true(json_object_get(params, "moves"))};
}

static bool complete_params(json_t *params, const ev_signature *signature, ev_error *error) {
    ev_class_settings settings = ev_class_settings_of(params);
    if (settings.block_start && settings.classes == 0) {
        return EV_FAIL_FIELD(error, "params.classes", "a block start needs params.classes");
    }
    if (settings.classes > settings.max_classes) {
        return EV_FAIL_FIELD(error, "params.classes", "params.classes is over params.max_classes");
    }
    return ev_class_terms_check(json_object_get(params, "terms"), signature, error);
}

const ev_learner ev_autoclass_learner = {
    .name = "autoclass",
    .description =
        "AutoClass: finds the classes in a table without labels, and how many there are.",
    .params = params_table,
    .param_count = EV_COUNT_OF(params_table),
    .complete_params = complete_params,
    .method = &ev_autoclass_method,
    .own_task = EV_CLUSTERING,
};
