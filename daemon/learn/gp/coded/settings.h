/* The parameters of the coded strategies, as their parts use them. */
#ifndef EVOLVD_CODED_SETTINGS_H
#define EVOLVD_CODED_SETTINGS_H

#include "evolvd/gp_kernels.h"
#include "learn/codes.h"
#include "learn/roc.h"

typedef struct ev_coded_settings {
    size_t population, generations, tournament, patience;
    size_t max_nodes, max_depth, max_terms;
    double crossover, mutation, constant_mutation;
    bool shared;
    bool constants;
    bool logarithms;
    uint32_t operators[2][EV_OPERATOR_COUNT]; /* the unary ones, then the binary ones */
    size_t operator_counts[2];
    ev_auc_method auc;
    double target_auc, min_auc;
    ev_costs costs;
    bool hamming;
    double ridge;
} ev_coded_settings;

ev_coded_settings ev_coded_settings_from(const json_t *params);

/* The code that completed parameters ask for. */
bool ev_coded_make_code(const ev_training *training, uint64_t seed, ev_code *code, ev_error *error);

#endif
