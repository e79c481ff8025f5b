/* Refuses a table that cannot fit, before its cells are stored. */
#ifndef EVOLVD_TABLE_BUDGET_H
#define EVOLVD_TABLE_BUDGET_H

#include "builder.h"
#include "rows.h"

/* Claims the memory that the opened builders will fill. The caller passes `*claimed`, which is 0
 * after a failure, to ev_headroom_release once they have. */
bool ev_budget_claim(const ev_rows *rows, const ev_builder *builders, size_t count,
                     uint64_t *claimed, ev_error *error);

#endif
