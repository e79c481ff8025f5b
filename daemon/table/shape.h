/* What one line of delimited text looks like, for telling rows from the text around them. */
#ifndef EVOLVD_TABLE_SHAPE_H
#define EVOLVD_TABLE_SHAPE_H

#include "scanner.h"

enum { EV_SHAPE_CELLS = 32 }; /* of a line, those whose content is looked at */

typedef struct ev_shape {
    ev_cell line;
    size_t count;  /* of cells; 0 if its quotes are faulty */
    size_t used;   /* up to the last that is not empty */
    size_t seen;   /* those looked at */
    size_t filled; /* of those */
    ev_cell cells[EV_SHAPE_CELLS];
    bool after_gap; /* a blank line, or one of separators only, lies above it */
} ev_shape;

/* Reads the next record, or one line if its quotes are faulty. False at the end. */
bool ev_next_shape(ev_scanner *scanner, ev_shape *shape);

/* The first cell that is not empty, or an empty one. */
ev_cell ev_shape_lead(const ev_shape *shape);

/* How many of the cells seen are numbers, amounts or dates. */
size_t ev_shape_values(const ev_shape *shape);

/* Whether it is labelled as a line of totals, and has only numbers beside the label. */
bool ev_shape_is_total(const ev_shape *shape);

#endif
