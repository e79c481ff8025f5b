/* Finds the notes and totals under a table. */
#ifndef EVOLVD_TABLE_FOOTER_H
#define EVOLVD_TABLE_FOOTER_H

#include "layout.h"

/* How many lines they take, up to the last that is not blank. */
size_t ev_guess_footer(ev_scanner table, const ev_layout *layout);

#endif
