/* From the raw outputs of a code's members to the scores of classes.
 *
 * Each output becomes a vote between -1 and 1, so that no outlier can outweigh the other members,
 * and a class's score is linear in the votes. The refitted decoder learns the weights by logistic
 * regression. For Hamming decoding they are the code itself, times one temperature. */
#ifndef EVOLVD_LEARN_VOTES_H
#define EVOLVD_LEARN_VOTES_H

#include "evolvd/formula_sum.h"
#include "learn/codes.h"
#include "learn/logistic.h"
#include "learn/roc.h"

/* A finite threshold that accepts the same rows as the point of least risk, midway between them
 * and the next. */
double ev_least_risk_threshold(const ev_roc *roc, ev_costs costs);

/* A link centred where the two sides meet, and wide enough to keep most of their order. */
bool ev_link_for_refit(const ev_binary_rows *rows, ev_link *link, ev_error *error);

/* A link centred on `threshold`, whose soft vote is about twice the probability of the positive
 * side, less 1, so that the margins of different members can be compared. */
bool ev_link_for_hamming(const ev_binary_rows *rows, double threshold, ev_link *link,
                         ev_error *error);

/* The least hardness at which margins can break ties of Hamming distance, and do nothing more. */
double ev_hamming_hardness(const ev_code *code);

/* The factor on the code that gives these votes the least log loss. */
bool ev_hamming_temperature(const ev_code *code, const ev_dense_rows *votes, double *temperature,
                            ev_error *error);

#endif
