/* What the best classification says of a row. */
#ifndef EVOLVD_AUTOCLASS_PREDICT_H
#define EVOLVD_AUTOCLASS_PREDICT_H

#include "learn/autoclass/fitted.h"

/* Sets `model->tables`, even on failure. */
bool ev_class_tables_make(ev_class_model *model, ev_error *error);
void ev_class_tables_free(struct ev_class_tables *tables);

typedef struct ev_row_fit {
    double log_likelihood;
    /* How far that falls short of what is usual for a row with the same cells missing, over the
     * root of the number that are known. So rows with gaps can be compared with those without. */
    double surprise;
} ev_row_fit;

/* Writes a membership for each class. */
ev_row_fit ev_class_fit_row(const ev_class_model *model, const ev_table *table, size_t row,
                            double *memberships);

#endif
