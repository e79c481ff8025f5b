/* A fit's one sharded task on several processes, for which threads stand in. */
#ifndef EVOLVD_TESTS_LEARN_RANKS_H
#define EVOLVD_TESTS_LEARN_RANKS_H

#include "evolvd/learner.h"

enum { MOST_RANKS = 8 };

typedef struct rank_plan {
    size_t ranks;
    /* The last rank's clock alone ends each step at once, and then all reopen the task from what
     * the first one saved. */
    bool reopen;
    size_t most_steps; /* 0 runs the task to its end */
    bool hurry;        /* as after a time limit */
} rank_plan;

/* Resumes from `saved`, and replaces it with what the first rank saved last. It fails the test if
 * the ranks fall out of step. */
void run_on_ranks(const ev_method *method, const ev_training *training, rank_plan plan,
                  ev_buffer *saved);

#endif
