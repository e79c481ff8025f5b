/* New terms from old ones.
 *
 * The search keeps each scored term centred on its best threshold and scaled to its spread. The
 * minimum of two such terms then means "both", their maximum "either", and their sum or product
 * weighs them alike, so an offspring is usually a sensible refinement rather than noise. */
#ifndef EVOLVD_BOOSTED_BREED_H
#define EVOLVD_BOOSTED_BREED_H

#include "evolvd/gp_kernels.h"
#include "evolvd/random.h"
#include "learn/gp/boosted/term.h"

typedef struct ev_breeder {
    ev_vocabulary vocabulary;
    ev_random random;
    /* New leaves take their thresholds from these rows, which are the ones being got wrong. */
    const ev_feature_matrix *matrix;
    const size_t *rows;
    size_t row_count;
} ev_breeder;

/* The feature as it is. */
ev_term ev_breed_feature(size_t feature);

/* A random part of `term`. */
ev_term ev_breed_fragment(ev_breeder *breeder, const ev_term *term);

/* A variation of `parent`, which may draw on `mate`. False if this try gave nothing within the size
 * limit; otherwise the child has room for a link's node. */
bool ev_breed(ev_breeder *breeder, const ev_term *parent, const ev_term *mate, ev_term *child);

#endif
