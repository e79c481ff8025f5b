/* LIBSVM and SVMlight: lines of "label qid:N index:value ... # comment".
 *
 * A feature is named by its index as written, so no file is guessed to count from 0 or from 1, and
 * two files with different features still agree on the ones that they share. */
#include "evolvd/json.h"
#include "formats.h"
#include "lines.h"
#include "records.h"
#include "table/parse_double.h"

#include <stdio.h>
#include <string.h>

/* A record's columns. Until the end, nobody knows whether the table has qid or f0. */
enum { LABEL, QUERY, FIRST_FEATURE, LAST_INDEX = EV_MOST_COLUMNS - FIRST_FEATURE - 1 };

typedef struct entry {
    ev_cell whole, value;
    size_t slot; /* SIZE_MAX for an index that is too high */
} entry;

static bool is_number(ev_cell cell) {
    double value = 0;
    return ev_parse_double(cell.text, cell.size, '.', &value);
}

static bool has_entries(const ev_lines *lines) {
    return lines->rest.size > 0 && lines->rest.text[0] != '#';
}

/* False if the next word is neither a number nor a pair. */
static bool take_entry(ev_lines *lines, entry *next) {
    ev_cell word = ev_lines_take_until(lines, " \t#");
    const char *colon = memchr(word.text, ':', word.size);
    *next = (entry){.whole = word, .value = word, .slot = LABEL};
    if (colon) {
        ev_cell key = {.text = word.text, .size = (size_t)(colon - word.text)};
        size_t index = 0;
        next->value = (ev_cell){.text = colon + 1, .size = word.size - key.size - 1};
        if (ev_cell_is(key, "qid")) {
            next->slot = QUERY;
        } else if (ev_parse_index(key, &index)) {
            next->slot = index <= LAST_INDEX ? FIRST_FEATURE + index : SIZE_MAX;
        } else {
            return false;
        }
    }
    next->value.literal = true;
    return is_number(next->value);
}

static bool may_be_a_time(const entry *pair) {
    size_t minutes = 0;
    return pair->slot >= FIRST_FEATURE && pair->slot <= FIRST_FEATURE + 24 &&
           pair->value.size == 2 && ev_parse_index(pair->value, &minutes) && minutes < 60;
}

/* One line settles it, so that a fault further on is reported as a fault in LIBSVM. */
bool ev_text_is_libsvm(const ev_text *text) {
    enum { SAMPLE = 1000 };
    ev_lines lines = ev_lines_of(text, '#');
    for (size_t i = 0; i < SAMPLE && ev_lines_next(&lines); i++) {
        size_t previous = LABEL;
        for (bool first = true; has_entries(&lines); first = false) {
            entry next;
            if (!take_entry(&lines, &next) || (next.slot == LABEL && !first)) {
                return false;
            }
            if (next.slot != LABEL && (!may_be_a_time(&next) || (previous == FIRST_FEATURE + 1 &&
                                                                 next.slot == FIRST_FEATURE + 2))) {
                return true;
            }
            previous = next.slot;
        }
    }
    return false;
}

/* Indices must rise, which is also what gives away lines that have been run together. */
static bool check_entry(const ev_lines *lines, size_t row, const entry *next, size_t least_slot,
                        ev_error *error) {
    if (next->slot == SIZE_MAX) {
        ev_lines_report(lines, row, error, "has \"%.*s\", but an index may be at most %d",
                        EV_EXCERPT(next->whole), LAST_INDEX);
        error->code = EV_ERR_TOO_LARGE;
        ev_error_hint(error, "number the features that occur from 1 on, or hash them into fewer");
        return false;
    }
    if (next->slot < least_slot) {
        ev_lines_report(lines, row, error, "has \"%.*s\", whose index is repeated or out of order",
                        EV_EXCERPT(next->whole));
        ev_error_hint(error, "sort each line's indices; " EV_LINE_BREAKS_HINT);
    }
    return next->slot >= least_slot;
}

