/* The fitness of a formula: how much loss it would remove once passed through its best link. */
#ifndef EVOLVD_BOOSTED_LINK_H
#define EVOLVD_BOOSTED_LINK_H

#include "evolvd/gp_kernels.h"
#include "learn/gp/boosted/term.h"

typedef enum ev_link_kind {
    EV_LINK_LINEAR,
    EV_LINK_RISING,  /* flat below the centre */
    EV_LINK_FALLING, /* flat above it */
    EV_LINK_TANH,
} ev_link_kind;

typedef struct ev_term_link {
    ev_link_kind kind;
    double gain;      /* twice the fall in loss, to second order */
    double centre;    /* in the formula's own units ... */
    double unit;      /* ... as is this, about a standard deviation and a half */
    double sharpness; /* of EV_LINK_TANH, per unit */
} ev_term_link;

/* `fixed_point` is the integer that stands for a gradient or hessian of 1. Only links that the user
 * allows, and that add at most `spare_nodes`, are tried. The gain is 0 if nothing helps. */
ev_term_link ev_link_choose(const ev_gradient_histogram *histogram, double fixed_point,
                            size_t spare_nodes, ev_vocabulary vocabulary);

size_t ev_link_size(ev_link_kind kind, ev_vocabulary vocabulary);

/* For a term whose value is (formula - centre) / unit, with room for one more node. */
void ev_link_apply(ev_term_link link, ev_term *term);

#endif
