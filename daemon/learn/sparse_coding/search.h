/* Tries one after another, of which the one with the highest free energy is kept. */
#ifndef EVOLVD_SPARSE_CODING_SEARCH_H
#define EVOLVD_SPARSE_CODING_SEARCH_H

#include "learn/sparse_coding/expectation.h"

/* Starts zeroed, and is to be cleared after a failure too. */
typedef struct ev_coding_outcome {
    struct {
        size_t tries;    /* that have ended */
        size_t agreeing; /* with the best, itself included */
        size_t iterations;
        size_t ended;
        ev_coding_costs costs; /* once it has */
    } at;
    ev_coding_run best;
} ev_coding_outcome;

void ev_coding_outcome_save(const ev_coding_outcome *outcome, const ev_coding_problem *problem,
                            ev_buffer *out);
bool ev_coding_outcome_load(ev_coding_outcome *outcome, const ev_coding_problem *problem,
                            ev_bytes *saved, ev_error *error);

/* Whether enough tries reached the best free energy. */
bool ev_coding_outcome_is_settled(const ev_coding_outcome *outcome);

/* As a task of ev_method. One that is done saves only its outcome. */
void *ev_coding_search_open(const ev_coding_problem *problem, ev_bytes saved, ev_error *error);
bool ev_coding_search_step(void *state, ev_step *step, ev_error *error);
void ev_coding_search_save(const void *state, ev_buffer *out);
void ev_coding_search_close(void *state);

#endif
