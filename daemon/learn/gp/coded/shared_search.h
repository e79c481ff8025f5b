/* One search for all members of a code. Each member keeps an elite. A generation is a stage whose
 * tasks are broods: each breeds from the elites, scores every offspring in every member, and hands
 * in those that could win a place. While some workers breed, others keep the device busy. */
#ifndef EVOLVD_CODED_SHARED_SEARCH_H
#define EVOLVD_CODED_SHARED_SEARCH_H

#include "learn/gp/coded/course.h"
#include "learn/gp/coded/elites.h"
#include "learn/gp/coded/member_aucs.h"
#include "learn/gp/coded/problem.h"

typedef struct ev_shared_search {
    const ev_coded_problem *problem;
    ev_member_aucs mixer;
    ev_elites elites;
    ev_elites finalists; /* each member's best at intervals, for the held-out rows to judge */
    ev_course courses[EV_CODE_MAX_MEMBERS];
    ev_work work;

    /* These follow from the above. Offspring are bred only for members that have not stopped. */
    size_t breeders[EV_CODE_MAX_MEMBERS];
    size_t breeder_count;
    float bars[EV_CODE_MAX_MEMBERS];      /* the shortfall that an offspring must not exceed */
    float race_bars[EV_CODE_MAX_MEMBERS]; /* and that it must beat in some member to be scored */
} ev_shared_search;

/* `saved` is empty, or what ev_shared_search_save wrote. */
ev_shared_search *ev_shared_search_open(const ev_coded_problem *problem, ev_bytes saved,
                                        ev_error *error);
void ev_shared_search_save(const ev_shared_search *search, ev_buffer *out);
void ev_shared_search_close(ev_shared_search *search);

static inline size_t ev_shared_generations(const ev_shared_search *search) {
    return search->courses[0].generations;
}

/* The tasks of this generation; 0 once the search is over. */
size_t ev_shared_broods(const ev_shared_search *search);
bool ev_shared_search_absorb(ev_shared_search *search, const ev_bytes *results, bool hurry,
                             ev_error *error);

/* A brood's state, and in the end its result. */
typedef struct ev_brood_harvest {
    uint64_t scored;
    ev_work work;
    ev_elites entrants;
} ev_brood_harvest;

void ev_brood_harvest_save(const ev_brood_harvest *harvest, ev_buffer *out);

/* The entrants are open already. */
bool ev_brood_harvest_restore(ev_brood_harvest *harvest, const ev_coded_problem *problem,
                              ev_bytes saved, ev_error *error);

#endif
