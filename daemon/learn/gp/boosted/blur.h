/* Noise for the inputs of a small table. Each row moves by a share of the difference between two
 * random rows of its class, so it moves only in the ways that the class itself varies. A model
 * tuned on such rows cannot fence in single ones. */
#ifndef EVOLVD_BOOSTED_BLUR_H
#define EVOLVD_BOOSTED_BLUR_H

#include "learn/gp/boosted/rows.h"

/* A new array of values[feature * copies * rows + copy * rows + row], each copy with its own noise,
 * whose deviation is `amount` times the class's. */
float *ev_blur_rows(const ev_boost_rows *rows, size_t class_count, double amount, size_t copies,
                    uint64_t seed, ev_error *error);

#endif
