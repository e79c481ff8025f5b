/* The search for a grid and a lambda, as a sequence of trials.
 *
 * The grid is refined while that pays on held-out rows, and on every other grid a lower lambda is
 * tried. When a refinement does not pay, or is the last, lambda moves up or down for as long as
 * that does. Once the patience is spent, rows that the learner held out itself join a last fit. */
#ifndef EVOLVD_SPARSE_GRID_SEARCH_H
#define EVOLVD_SPARSE_GRID_SEARCH_H

#include "learn/sparse_grid/measure.h"

/* What the trial under way is trying. */
typedef enum ev_grid_move {
    EV_MOVE_GRID,
    EV_MOVE_LAMBDA,
    EV_MOVE_REFIT,
    EV_MOVE_NONE, /* the search is over */
} ev_grid_move;

typedef enum ev_grid_stop {
    EV_GRID_GOING,
    EV_GRID_NO_GAIN,
    EV_GRID_TARGET,
    EV_GRID_MAX_POINTS,
    EV_GRID_REFINEMENTS,
    EV_GRID_TIME_LIMIT,
} ev_grid_stop;

typedef struct ev_grid_search {
    const ev_grid_problem *problem;
    ev_points points;
    ev_grid_trial trial;      /* once the search is over, the refit, or else empty */
    ev_grid_solution current; /* the best on the latest grid */
    ev_grid_solution best;
    ev_grid_step *curve; /* for the first grid and each refinement */
    struct {
        ev_grid_move move;
        ev_grid_stop stop;
        size_t grids; /* the curve's length */
        size_t stale; /* grids in a row that brought no gain */
        size_t fits, iterations;
        size_t best_cut_short;
        double to_beat;      /* the best loss before the latest grid */
        double lambda_ratio; /* of the next lambda to the current one */
        bool may_turn;       /* the other direction is still worth a trial */
    } at;
} ev_grid_search;

/* `search` starts zeroed, and is for ev_grid_search_clear whether this fails or not. `saved` is
 * empty, or what ev_grid_search_save wrote. */
bool ev_grid_search_open(ev_grid_search *search, const ev_grid_problem *problem, ev_bytes saved,
                         ev_error *error);

/* Does an iteration of the trial, or judges it and begins the next. */
bool ev_grid_search_advance(ev_grid_search *search, ev_grid_crew *crew, ev_error *error);

double ev_grid_search_fraction(const ev_grid_search *search);
void ev_grid_search_save(const ev_grid_search *search, ev_buffer *out);
void ev_grid_search_clear(ev_grid_search *search);

#endif
