/* Programs that save a table write its values in their own way: pandas turns 7 into 7.0 once the
 * column has a gap, and a spreadsheet turns true into TRUE. */
#ifndef EVOLVD_TABLE_RESPELLED_H
#define EVOLVD_TABLE_RESPELLED_H

#include "names.h"

/* The one of the first `known` levels that the cell respells, or EV_NO_NAME. Leading zeros are part
 * of a code, so 7 never stands for 007. */
int32_t ev_find_respelled(const ev_names *levels, size_t known, ev_cell cell);

#endif
