/* One evolutionary search for the term that best explains one output's residuals. */
#ifndef EVOLVD_BOOSTED_SEARCH_H
#define EVOLVD_BOOSTED_SEARCH_H

#include "learn/gp/boosted/residuals.h"
#include "learn/gp/boosted/sum.h"
#include "learn/gp/boosted/term.h"

/* Everything is borrowed, and outlives the search. */
typedef struct ev_search_problem {
    ev_vocabulary vocabulary;
    const ev_objective *objective;
    const ev_boost_rows *rows;
    const ev_sum *sum;    /* the model so far, whose parts start the population */
    const float *outputs; /* its outputs on the rows */
    size_t output;
    uint64_t seed;
} ev_search_problem;

typedef struct ev_discovery {
    ev_term term;
    float weight; /* a full Newton step; 0 if nothing was found */
    uint64_t node_evaluations;
} ev_discovery;

typedef struct ev_term_search ev_term_search;

/* `saved` is empty, or what ev_term_search_save wrote before the last step. */
ev_term_search *ev_term_search_open(ev_search_problem problem, ev_bytes saved, ev_error *error);
bool ev_term_search_step(ev_term_search *search, ev_step *step, ev_error *error);

/* After the last step, this writes just the discovery, for ev_discovery_load. */
void ev_term_search_save(const ev_term_search *search, ev_buffer *out);
bool ev_discovery_load(ev_bytes saved, size_t feature_count, ev_discovery *discovery,
                       ev_error *error);
void ev_term_search_close(ev_term_search *search);

#endif
