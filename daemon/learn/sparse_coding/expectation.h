/* The E-step on a team. A long table takes several slices, between which it can be saved. */
#ifndef EVOLVD_SPARSE_CODING_EXPECTATION_H
#define EVOLVD_SPARSE_CODING_EXPECTATION_H

#include "learn/resident.h"
#include "learn/shards.h"
#include "learn/sparse_coding/run.h"

typedef struct ev_coding_costs {
    uint64_t traffic_bytes; /* that a process gave to sums across the team */
    double repartition_seconds;
} ev_coding_costs;

/* Starts zeroed, must not move, and is to be cleared after a failure too. */
typedef struct ev_expectation {
    const ev_coding_problem *problem;
    struct {
        size_t rows_done; /* in this iteration */
        double cut;       /* rows whose last evidence was less are left out of the sums */
        ev_coding_costs costs;
    } at;
    double *sums;            /* of the rows that are done */
    double *evidence;        /* by row */
    ev_coding_state *states; /* evolution's, by row */
    float *filled;           /* in place of the problem's values, if those have holes */

    /* The rest is not saved. */
    ev_coding_matrix matrix;
    ev_resident rows, model; /* on each device */
    ev_coding_parameters parameters;
    ev_shards shards;
    float *weights;
    uint16_t *chosen;
    bool *elsewhere; /* by row: whether this process need not give its states to the others */
    bool scattered;  /* some states are known to only one process */
} ev_expectation;

bool ev_expectation_open(ev_expectation *work, const ev_coding_problem *problem, ev_error *error);
void ev_expectation_clear(ev_expectation *work);

void ev_expectation_save(const ev_expectation *work, ev_buffer *out);
bool ev_expectation_load(ev_expectation *work, ev_bytes *saved, ev_error *error);

/* For a new try. */
void ev_expectation_restart(ev_expectation *work);

/* Adds the next slice to the sums. The run must not change until all rows are done, and
 * `rows_done` has been set to 0 again. `on_gpus` must be the same for the whole team. */
bool ev_expectation_advance(ev_expectation *work, const ev_coding_run *run, const ev_step *step,
                            bool on_gpus, ev_error *error);

/* Must end a step, so that any process can save all. */
bool ev_expectation_gather(ev_expectation *work, const ev_step *step, ev_error *error);

#endif
