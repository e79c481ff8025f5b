/* The search for the best classification, in rounds. A round's tries converge together, as one
 * batch, and each depends only on the seed, its number and the rounds before.
 *
 * The first round starts afresh with various numbers of classes. Later ones mostly move on from the
 * best so far. A long table is explored on a sample, and the best are then refined on all rows. */
#ifndef EVOLVD_AUTOCLASS_SEARCH_H
#define EVOLVD_AUTOCLASS_SEARCH_H

#include "learn/autoclass/cycles.h"
#include "learn/autoclass/learner.h"
#include "learn/autoclass/ranking.h"

enum { EV_CLASS_MOST_BATCH = 256, EV_CLASS_NOTED_STARTS = 10 };

typedef struct ev_class_problem {
    const ev_training *training;
    ev_class_settings settings;
    ev_class_rows all;
    ev_class_rows sample; /* has no rows if all are explored */
} ev_class_problem;

/* All of a search's state but its tries. It is saved as it is. */
typedef struct ev_class_course {
    uint64_t tries, cycles, duplicates; /* of the rounds that have ended */
    uint64_t explored;                  /* the tries before refining began; 0 until then */
    uint64_t last_gain;                 /* `tries`, when the best score last rose */
    uint64_t closing;                   /* only the winner is left to converge */
    uint64_t ended, out_of_tries;
    struct ev_class_start {
        double score, classes;
    } best_starts[EV_CLASS_NOTED_STARTS]; /* of those made afresh; zeros at first */
} ev_class_course;

/* Set `problem`, and zero the rest. */
typedef struct ev_class_search {
    ev_class_problem *problem;
    ev_class_course course;
    ev_class_ranking ranking; /* once it has ended, of tries on all rows, and not empty */
    ev_mixture_try *batch[EV_CLASS_MOST_BATCH];
    size_t batch_count;
    ev_class_shards shards;
} ev_class_search;

bool ev_class_search_step(ev_class_search *search, ev_step *step, ev_error *error);

void ev_class_search_save(const ev_class_search *search, ev_buffer *out);
/* The caller clears it, even on failure. */
bool ev_class_search_load(ev_class_search *search, ev_bytes saved, ev_error *error);
void ev_class_search_clear(ev_class_search *search);

#endif
