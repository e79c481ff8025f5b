/* Each row, as predicted by the trees that did not draw it. */
#ifndef EVOLVD_FOREST_OUT_OF_BAG_H
#define EVOLVD_FOREST_OUT_OF_BAG_H

#include "learn/forest/model.h"
#include "learn/forest/rows.h"

typedef struct ev_out_of_bag {
    const ev_examples *examples; /* the rows that some tree left out; there may be none */
    ev_examples *copied;         /* owns them, unless they are all the rows */
    double *outputs;
} ev_out_of_bag;

/* A tree that left a row out has still seen the rest of its group, or the rows after it. */
bool ev_out_of_bag_is_fair(const ev_forest_rows *rows);

/* `grown_as` has the index by which each of the forest's trees drew its rows. `out` starts zeroed,
 * and what it owns is to be freed even after a failure. */
bool ev_predict_out_of_bag(const ev_forest_rows *rows, const ev_forest *forest,
                           const size_t *grown_as, ev_out_of_bag *out, ev_error *error);

#endif
