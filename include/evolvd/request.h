/* Requests to train and to predict. A request is checked twice: alone, which says what tables it
 * names, and then against them. Results are new references; any thread may call these. */
#ifndef EVOLVD_REQUEST_H
#define EVOLVD_REQUEST_H

#include "evolvd/learner.h"

/* A table's bytes and what is known about them, all borrowed. */
typedef struct ev_source {
    ev_bytes bytes;
    const json_t *overrides;   /* from ev_table_parse_overrides, or NULL */
    const json_t *columns;     /* from ev_table_describe; only training and the checks need it */
    bool mapped;               /* see ev_read_options */
    const json_t *dialect;     /* of a stored table: see `accepted` in ev_read_options */
    const json_t *warnings;    /* of a stored table */
    size_t max_expanded_bytes; /* see ev_read_options */
} ev_source;

/* `record` is a dataset's, and must outlive the result. */
ev_source ev_source_of(ev_bytes bytes, const json_t *record);

/* The tables of a request to train. The last two are NULL unless that field is a dataset's id. */
typedef struct ev_sources {
    const ev_source *dataset;
    const ev_source *validation;
    const ev_source *test;
} ev_sources;

/* The fields of a request that may name a dataset, in the order of ev_sources. */
enum { EV_TABLE_ROLES = 3 };
extern const char *const ev_table_roles[EV_TABLE_ROLES];

/* {items: [{name, description, default, params: [...]}], request: {train: [...], predict: [...]}},
 * where each list has {name, type, default, description} and the range or choices. */
json_t *ev_learners_describe(ev_error *error);

/* EV_ERR_INVALID, with the nearest name, if there is none. */
const ev_learner *ev_learner_find(const char *name, ev_error *error);

/* Whether a request's `device` is cuda or cuda:N. */
bool ev_is_gpu_name(const char *wanted);

/* Loads what a checked training request needs on a GPU, beyond the driver. It may take a second. */
bool ev_load_gpu_libraries(const json_t *request, ev_error *error);

/* The `task` of a request or of a model's description; classification if it names none. */
ev_task_kind ev_task_of(const json_t *request);

/* Of a request of either kind. */
bool ev_request_has_field(const char *name);

/* Gives each text of a form or query the type of the request's field with that name. A list may be
 * JSON or comma-separated. Values that are not text, and names that are unknown, pass unchanged. */
json_t *ev_request_from_form(const json_t *form, ev_error *error);

/* Checks names, types and ranges, and returns a request with every field. `dataset` must be an id:
 * the caller first stores `rows` or an upload. In the result, `kind` is "train" or "predict";
 * `validation` and `test` are each null, a share or an id; `time_limit` is null or seconds. */
json_t *ev_request_parse(const json_t *given, ev_error *error);

/* A parsed or checked request as the version that stored `earlier` would have completed it: without
 * the fields and parameters that `earlier` lacks, unless they were `given`. */
json_t *ev_request_as_of(const json_t *request, const json_t *given, const json_t *earlier,
                         ev_error *error);

/* Checks a parsed request to train against its tables, reading only the columns that have a role,
 * and completes its `params` in place. */
bool ev_request_check_training(json_t *request, const ev_sources *sources, ev_error *error);

/* Checks {operating_point, keep, explain} for a prediction that is not a job, and returns all
 * three. They mean the same in a parsed request to predict. */
json_t *ev_request_parse_options(const json_t *given, ev_error *error);

/* Checks {model, operating_point, if_version}, which move an alias, and returns all three. */
json_t *ev_request_parse_alias(const json_t *given, ev_error *error);

#endif
