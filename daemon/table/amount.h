/* Numbers as spreadsheets and accountants show them: 1,234.50, 12 %, ($5), 1 234,5 €. */
#ifndef EVOLVD_TABLE_AMOUNT_H
#define EVOLVD_TABLE_AMOUNT_H

#include "cell.h"

typedef struct ev_amount {
    double value;
    ev_cell unit;   /* "%", a currency, or empty */
    bool grouped;   /* it has thousands marks */
    bool marked;    /* it has a point or a comma */
    bool ambiguous; /* it is another number under the other decimal mark, as 1,234 is */
} ev_amount;

/* Whether all of a trimmed cell is one finite amount. */
bool ev_parse_amount(ev_cell cell, char decimal, ev_amount *amount);

static inline char ev_other_decimal(char decimal) {
    return decimal == ',' ? '.' : ',';
}

#endif
