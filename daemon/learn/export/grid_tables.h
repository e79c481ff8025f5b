/* A sparse grid as lists of numbers. texts/grids.c.in says what each holds. */
#ifndef EVOLVD_EXPORT_GRID_TABLES_H
#define EVOLVD_EXPORT_GRID_TABLES_H

#include "learn/export/source.h"

/* Writes a fixed text whose parts are the basis and then the lists. */
void ev_print_grid_tables(const ev_source_code *code, const char *name);

#endif
