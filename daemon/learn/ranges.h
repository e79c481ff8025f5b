/* The range of each numeric input in training, and rows to predict that lie far outside it. */
#ifndef EVOLVD_LEARN_RANGES_H
#define EVOLVD_LEARN_RANGES_H

#include "evolvd/table.h"

/* Gives `min` and `max` to each entry of a model's `columns` whose input holds numbers. */
bool ev_ranges_record(const ev_table *inputs, json_t *columns, ev_error *error);

/* The table starts with the model's inputs. Entries without a range, as in older models, pass. */
bool ev_ranges_check(const ev_table *table, const json_t *columns, json_t *warnings,
                     ev_error *error);

#endif
