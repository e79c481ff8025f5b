/* Cycles of a batch of tries, on a step's team.
 *
 * Several devices share the rows of a long table, and the host ends each cycle from their sums.
 * Otherwise they share the tries, and each runs many cycles without the host. */
#ifndef EVOLVD_AUTOCLASS_CYCLES_H
#define EVOLVD_AUTOCLASS_CYCLES_H

#include "learn/autoclass/rows.h"
#include "learn/shards.h"

/* What has been learned of the devices' speeds. It starts zeroed, and need not be saved. */
typedef struct ev_class_shards {
    ev_shards of_rows, of_tries;
} ev_class_shards;

/* Gives the tries that are not done a cycle or more: some tens of milliseconds' work, if it can. */
bool ev_class_run_cycles(ev_class_rows *rows, ev_mixture_try *const *tries, size_t count,
                         ev_class_shards *shards, const ev_step *step, ev_error *error);

/* What one class costs in one cycle, in about the time that one of its cells takes. */
double ev_class_cycle_work(const ev_mixture *mixture);

#endif
