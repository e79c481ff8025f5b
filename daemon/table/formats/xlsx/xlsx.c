/* A sheet is read as the CSV that a spreadsheet would save it as, but with numbers in full and
 * dates in ISO 8601. So titles, headers and types are judged by the same code in both. */
#include "evolvd/json.h"
#include "evolvd/suggest.h"
#include "evolvd/text.h"
#include "sheet.h"
#include "table/formats/formats.h"
#include "table/formats/lines.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct sheet_text {
    ev_buffer text;
    const char *decimal; /* with which numbers are written */
    bool has_fractions;  /* if not, cells of text may settle the mark */
} sheet_text;

static const char *name_at(const ev_workbook *book, size_t index) {
    return ev_member_text(json_array_get(book->sheets, index), "name");
}

static const json_t *find_sheet(const ev_workbook *book, const char *given, ev_error *error) {
    size_t count = json_array_size(book->sheets);
    size_t number = 0;
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(name_at(book, i), given) == 0) {
            return json_array_get(book->sheets, i);
        }
    }
    if (ev_parse_index(ev_cell_of(given), &number) && number >= 1 && number <= count) {
        return json_array_get(book->sheets, number - 1);
    }
    const char **names = EV_NEW(const char *, count, error);
    if (names) {
        for (size_t i = 0; i < count; i++) {
            names[i] = name_at(book, i);
        }
        (void)EV_FAIL_FIELD(error, "sheet", "the workbook has no sheet \"%s\"", given);
        ev_hint_names(error, given, names, count);
    }
    free((void *)names);
    return NULL;
}

/* The index of the next visible sheet with a value, from `first` on, or the count of sheets. */
static size_t next_filled(const ev_workbook *book, size_t first) {
    for (; first < json_array_size(book->sheets); first++) {
        const json_t *sheet = json_array_get(book->sheets, first);
        if (!json_is_true(json_object_get(sheet, "hidden")) && !ev_sheet_is_empty(book, sheet)) {
            break;
        }
    }
    return first;
}

static const json_t *guess_sheet(const ev_workbook *book, json_t *warnings, ev_error *error) {
    size_t count = json_array_size(book->sheets);
    size_t first = next_filled(book, 0);
    if (first == count) {
        ev_error_set(error, EV_ERR_BAD_TABLE, "the workbook has no visible sheet with values");
        ev_error_hint(error, "name a hidden sheet with sheet=NAME");
        return NULL;
    }
    size_t second = next_filled(book, first + 1);
    bool ok = second == count ||
              ev_warn(warnings, error, "sheet_guessed", NULL,
                      "the sheet \"%s\" was read, but \"%s\" has values too; set sheet to a name "
                      "or a position to choose",
                      name_at(book, first), name_at(book, second));
    return ok ? json_array_get(book->sheets, first) : NULL;
}

static void write_cell(ev_cell cell, sheet_text *csv) {
    ev_buffer *out = &csv->text;
    const char *end = cell.text + cell.size;
    char special = cell.literal ? '.' : '"';
    bool quoted = !cell.literal || csv->decimal[0] != '.';
    ev_buffer_append(out, "\"", quoted);
    const char *at = cell.text;
    for (const char *found = NULL; (found = memchr(at, special, (size_t)(end - at))) != NULL;) {
        ev_buffer_append(out, at, (size_t)(found - at));
        ev_write_text(out, cell.literal ? csv->decimal : "\"\"");
        csv->has_fractions = csv->has_fractions || cell.literal;
        at = found + 1;
    }
    ev_buffer_append(out, at, (size_t)(end - at));
    ev_buffer_append(out, "\"", quoted);
}

/* The number of columns to the left of all values. */
static size_t margin_of(const ev_records *records) {
    size_t margin = 0;
    while (margin < ev_records_width(records) && !ev_records_mention(records, margin)) {
        margin++;
    }
    return margin;
}

/* Empty rows above the values become blank lines, so that a line's number is its row's. */
static bool write_csv(const ev_records *records, sheet_text *csv, ev_error *error) {
    ev_buffer *out = &csv->text;
    size_t width = ev_records_width(records);
    size_t margin = margin_of(records);
    ev_cell *cells = EV_NEW(ev_cell, width, error);
    bool begun = false;
    for (size_t row = 0; cells && row < records->count; row++) {
        ev_records_read_row(records, row, width, cells);
        for (size_t i = margin; i < width; i++) {
            begun = begun || cells[i].size > 0;
        }
        for (size_t i = margin; begun && i < width; i++) {
            ev_buffer_append(out, ",", i > margin);
            if (cells[i].size > 0 || width == margin + 1) {
                write_cell(cells[i], csv);
            }
        }
        ev_buffer_append(out, "\n", 1);
    }
    bool ok = cells && ev_buffer_check(out, error);
    free(cells);
    return ok;
}

static bool sheet_to_csv(const ev_workbook *book, const json_t *sheet,
                         const ev_read_options *options, sheet_text *csv, ev_error *error) {
    ev_records records = ev_records_open(book->archive->size, options);
    bool ok = ev_sheet_read(book, sheet, &records, options->warnings, error) &&
              (records.count > 0 || EV_FAIL(error, EV_ERR_BAD_TABLE, "the sheet \"%s\" is empty",
                                            ev_member_text(sheet, "name"))) &&
              write_csv(&records, csv, error);
    ev_records_close(&records);
    return ok;
}

static ev_table *read_csv(const sheet_text *csv, const ev_read_options *options, ev_error *error) {
    json_t *overrides = options->overrides ? json_deep_copy(options->overrides) : json_object();
    ev_read_options fixed = *options;
    fixed.overrides = overrides;
    fixed.mapped = false;
    ev_text text = {.start = csv->text.data, .end = csv->text.data + csv->text.size};
    bool ok = ev_json_set(overrides, "delimiter", json_string(","), error) &&
              (!csv->has_fractions ||
               ev_json_set(overrides, "decimal", json_string(csv->decimal), error));
    ev_table *table = ok ? ev_read_delimited(&text, &fixed, error) : NULL;
    json_decref(overrides);
    return table;
}

static const json_t *choose_sheet(const ev_workbook *book, const ev_read_options *options,
                                  ev_error *error) {
    const char *given = ev_override_text(options, "sheet");
    given = given ? given : ev_member_text(options->accepted, "sheet");
    return given ? find_sheet(book, given, error) : guess_sheet(book, options->warnings, error);
}

ev_table *ev_read_workbook(ev_archive *archive, const ev_read_options *options, ev_error *error) {
    ev_workbook book;
    const char *decimal = ev_override_text(options, "decimal");
    sheet_text csv = {.decimal = decimal ? decimal : "."};
    const json_t *sheet =
        ev_workbook_open(archive, &book, error) ? choose_sheet(&book, options, error) : NULL;
    bool ok = sheet && sheet_to_csv(&book, sheet, options, &csv, error) &&
              ev_report_dialect(options, "sheet", ev_member_text(sheet, "name"), error);
    ev_workbook_close(&book);
    ev_table *table = ok ? read_csv(&csv, options, error) : NULL;
    ev_buffer_free(&csv.text);
    return table;
}
