/* A forest as lists of numbers, for the languages that walk it in a loop. texts/trees.c.in says
 * what each list holds. */
#ifndef EVOLVD_EXPORT_TREE_TABLES_H
#define EVOLVD_EXPORT_TREE_TABLES_H

#include "learn/export/source.h"

/* Writes a fixed text whose parts are the lists, with a comma after every number. */
void ev_print_tree_tables(const ev_source_code *code, const char *name);

/* Refuses a forest whose lists would be too long. Their indices otherwise fit 32 bits. */
bool ev_check_tree_tables(const ev_plan *plan, ev_error *error);

#endif
