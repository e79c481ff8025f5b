/* The kinds of task in a coded fit. */
#ifndef EVOLVD_CODED_TASKS_H
#define EVOLVD_CODED_TASKS_H

#include "learn/gp/coded/shared_search.h"

/* A task does a little in each `advance`, and in the last sets `*result` to an object, or sets
 * `step->done` if what it saves is its result. It is saved between two of them, and `seconds` may
 * shape the work but not the result. */
typedef struct ev_coded_task_kind {
    bool (*advance)(void *state, ev_step *step, double seconds, json_t **result, ev_error *error);
    void (*save)(const void *state, ev_buffer *out);
    void (*close)(void *state);
} ev_coded_task_kind;

/* One of ev_shared_broods. Its result is an ev_brood_harvest. */
extern const ev_coded_task_kind ev_brood_task;
void *ev_brood_task_open(const ev_shared_search *search, size_t index, ev_bytes saved,
                         ev_error *error);

/* Evolves one member of the code, or chooses among its finalists in a `shared` search that is over.
 * Its result is an entry of the summary's `subproblems`. */
extern const ev_coded_task_kind ev_search_task;
void *ev_search_task_open(const ev_coded_problem *problem, const ev_shared_search *shared,
                          size_t member, ev_bytes saved, ev_error *error);

/* Fits a decoder to some of those entries, which it takes over. Its result is a whole model. */
extern const ev_coded_task_kind ev_decoder_task;
void *ev_decoder_task_open(const ev_coded_problem *problem, json_t *subproblems, ev_bytes saved,
                           ev_error *error);

#endif
