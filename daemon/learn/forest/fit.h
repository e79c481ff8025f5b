/* A forest's fit is one stage, with a task for each tree. */
#ifndef EVOLVD_FOREST_FIT_H
#define EVOLVD_FOREST_FIT_H

#include "learn/forest/gpu_grower.h"
#include "learn/forest/out_of_bag.h"
#include "learn/own_split.h"

typedef struct ev_forest_fit {
    ev_forest_rows rows;
    const ev_examples *held_out; /* or NULL */
    ev_own_split own_split;
    ev_resident on_gpus;
    /* NULL until the stage is over. Then each task's result: a double for each column, with the
     * gains of its splits, and the stored tree; or nothing, if the time limit cut it off. */
    ev_bytes *grown;
    ev_out_of_bag out_of_bag;
} ev_forest_fit;

/* tree_task.c and finish.c: as in ev_method. */
void *ev_tree_task_open(void *state, size_t index, ev_bytes saved, ev_error *error);
bool ev_tree_task_step(void *state, ev_step *step, ev_error *error);
void ev_tree_task_save(const void *state, ev_buffer *out);
void ev_tree_task_close(void *state);
bool ev_forest_finish(void *state, ev_fit_result *result, ev_error *error);

#endif
