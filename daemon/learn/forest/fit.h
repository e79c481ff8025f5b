/* A forest's fit is one stage, with a task for each tree. */
#ifndef EVOLVD_FOREST_FIT_H
#define EVOLVD_FOREST_FIT_H

#include "learn/forest/out_of_bag.h"

typedef struct ev_forest_fit {
    ev_forest_rows rows;
    const ev_examples *held_out; /* or NULL */
    ev_examples *own_examples;   /* these two are set if it held rows out itself */
    ev_examples *own_held_out;
    /* Once the stage is over: each task's result after its size, which is 0 for a tree that the
     * time limit cut off. */
    ev_buffer grown;
    ev_out_of_bag out_of_bag;
} ev_forest_fit;

/* finish.c: as in ev_method. */
bool ev_forest_finish(void *state, ev_fit_result *result, ev_error *error);

#endif
