/* Random programs, and offspring of programs. All keep within the limits on size and depth. */
#ifndef EVOLVD_CODED_VARIATION_H
#define EVOLVD_CODED_VARIATION_H

#include "evolvd/random.h"
#include "learn/gp/coded/settings.h"

typedef struct ev_variation {
    const ev_coded_settings *settings;
    size_t features; /* 1 or more */
    ev_random random;
    double joining; /* the share of grafts that keep the old subtree, joined to the new one */
} ev_variation;

/* Each writes to `out`, which has room for `max_nodes` genes, and returns the length. An
 * offspring's is 0 if none could be made. */

/* Ramped half-and-half: successive indexes take each depth in turn, in full and in ragged trees. */
size_t ev_random_program(ev_variation *variation, size_t index, ev_gene *out);

/* A change is drawn in the settings' shares. The share that none takes would be copies. */
typedef enum ev_change { EV_CROSS, EV_MUTATE_SUBTREE, EV_MUTATE_CONSTANT, EV_NO_CHANGE } ev_change;
ev_change ev_draw_change(ev_variation *variation);
size_t ev_vary(ev_variation *variation, ev_change change, ev_program parent, ev_program donor,
               ev_gene *out);

/* The winner's rank among `count` programs, of which the fittest is 0. */
size_t ev_hold_tournament(ev_variation *variation, size_t count);

/* Whether stored genes make one tree over the features, within the limits. */
bool ev_program_is_valid(const ev_variation *variation, ev_program program);

#endif
