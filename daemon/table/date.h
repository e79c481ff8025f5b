/* Dates, with or without a time, as days since 1970-01-01 in UTC. A time with no zone is in UTC. */
#ifndef EVOLVD_TABLE_DATE_H
#define EVOLVD_TABLE_DATE_H

#include "cell.h"

#define EV_ORDER_BIT(order) (1U << (unsigned)(order))
#define EV_EVERY_ORDER (EV_ORDER_BIT(EV_DMY) | EV_ORDER_BIT(EV_MDY) | EV_ORDER_BIT(EV_YMD))

typedef struct ev_date {
    unsigned orders;         /* a bit for each in which the cell is a date */
    double days[EV_YMD + 1]; /* by order */
    unsigned disputed;       /* a bit for each in which spreadsheets take another century */
    bool evident;            /* it shows its own order, so all of `days` are the same */
    bool dotted;             /* as in 01.02.2024, which is written day first everywhere */
} ev_date;

/* Whether all of a trimmed cell is a date in some order. */
bool ev_parse_date(ev_cell cell, ev_date *date);

#endif
