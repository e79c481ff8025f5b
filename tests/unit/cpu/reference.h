/* The plain versions of the kernels: one row at a time, in double, with no bins where none are
 * needed. The benchmark uses them too. */
#ifndef EVOLVD_TESTS_REFERENCE_H
#define EVOLVD_TESTS_REFERENCE_H

#include "evolvd/gp_kernels.h"
#include "must_allocate.h"

double reference_output(ev_program program, const ev_feature_matrix *matrix, size_t row);

/* Exact, by sorting, for EV_AUC_FINE; by thresholds and trapezoids for EV_AUC_PAPER. */
double reference_auc(ev_program program, const ev_feature_matrix *matrix, const int8_t *sides,
                     ev_auc_method method);

/* The same for one class against another, but EV_AUC_PAPER's thresholds span all classes. */
double reference_pair_auc(ev_program program, const ev_feature_matrix *matrix, size_t positive,
                          size_t negative, ev_auc_method method);

/* Whether `histogram` is the program's on the picked rows. Since the kernels round differently, a
 * row very near the edge of a bin may be on either side of it; the totals must be exact. */
bool reference_accepts(const ev_gradient_histogram *histogram, ev_program program,
                       const ev_feature_matrix *matrix, const size_t *picks,
                       const ev_gradient *gradients, size_t count);

#endif
