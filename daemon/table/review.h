/* Warnings about tables that were read, but perhaps not as their author meant. */
#ifndef EVOLVD_TABLE_REVIEW_H
#define EVOLVD_TABLE_REVIEW_H

#include "builder.h"

/* For a builder that is done. */
bool ev_review_column(const ev_builder *builder, size_t rows, json_t *warnings, ev_error *error);

bool ev_review_rows(const ev_table *table, json_t *warnings, ev_error *error);

/* Keys that differ only in case or spacing, where rows need not have every key. */
bool ev_review_keys(const ev_names *keys, const ev_table *table, json_t *warnings, ev_error *error);

#endif
