#include "sheet.h"

#include "evolvd/json.h"
#include "table/formats/expand.h"
#include "table/formats/lines.h"
#include "table/parse_double.h"
#include "xml.h"

#include <stdio.h>

enum { MOST_COLUMNS = 16384, MOST_ROWS = 1048576 }; /* as in Excel */

typedef struct place {
    size_t row, column; /* from 1 */
} place;

typedef struct label {
    char text[32];
} label;

/* Cells of one kind. */
typedef struct tally {
    size_t count;
    place first;
} tally;

typedef struct cell_in_hand {
    char type[12];
    size_t style;
    bool formula, valued;
} cell_in_hand;

typedef struct reader {
    const ev_workbook *book;
    const char *name;
    ev_records *records;
    place at;
    cell_in_hand cell;
    ev_buffer value, shown;
    bool in_data, phonetic, row_begun;
    tally errors, merged, formulas, zero_formulas;
} reader;

static void note(tally *kind, place at) {
    kind->first = kind->count++ == 0 ? at : kind->first;
}

static label label_of(place at) {
    char letters[4] = {0};
    size_t start = sizeof letters - 1;
    for (size_t rest = at.column; rest > 0 && start > 0; rest = (rest - 1) / 26) {
        letters[--start] = (char)('A' + (rest - 1) % 26);
    }
    label made;
    (void)snprintf(made.text, sizeof made.text, "%s%zu", letters + start, at.row);
    return made;
}

/* Reads such as "AB12" from the start of `text`, up to a colon. */
static bool parse_place(const char *text, place *at) {
    at->column = 0;
    for (; *text >= 'A' && *text <= 'Z' && at->column <= MOST_COLUMNS; text++) {
        at->column = 26 * at->column + (size_t)(*text - 'A' + 1);
    }
    return ev_parse_index((ev_cell){.text = text, .size = strcspn(text, ":")}, &at->row);
}

static bool fail_cell(const reader *in, place at, const char *problem, ev_error *error) {
    return EV_FAIL(error, EV_ERR_BAD_TABLE, "cell %s of sheet \"%.100s\" %s", label_of(at).text,
                   in->name, problem);
}

static bool fail_uncalculated(const reader *in, place at, ev_error *error) {
    (void)fail_cell(in, at, "has a formula whose value was never worked out", error);
    ev_error_hint(error, "recalculate the workbook in a spreadsheet and save it, or write values "
                         "in place of formulas");
    return false;
}

/* A row or a cell with no address follows the one before. */
static bool move_to(reader *in, const ev_xml_element *element, bool is_row, ev_error *error) {
    const char *address = ev_xml_attribute(element, "r");
    place next = is_row ? (place){in->at.row + 1, 0} : (place){in->at.row, in->at.column + 1};
    bool valid = !address[0] || parse_place(address, &next);
    if (!valid || next.row == 0 || next.row > MOST_ROWS || next.column > MOST_COLUMNS ||
        next.row <= in->records->count || (next.column == 0) != is_row) {
        return EV_FAIL(error, EV_ERR_BAD_TABLE,
                       "sheet \"%.100s\" is damaged: after row %zu, the address \"%.20s\" is out "
                       "of range or out of order",
                       in->name, in->at.row, address);
    }
    in->at = next;
    return true;
}

static void note_merge(reader *in, const char *range) {
    const char *colon = strchr(range, ':');
    place first;
    place last;
    if (colon && parse_place(range, &first) && parse_place(colon + 1, &last) &&
        last.row > first.row) {
        note(&in->merged, first);
    }
}

static bool open_element(void *context, const ev_xml_element *element, ev_error *error) {
    reader *in = context;
    const char *name = element->name;
    if (!in->in_data) {
        in->in_data = ev_xml_is(name, "sheetData");
        if (ev_xml_is(name, "mergeCell")) {
            note_merge(in, ev_xml_attribute(element, "ref"));
        }
        return true;
    }
    if (ev_xml_is(name, "c")) {
        in->cell = (cell_in_hand){0};
        in->value.size = 0;
        (void)strncat(in->cell.type, ev_xml_attribute(element, "t"), sizeof in->cell.type - 1);
        (void)ev_parse_index(ev_cell_of(ev_xml_attribute(element, "s")), &in->cell.style);
        return move_to(in, element, false, error);
    }
    in->cell.formula = in->cell.formula || ev_xml_is(name, "f");
    in->phonetic = in->phonetic || ev_xml_is(name, "rPh");
    return !ev_xml_is(name, "row") || move_to(in, element, true, error);
}

static bool show_number(reader *in, ev_cell *cell, ev_error *error) {
    double value = 0;
    if (!ev_parse_double(cell->text, cell->size, '.', &value)) {
        return fail_cell(in, in->at, "is marked as a number, but is not one", error);
    }
    if (in->cell.formula && value == 0) {
        note(&in->zero_formulas, in->at);
    }
    size_t whole = 0;
    in->shown.size = 0;
    if (ev_cell_styles_show(&in->book->styles, in->cell.style, value, &in->shown)) {
        *cell = (ev_cell){.text = in->shown.data, .size = in->shown.size};
    } else if (cell->text[0] == '0' || !ev_parse_index(*cell, &whole)) {
        *cell = ev_respell_real(*cell, &in->shown);
    } else {
        cell->literal = true;
    }
    return ev_buffer_check(&in->shown, error);
}

