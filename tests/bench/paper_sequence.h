/* The benchmark's baseline: the kernel sequence of Arnaldo, Veeramachaneni and O'Reilly, "Building
 * Multiclass Nonlinear Classifiers with GPUs", written from its description. */
#ifndef EVOLVD_BENCH_PAPER_SEQUENCE_H
#define EVOLVD_BENCH_PAPER_SEQUENCE_H

#include "evolvd/gp_kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Stands in for the AUC kernels of a GPU. Its method is always EV_AUC_PAPER, no class may be left
 * out, and it has no gradient kernels. */
const ev_gp_kernels *paper_sequence_kernels(void);

#ifdef __cplusplus
}
#endif
#endif
