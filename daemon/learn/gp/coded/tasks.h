/* The two kinds of task in a coded fit. A finished task's result is one JSON object. */
#ifndef EVOLVD_CODED_TASKS_H
#define EVOLVD_CODED_TASKS_H

#include "learn/gp/coded/problem.h"

/* A task does a little in each `advance`, and sets `*result` in the last. It is saved between two
 * of them, and `seconds` may shape the work but not the result. */
typedef struct ev_coded_task_kind {
    bool (*advance)(void *state, ev_step *step, double seconds, json_t **result, ev_error *error);
    void (*save)(const void *state, ev_buffer *out);
    void (*close)(void *state);
} ev_coded_task_kind;

/* Evolves one member of the code. Its result is an entry of the summary's `subproblems`. */
extern const ev_coded_task_kind ev_search_task;
void *ev_search_task_open(const ev_coded_problem *problem, size_t member, ev_bytes saved,
                          ev_error *error);

/* Fits a decoder to some of those entries, which it takes over. Its result is a whole model. */
extern const ev_coded_task_kind ev_decoder_task;
void *ev_decoder_task_open(const ev_coded_problem *problem, json_t *subproblems, ev_bytes saved,
                           ev_error *error);

#endif
