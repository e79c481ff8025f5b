/* From a search's best programs to a member of the model, in double and with exact weights. */
#ifndef EVOLVD_CODED_SELECTION_H
#define EVOLVD_CODED_SELECTION_H

#include "learn/gp/coded/population.h"
#include "learn/gp/coded/problem.h"

/* The AUC of a scored program's formula on the held-out rows, or on fitting rows if those lack one
 * of the member's sides. Any thread may call it. */
bool ev_judge_program(const ev_coded_problem *problem, size_t member, const ev_individual *program,
                      double *auc, ev_error *error);

/* A new object with the member's sides, its formula as users see it, its AUC, threshold and link.
 * Without a program, the formula is a constant. */
json_t *ev_describe_member(const ev_coded_problem *problem, size_t member,
                           const ev_individual *program, ev_error *error);

#endif