/* Turns what is stored into what it means. */
static bool show_value(reader *in, ev_cell *cell, ev_error *error) {
    const char *type = in->cell.type;
    size_t index = 0;
    if (!type[0] || ev_xml_is(type, "n")) {
        return show_number(in, cell, error);
    }
    if (ev_xml_is(type, "s")) {
        return (ev_parse_index(*cell, &index) && ev_workbook_string(in->book, index, cell)) ||
               fail_cell(in, in->at, "names a string that the workbook lacks", error);
    }
    if (ev_xml_is(type, "b")) {
        *cell = ev_cell_of(ev_xml_is_true(in->value.data) ? "TRUE" : "FALSE");
        cell->literal = true;
    } else if (ev_xml_is(type, "e")) {
        if (!ev_cell_is(*cell, "#N/A")) {
            note(&in->errors, in->at);
        }
        cell->size = 0;
    }
    return true;
}

static bool put_cell(reader *in, ev_cell cell, ev_error *error) {
    ev_records *records = in->records;
    while (records->count + 1 < in->at.row) {
        if (!ev_records_end_row(records, error)) {
            return false;
        }
    }
    if (ev_records_has(records, in->at.column - 1)) {
        return fail_cell(in, in->at, "comes twice", error);
    }
    in->row_begun = true;
    /* Each use of a shared string is a copy of it. */
    size_t limit = in->book->archive->limit;
    return (records->cells.size <= limit || ev_fail_expansion("the sheet", limit, error)) &&
           ev_records_put(records, in->at.column - 1, cell, error);
}

static bool close_cell(reader *in, ev_error *error) {
    if (!ev_buffer_check(&in->value, error)) {
        return false;
    }
    if (in->at.column == 0) {
        return fail_cell(in, in->at, "has a row inside it", error);
    }
    ev_cell cell = ev_cell_trimmed((ev_cell){.text = in->value.data, .size = in->value.size});
    if (in->cell.formula) {
        note(&in->formulas, in->at);
        if (cell.size == 0 && !(in->cell.valued && ev_xml_is(in->cell.type, "str"))) {
            return fail_uncalculated(in, in->at, error);
        }
    }
    return cell.size == 0 ||
           (show_value(in, &cell, error) && put_cell(in, ev_cell_trimmed(cell), error));
}

static bool close_element(void *context, const char *name, ev_bytes text, ev_error *error) {
    reader *in = context;
    if (!in->in_data) {
        return true;
    }
    if (ev_xml_is(name, "v") || (ev_xml_is(name, "t") && !in->phonetic)) {
        in->cell.valued = true;
        ev_xml_append_string(&in->value, text);
    } else if (ev_xml_is(name, "c")) {
        return close_cell(in, error);
    }
    in->phonetic = in->phonetic && !ev_xml_is(name, "rPh");
    in->in_data = !ev_xml_is(name, "sheetData");
    return true;
}

static bool review(const reader *in, json_t *warnings, ev_error *error) {
    /* XlsxWriter, and so pandas, stores 0 for every formula. */
    if (in->book->uncalculated && in->formulas.count > 0 &&
        in->zero_formulas.count == in->formulas.count) {
        return fail_uncalculated(in, in->formulas.first, error);
    }
    return (in->errors.count == 0 ||
            ev_warn(warnings, error, "error_cells", NULL,
                    "%zu of the cells, starting with %s, have an error such as #DIV/0!, and were "
                    "read as missing",
                    in->errors.count, label_of(in->errors.first).text)) &&
           (in->merged.count == 0 ||
            ev_warn(warnings, error, "merged_cells", NULL,
                    "%zu of the cells, starting with %s, span several rows; only the first of "
                    "those rows has the value, so unmerge them if it belongs to all",
                    in->merged.count, label_of(in->merged.first).text));
}

bool ev_sheet_read(const ev_workbook *book, const json_t *sheet, ev_records *records,
                   json_t *warnings, ev_error *error) {
    reader in = {.book = book, .name = ev_member_text(sheet, "name"), .records = records};
    bool ok = ev_xml_walk(book->archive, ev_member_text(sheet, "part"),
                          (ev_xml_visitor){&in, open_element, close_element}, error) &&
              (!in.row_begun || ev_records_end_row(records, error)) && review(&in, warnings, error);
    ev_buffer_free(&in.value);
    ev_buffer_free(&in.shown);
    return ok;
}

static bool is_no_value(void *unused, const ev_xml_element *element, ev_error *error) {
    (void)unused, (void)error;
    return !ev_xml_is(element->name, "v") && !ev_xml_is(element->name, "is");
}

bool ev_sheet_is_empty(const ev_workbook *book, const json_t *sheet) {
    ev_error ignored;
    return ev_xml_walk(book->archive, ev_member_text(sheet, "part"),
                       (ev_xml_visitor){NULL, is_no_value, NULL}, &ignored);
}
