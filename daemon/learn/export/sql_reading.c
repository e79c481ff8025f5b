/* reading.h in SQLite, where a cell of any column may be text, a number or NULL. */
#include "learn/export/sql.h"

static size_t read_trimmed(ev_select *query, const ev_input *input) {
    const char *name = input->field->name;
    ev_print(&query->code, "CASE WHEN typeof(");
    ev_select_write_input(query, name);
    ev_print(&query->code, ") <> 'text'");
    size_t padded = 0;
    for (size_t i = 0; i < input->spelling_count; i++) {
        if (ev_text_is_padded(input->spellings[i].text)) {
            if (padded++ == 0) {
                ev_print(&query->code, " OR ");
                ev_select_write_input(query, name);
            }
            ev_print(&query->code, padded == 1 ? " IN (%s" : ", %s", input->spellings[i].text);
        }
    }
    ev_print(&query->code, padded ? ") THEN " : " THEN ");
    ev_select_write_input(query, name);
    ev_print(&query->code, " ELSE trim(");
    ev_select_write_input(query, name);
    return ev_select_column(query, ", char(32, 9, 13, 10, 160)) END", 0, 0);
}

static size_t read_category(ev_select *query, const ev_input *input, size_t cell) {
    ev_select_write(query, "CASE coalesce($0, '')", cell, 0);
    for (size_t i = 0; i < input->spelling_count; i++) {
        ev_print(&query->code, " WHEN %s THEN %d", input->spellings[i].text,
                 input->spellings[i].code);
    }
    for (size_t i = 0; i < input->value_count; i++) {
        ev_print(&query->code, " WHEN %r THEN %d", input->values[i].value, input->values[i].level);
    }
    ev_print(&query->code, " ELSE %d END", EV_UNSEEN_CODE);
    return ev_layers_end_column(&query->layers);
}

#define IS_MISSING "$0 IN missing_words OR lower($0) IN missing_in_any_case"

static size_t edit_number(ev_select *query, const ev_input *input, size_t cell) {
    ev_select_write(query,
                    "CASE WHEN typeof($0) <> 'text' THEN $0 WHEN " IS_MISSING " THEN NULL ELSE ",
                    cell, 0);
    for (size_t i = 0; i < input->edit_count; i++) {
        ev_print(&query->code, "replace(");
    }
    ev_layers_use(&query->layers, cell);
    for (size_t i = 0; i < input->edit_count; i++) {
        ev_print(&query->code, ", %s, %s)", input->edits[i].from, input->edits[i].to);
    }
    return ev_select_column(query, " END", 0, 0);
}

static size_t drop_marks(ev_select *query, const ev_input *input, size_t cell) {
    const char *mark = input->thousands;
    ev_select_write(query, "CASE WHEN typeof($0) <> 'text' THEN $0 ELSE replace(", cell, 0);
    if (*mark) {
        ev_select_write(query, "CASE WHEN $0", cell, 0);
        ev_print(&query->code, " || ' ' GLOB '*%w[0-9][0-9][0-9][^0-9]*'", mark);
        ev_select_write(query, " AND $0", cell, 0);
        ev_print(&query->code, " NOT GLOB '*[0-9][0-9][0-9][0-9]%w*'", mark);
        ev_select_write(query, " AND ltrim($0, '+-')", cell, 0);
        ev_print(&query->code, " NOT GLOB '0%w*'", mark);
        ev_select_write(query, " THEN replace($0", cell, 0);
        ev_print(&query->code, ", %s, '') ELSE ", mark);
    }
    ev_select_write(query, *mark ? "$0 END" : "$0", cell, 0);
    ev_print(&query->code, ", %s, '.') END", input->decimal);
    return ev_layers_end_column(&query->layers);
}

/* CAST reads as much as it can, whereas a comparison converts only text that is all a number. */
static size_t read_number(ev_select *query, const ev_input *input, size_t cell) {
    const ev_reading *reading = &query->code.plan->reading;
    cell = drop_marks(query, input, edit_number(query, input, cell));
    ev_select_write(query, "CASE WHEN CAST($0 AS NUMERIC) <> $0 THEN $0 WHEN CAST($0 AS REAL) IN (",
                    cell, 0);
    ev_print_reals(&query->code, reading->missing_numbers, reading->missing_number_count);
    return ev_select_column(query, "9e999, -9e999) THEN NULL ELSE CAST($0 AS REAL) END", cell, 0);
}

static size_t read_date(ev_select *query, const ev_input *input, size_t cell) {
    size_t text =
        ev_select_column(query, "CASE WHEN " IS_MISSING " THEN NULL ELSE lower($0) END", cell, 0);
    size_t days = ev_select_days(query, input->field->style.date_order, text);
    return ev_select_column(query, "coalesce($0, $1)", days, text);
}

size_t ev_select_read(ev_select *query, const ev_input *input) {
    size_t cell = read_trimmed(query, input);
    if (input->field->type == EV_CATEGORY) {
        return read_category(query, input, cell);
    }
    return input->field->style.date ? read_date(query, input, cell)
                                    : read_number(query, input, cell);
}
