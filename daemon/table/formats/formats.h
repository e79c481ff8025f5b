/* The readers of the formats other than delimited text. Their text has no flaw. */
#ifndef EVOLVD_TABLE_FORMATS_H
#define EVOLVD_TABLE_FORMATS_H

#include "archive.h"
#include "table/rows.h"

/* Each judges by the text alone, so that a stored table is read alike whatever is wanted of it. */
bool ev_text_is_json(const ev_text *text);
bool ev_text_is_json_lines(const ev_text *text);
bool ev_text_is_arff(const ev_text *text);
bool ev_text_is_libsvm(const ev_text *text);

ev_table *ev_read_json_rows(const ev_text *text, const ev_read_options *options, ev_error *error);
ev_table *ev_read_json_lines(const ev_text *text, const ev_read_options *options, ev_error *error);
ev_table *ev_read_arff(const ev_text *text, const ev_read_options *options, ev_error *error);
ev_table *ev_read_libsvm(const ev_text *text, const ev_read_options *options, ev_error *error);

bool ev_archive_is_workbook(const ev_archive *archive);
ev_table *ev_read_workbook(ev_archive *archive, const ev_read_options *options, ev_error *error);

#endif
