/* What a prediction holds, shared by the code that makes it and the code that writes it. */
#ifndef EVOLVD_LEARN_PREDICTED_H
#define EVOLVD_LEARN_PREDICTED_H

#include "evolvd/prediction.h"
#include "learn/labelled.h"
#include "learn/operating_point.h"
#include "learn/output_layout.h"

struct ev_prediction {
    const ev_model *model;
    ev_labelled rows; /* their table has the model's inputs, then the columns to keep */
    size_t kept_count;
    bool explain;
    ev_rule rule;
    ev_output_layout layout;
    double *outputs;
    size_t rows_done;
    void *kept_on_gpu;
    json_t *result;
};

#endif
