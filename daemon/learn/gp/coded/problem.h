/* What every task of a coded fit reads, all of it derived from the training data and the seed. */
#ifndef EVOLVD_CODED_PROBLEM_H
#define EVOLVD_CODED_PROBLEM_H

#include "learn/gp/coded/settings.h"
#include "learn/gp/search_rows.h"
#include "learn/own_split.h"

/* The streams of random numbers under the job's seed. Each member has its own, after the rest. */
typedef enum ev_coded_stream {
    EV_STREAM_HOLD_OUT,
    EV_STREAM_CODE,
    EV_STREAM_SAMPLES,
    EV_STREAM_SEARCH_ROWS,
    EV_STREAM_MEMBERS
} ev_coded_stream;

typedef struct ev_coded_problem {
    const ev_training *training;
    ev_coded_settings settings;
    ev_code code;
    const ev_examples *fitting;
    const ev_examples *held_out;
    ev_own_split own_split;

    /* Copies of some or all rows, with weights that include the classes' and make up for what was
     * left out. Small classes are kept whole. */
    ev_examples *selection; /* of the held-out rows: they choose formulas and thresholds */
    ev_examples *sample;    /* of the fitting rows: they fit the decoder */
    ev_examples *probes;    /* a few fitting rows, for short constants and importances */

    ev_features features;
    ev_search_rows *search; /* NULL without features, and once the searches are over */
    bool shared;            /* whether the members share one search */
    ev_search_rows *race;   /* some of the search's rows; NULL unless it is shared and has many */
} ev_coded_problem;

/* `problem` starts zeroed, and is to be closed even on failure. */
bool ev_coded_problem_open(const ev_training *training, bool searching, ev_coded_problem *problem,
                           ev_error *error);

/* What the search's rows take on a device, until they are released. */
uint64_t ev_coded_search_bytes(const ev_coded_problem *problem);
void ev_coded_release_search_rows(ev_coded_problem *problem);

void ev_coded_problem_close(ev_coded_problem *problem);

static inline ev_formula_inputs ev_coded_inputs(const ev_coded_problem *problem,
                                                const ev_examples *examples) {
    return (ev_formula_inputs){examples->inputs, problem->features.fills};
}

#endif
