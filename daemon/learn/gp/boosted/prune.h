/* Tuning leaves parts of a term with nothing to do: an operand scaled to nothing, a minimum that
 * one side always wins or whose other side is flat, a curve used only where it is straight. */
#ifndef EVOLVD_BOOSTED_PRUNE_H
#define EVOLVD_BOOSTED_PRUNE_H

#include "learn/gp/boosted/rows.h"

/* Cuts out operators for as long as the term's values on the rows move by less than `tolerance` on
 * average, and not much more on any row. Says whether it cut any. */
bool ev_prune_term(ev_term *term, const ev_boost_rows *rows, double tolerance);

#endif
