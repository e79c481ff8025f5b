#include "records.h"

#include "evolvd/json.h"
#include "evolvd/text.h"
#include "expand.h"
#include "table/parse_double.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct cell_head {
    uint32_t column : 31;
    uint32_t literal : 1;
    uint32_t size;
} cell_head;

ev_records ev_records_open(size_t size, const ev_read_options *options) {
    enum { ALWAYS_ALLOWED = 50 * 1000 * 1000 };
    size_t most = ev_max_size(ev_expansion_limit(size, options) / sizeof(double), ALWAYS_ALLOWED);
    if (options->max_expanded_bytes) {
        most = ev_min_size(most, options->max_expanded_bytes / sizeof(double));
    }
    const char *decimal = ev_override_text(options, "decimal");
    ev_notation notation = {.decimal = *(decimal ? decimal : "."),
                            .missing = json_object_get(options->overrides, "missing")};
    return (ev_records){.rows = {.notation = notation}, .most_cells = most};
}

void ev_records_close(ev_records *records) {
    ev_rows_free(&records->rows);
    ev_buffer_free(&records->cells);
    ev_buffer_free(&records->ends);
    ev_buffer_free(&records->latest);
    free(records->absent);
    free(records->placed);
    json_decref(records->types);
}

static size_t *as_sizes(const ev_buffer *buffer) {
    return (size_t *)(void *)buffer->data;
}

size_t ev_records_width(const ev_records *records) {
    return records->latest.size / sizeof(size_t);
}

bool ev_records_has(const ev_records *records, size_t column) {
    return column < ev_records_width(records) &&
           as_sizes(&records->latest)[column] == records->count + 1;
}

bool ev_records_mention(const ev_records *records, size_t column) {
    return as_sizes(&records->latest)[column] > 0;
}

bool ev_records_put(ev_records *records, size_t column, ev_cell cell, ev_error *error) {
    if (cell.size > UINT32_MAX) {
        return EV_FAIL(error, EV_ERR_TOO_LARGE, "row %zu has a cell of more than 4 GiB",
                       records->count + 1);
    }
    const size_t never = 0;
    while (ev_records_width(records) <= column && !records->latest.failed) {
        EV_BUFFER_PUT(&records->latest, never);
    }
    cell_head head = {(uint32_t)column, cell.literal, (uint32_t)cell.size};
    EV_BUFFER_PUT(&records->cells, head);
    ev_buffer_append(&records->cells, cell.text, cell.size);
    if (records->latest.failed || records->cells.failed) {
        return EV_OUT_OF_MEMORY(error);
    }
    as_sizes(&records->latest)[column] = records->count + 1;
    return true;
}

/* Fails if that many cells, most of them unwritten, would be too many. */
static bool check_size(const ev_records *records, size_t rows, size_t width, ev_error *error) {
    if (rows <= records->most_cells / ev_max_size(width, 1)) {
        return true;
    }
    ev_error_set(error, EV_ERR_TOO_LARGE,
                 "%zu rows of %zu columns are more than the %zu cells that this file may stand for",
                 rows, width, records->most_cells);
    ev_error_hint(error, "absent cells take memory too, so keep fewer columns; see also the "
                         "daemon's --max-expanded-bytes");
    return false;
}

bool ev_records_end_row(ev_records *records, ev_error *error) {
    EV_BUFFER_PUT(&records->ends, records->cells.size);
    records->count++;
    return ev_buffer_check(&records->ends, error) &&
           check_size(records, records->count, ev_records_width(records), error);
}

void ev_records_read_row(const ev_records *records, size_t row, size_t width, ev_cell *cells) {
    for (size_t i = 0; i < width; i++) {
        cells[i] = records->absent ? records->absent[i] : (ev_cell){.text = ""};
    }
    const size_t *ends = as_sizes(&records->ends);
    for (size_t at = row > 0 ? ends[row - 1] : 0; at < ends[row];) {
        cell_head head;
        memcpy(&head, records->cells.data + at, sizeof head);
        at += sizeof head;
        cells[records->placed ? records->placed[head.column] : head.column] =
            (ev_cell){.text = records->cells.data + at, .size = head.size, .literal = head.literal};
        at += head.size;
    }
}

static bool read_piece(const void *source, const ev_piece *piece, ev_split *split,
                       ev_error *unused) {
    (void)unused;
    const ev_records *records = source;
    size_t width = records->rows.names.count;
    for (split->rows = 0; split->rows < piece->rows; split->rows++) {
        ev_records_read_row(records, piece->first_row + split->rows, width,
                            split->cells + split->rows * width);
    }
    return true;
}

static bool cut_pieces(ev_records *records, size_t piece_bytes, ev_error *error) {
    ev_rows *rows = &records->rows;
    size_t each = piece_bytes / sizeof(double) / (rows->names.count + 1) + 1;
    rows->source = records;
    rows->read = read_piece;
    rows->pieces = EV_NEW(ev_piece, records->count / each + 1, error);
    while (rows->pieces && rows->count < records->count) {
        ev_rows_add_piece(rows, NULL, ev_min_size(each, records->count - rows->count));
    }
    return rows->pieces != NULL;
}

bool ev_records_declare(ev_records *records, const char *column, const char *type,
                        ev_error *error) {
    records->types = records->types ? records->types : json_object();
    return ev_json_set(records->types, column, json_string(type), error);
}

/* New overrides, in which the file's types stand under the user's. */
static json_t *with_declared_types(const ev_records *records, const json_t *given,
                                   ev_error *error) {
    json_t *overrides = ev_json_checked(given ? json_deep_copy(given) : json_object(), error);
    if (!overrides || !records->types) {
        return overrides;
    }
    json_t *users = json_object_get(overrides, "types");
    bool ok = !users || json_object_update(records->types, users) == 0 || EV_OUT_OF_MEMORY(error);
    return ev_json_if(ok && ev_json_set(overrides, "types", json_incref(records->types), error),
                      overrides);
}

ev_table *ev_records_to_table(ev_records *records, const ev_read_options *options,
                              ev_error *error) {
    json_t *overrides = with_declared_types(records, options->overrides, error);
    ev_read_options typed = *options;
    typed.overrides = overrides;
    bool ok = overrides && check_size(records, records->count, records->rows.names.count, error) &&
              cut_pieces(records, ev_piece_bytes(options), error);
    ev_table *table = ok ? ev_rows_to_table(&records->rows, &typed, error) : NULL;
    json_decref(overrides);
    return table;
}

ev_cell ev_respell_real(ev_cell written, ev_buffer *room) {
    double value = 0;
    written.literal = true;
    if (!ev_parse_double(written.text, written.size, '.', &value) || !isfinite(value)) {
        return written;
    }
    /* The fast writer gives the same digits, but has other ideas of when to use an exponent. */
    room->size = 0;
    ev_write_number(room, value);
    if (room->failed || fabs(value) < 1e-4 || fabs(value) >= 1e15 || strchr(room->data, 'e')) {
        ev_spelling spelling;
        room->size = 0;
        ev_write_text(room, ev_cell_from_number(value, &spelling).text);
    }
    return room->failed ? written
                        : (ev_cell){.text = room->data, .size = room->size, .literal = true};
}
