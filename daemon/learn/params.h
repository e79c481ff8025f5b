/* Tables of parameters, as learners and requests declare them. A row whose `fallback` is NULL is
 * required. Results are new references. */
#ifndef EVOLVD_LEARN_PARAMS_H
#define EVOLVD_LEARN_PARAMS_H

#include "evolvd/json.h"
#include "evolvd/learner.h"

typedef struct ev_param_table {
    const ev_param *rows;
    size_t count;
    const char *prefix; /* goes before a name in errors, such as "params." */
} ev_param_table;

/* Checks `given` (an object, or NULL) and returns an object with a value for every row. A null
 * asks for the default. */
json_t *ev_params_complete(ev_param_table table, const json_t *given, ev_error *error);

/* The place of a checked choice among a parameter's `choices`. */
size_t ev_choice_index(const char *const *names, const char *name);

/* The same for the parameter `name`; 0 if it is null. */
size_t ev_param_choice(const json_t *params, const char *name, const char *const *choices);

/* A checked whole number, or `otherwise` if it is null. */
size_t ev_param_count(const json_t *params, const char *name, size_t otherwise);

const ev_param *ev_param_find(ev_param_table table, const char *name);

/* The value that a form's text stands for, or the text itself if it does not suit the type, so
 * that ev_params_complete can say why. */
json_t *ev_param_from_text(const ev_param *param, const char *text, ev_error *error);

json_t *ev_params_describe(ev_param_table table, ev_error *error);

#endif