static bool read_line(ev_lines *lines, ev_records *records, bool *present, ev_error *error) {
    for (size_t least_slot = LABEL; has_entries(lines);) {
        bool first = least_slot == LABEL;
        entry next;
        if (!take_entry(lines, &next) || (next.slot == LABEL && !first)) {
            ev_lines_report(lines, records->count + 1, error, "has \"%.*s\", which is not %s",
                            EV_EXCERPT(next.whole), first ? "one numeric label" : "INDEX:NUMBER");
            ev_error_hint(error, "a LIBSVM line is such as \"1 3:0.5 7:2\"; if the table is not "
                                 "LIBSVM, set format=delimited");
            return false;
        }
        if (!check_entry(lines, records->count + 1, &next, least_slot, error) ||
            !ev_records_put(records, next.slot, next.value, error)) {
            return false;
        }
        present[ev_min_size(next.slot, FIRST_FEATURE + 1)] = true;
        least_slot = next.slot + 1;
    }
    return ev_records_end_row(records, error);
}

/* The slot of a name such as f12, or 0. */
static size_t feature_slot(const char *name) {
    size_t index = 0;
    bool feature = name[0] == 'f' && (name[1] != '0' || !name[2]) &&
                   ev_parse_index(ev_cell_of(name + 1), &index) && index <= LAST_INDEX;
    return feature ? FIRST_FEATURE + index : 0;
}

static bool add_column(ev_records *records, size_t slot, ev_error *error) {
    char name[24];
    (void)snprintf(name, sizeof name, "f%zu", slot - FIRST_FEATURE);
    ev_names *names = &records->rows.names;
    records->absent[names->count] = ev_cell_of(slot < FIRST_FEATURE ? "" : "0");
    records->placed[slot] = (uint32_t)names->count;
    if (slot < FIRST_FEATURE) {
        return ev_names_add(names, ev_cell_of(slot == LABEL ? "label" : "qid"), error);
    }
    return ev_names_add(names, ev_cell_of(name), error) &&
           ev_records_declare(records, name, "number", error);
}

/* Features that are wanted and never mentioned are zero throughout. */
static bool name_columns(ev_records *records, bool *present, const ev_read_options *options,
                         ev_error *error) {
    size_t slots = ev_max_size(ev_records_width(records), FIRST_FEATURE + 1);
    bool wants[FIRST_FEATURE + 2] = {false};
    for (size_t i = 0; options->wanted && i < options->wanted_count; i++) {
        size_t slot = feature_slot(options->wanted[i].field->name);
        slots = ev_max_size(slots, slot + 1);
        wants[ev_min_size(slot, FIRST_FEATURE + 1)] = true;
    }
    if (present[FIRST_FEATURE] && !wants[FIRST_FEATURE] && wants[FIRST_FEATURE + 1] &&
        !ev_warn(options->warnings, error, "unused_index", "f0",
                 "the table has index 0, which the model does not use; if its training table "
                 "counted from 1, this one must too")) {
        return false;
    }
    present[FIRST_FEATURE] = present[FIRST_FEATURE] || wants[FIRST_FEATURE];
    records->absent = EV_NEW(ev_cell, slots, error);
    records->placed = EV_NEW(uint32_t, slots, error);
    bool ok = records->absent && records->placed;
    for (size_t slot = 0; ok && slot < slots; slot++) {
        ok = (slot <= FIRST_FEATURE && !present[slot]) || add_column(records, slot, error);
    }
    return ok;
}

ev_table *ev_read_libsvm(const ev_text *text, const ev_read_options *options, ev_error *error) {
    ev_records records = ev_records_open((size_t)(text->end - text->start), options);
    ev_lines lines = ev_lines_of(text, '#');
    bool present[FIRST_FEATURE + 2] = {false}; /* the last stands for all later slots */
    bool ok = true;
    while (ok && ev_lines_next(&lines)) {
        ok = read_line(&lines, &records, present, error);
    }
    ev_table *table = ok && name_columns(&records, present, options, error)
                          ? ev_records_to_table(&records, options, error)
                          : NULL;
    ev_records_close(&records);
    return table;
}
