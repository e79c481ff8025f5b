/* Where each part of a model's outputs lies, whatever its task. */
#ifndef EVOLVD_LEARN_OUTPUT_LAYOUT_H
#define EVOLVD_LEARN_OUTPUT_LAYOUT_H

#include "evolvd/model.h"

typedef struct ev_output_layout {
    ev_output parts[EV_MAX_OUTPUTS + 1]; /* with a decision before any classes */
    size_t starts[EV_MAX_OUTPUTS + 1];
    size_t part_count;
    size_t width; /* the numbers for each row */
    size_t class_count;
} ev_output_layout;

ev_output_layout ev_lay_out_outputs(const ev_model *model);

#endif
