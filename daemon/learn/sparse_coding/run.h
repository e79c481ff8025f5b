/* One try: the parameters that EM improves, where they start, and its schedule. */
#ifndef EVOLVD_SPARSE_CODING_RUN_H
#define EVOLVD_SPARSE_CODING_RUN_H

#include "learn/sparse_coding/problem.h"

typedef struct ev_coding_course {
    uint64_t seed;
    size_t iteration; /* how many are done */
    double variance;
    size_t revivals;
    size_t crowded; /* 1 if the rows seem to have more causes than a state may */
} ev_coding_course;

typedef struct ev_coding_run {
    ev_coding_course at;
    double *dictionary; /* it owns this array, in which the next two lie too */
    double *activation;
    double *free_energies; /* of each iteration, for a row of weight 1 */
    double *masks;         /* occlusion's; they follow from the dictionary */
} ev_coding_run;

/* A run starts zeroed, and is to be cleared after a failure too. */
bool ev_coding_run_open(ev_coding_run *run, const ev_coding_problem *problem, ev_error *error);
void ev_coding_run_clear(ev_coding_run *run);

void ev_coding_run_start(ev_coding_run *run, const ev_coding_problem *problem, size_t try_index);
void ev_coding_run_save(const ev_coding_run *run, const ev_coding_problem *problem, ev_buffer *out);
bool ev_coding_run_load(ev_coding_run *run, const ev_coding_problem *problem, ev_bytes *saved,
                        ev_error *error);

/* After a change to the dictionary: keeps it within what its superposition allows. */
void ev_coding_run_constrain(ev_coding_run *run, const ev_coding_problem *problem);

/* For the next E-step. They borrow the run's arrays. */
ev_coding_parameters ev_coding_run_parameters(const ev_coding_run *run,
                                              const ev_coding_problem *problem);

/* 1 at the first iteration, falling evenly to 0 where annealing ends. */
double ev_coding_heat(const ev_coding_settings *settings, size_t iteration);
double ev_coding_temperature(const ev_coding_settings *settings, size_t iteration);

/* Whether a row may have only one cause, as yet. A few causes that add up and start alike
 * would otherwise split each pattern among them, and stay so. Many do better without it. */
bool ev_coding_is_clustering(const ev_coding_settings *settings, size_t iteration);

/* In the table's own units. */
double ev_coding_free_energy(const ev_coding_run *run, const ev_coding_problem *problem,
                             size_t iteration);

/* Less would drown in the rounding of a cell. Spike-and-slab factorises G + variance * I, which
 * stays definite only if the variance outweighs the rounding of a whole row's product. */
static inline double ev_coding_least_variance(const ev_coding_problem *problem) {
    const ev_coding_parameters *model = &problem->settings.model;
    bool factorises =
        model->prior == EV_CODING_SPIKE_AND_SLAB && model->inference != EV_CODING_SAMPLING;
    return 1e-6 * problem->mean_square * (factorises ? (double)model->dimensions : 1);
}

#endif
