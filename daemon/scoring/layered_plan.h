/* A sparse coding model whose causes hide each other, as the kernels read it. In each cell one
 * cause wins: the largest in magnitude, or in occlusion the frontmost that covers it.
 *
 * States are judged by that hard rule, through their gain over the empty state, the sum of
 * f (2y - f) over the cells. A cause's share A of a cell is soft for a maximum: the ratio of its
 * entry to the winner's, to the power rho - 1 = 1 / (T - 1). In occlusion, A is 1 for the winner,
 * and for all of a state's causes where none covers the cell. Either way, A is the cause's `claim`
 * times the least `yield` in the state, but for the winner in occlusion. */
#ifndef EVOLVD_SCORING_LAYERED_PLAN_H
#define EVOLVD_SCORING_LAYERED_PLAN_H

#include "scoring/coding_plan.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Its parent's causes, and one more candidate behind them. State 0 is the empty one. */
typedef struct ev_layering {
    uint16_t parent; /* an earlier state */
    uint8_t candidate;
    uint8_t size;
    uint32_t members; /* the candidates, as bits */
    float order;      /* ln of the chance of this order of them */
} ev_layering;

/* The arrays are on the device that reads them. */
typedef struct ev_layered_plan {
    /* Its dictionary is 0 exactly where a mask leaves a cell uncovered. It has no Gram matrix. */
    ev_coding_plan base;
    ev_coding_superposition superposition;
    float *claims, *yields; /* like the dictionary */
    ev_layering *states;
    unsigned state_count;
} ev_layered_plan;

/* Checks the parameters. Free the plan after a failure too. */
bool ev_layered_plan_make(const ev_coding_parameters *parameters, ev_layered_plan *plan,
                          ev_error *error);
void ev_layered_plan_free(ev_layered_plan *plan);

/* A lone cause that is less likely than this adds nothing to the sums over cells. */
#define EV_NEGLIGIBLE_CHANCE 1e-9F

#ifdef __cplusplus
}
#endif
#endif
