#include "header.h"

#include "evolvd/json.h"

#include <stdlib.h>
#include <string.h>

static const char made_up_stem[] = "column";

static bool names_a_wanted_column(const ev_cell *cells, size_t width,
                                  const ev_read_options *options) {
    bool found = false;
    for (size_t i = 0; !found && i < width; i++) {
        found = ev_is_wanted(options, cells[i]);
    }
    return found;
}

bool ev_is_made_up_name(const char *name) {
    size_t size = strlen(made_up_stem);
    return strncmp(name, made_up_stem, size) == 0 && name[size] == '_';
}

/* As a model does that was trained on a table with no header. */
static bool wants_unnamed_columns(const ev_read_options *options) {
    for (size_t i = 0; options->wanted && i < options->wanted_count; i++) {
        if (!ev_is_made_up_name(options->wanted[i].field->name)) {
            return false;
        }
    }
    return options->wanted != NULL;
}

bool ev_header_confirm(ev_dialect *dialect, const ev_cell *cells, const ev_read_options *options,
                       ev_error *error) {
    if (dialect->header_evidence >= EV_CLEAR) {
        return true;
    }
    if (names_a_wanted_column(cells, dialect->width, options)) {
        dialect->header = true;
        return true;
    }
    dialect->header = dialect->header && !wants_unnamed_columns(options);
    return ev_warn(options->warnings, error, "header_guessed", NULL, "%s",
                   dialect->header
                       ? "the first line was read as column names, though some look like cells; "
                         "set header=false if it is a row"
                       : "the first line was read as a row, and the columns are named "
                         "column_1, column_2 and so on; set header=true if it has their names");
}

/* An empty name becomes column_N, and a repeated one NAME_N, where N is the column's position. A
 * new name never takes one that is `written` elsewhere in the header. */
static bool add_name(const ev_names *written, size_t index, ev_names *names, ev_error *error) {
    const char *given = written->items[index];
    if (given[0] && ev_names_find(names, ev_cell_of(given)) == EV_NO_NAME) {
        return ev_names_add(names, ev_cell_of(given), error);
    }
    ev_buffer name = {0};
    ev_buffer_printf(&name, "%s_%zu", given[0] ? given : made_up_stem, index + 1);
    while (!name.failed && (ev_names_find(written, ev_cell_of(name.data)) != EV_NO_NAME ||
                            ev_names_find(names, ev_cell_of(name.data)) != EV_NO_NAME)) {
        ev_buffer_append(&name, "_", 1);
    }
    bool ok = ev_buffer_check(&name, error) && ev_names_add(names, ev_cell_of(name.data), error);
    ev_buffer_free(&name);
    return ok;
}

bool ev_header_name(const ev_cell *cells, size_t width, bool first_rules, ev_names *names,
                    ev_error *error) {
    ev_names written = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < width; i++) {
        ev_buffer name = {0};
        ev_cell_append(first_rules ? ev_cell_trimmed(cells[i]) : ev_cell_content(cells[i]), &name);
        ok = ev_buffer_check(&name, error) && ev_names_add(&written, ev_cell_of(name.data), error);
        ev_buffer_free(&name);
    }
    for (size_t i = 0; ok && i < width; i++) {
        ok = add_name(&written, i, names, error);
    }
    ev_names_free(&written);
    return ok;
}

bool ev_header_check_wanted(const ev_cell *cells, const ev_names *names,
                            const ev_read_options *options, ev_error *error) {
    /* A stored table was warned of when it came. */
    for (size_t i = 0; !options->accepted && i < names->count; i++) {
        ev_cell written = ev_cell_content(cells[i]);
        const char *name = names->items[i];
        if (written.size > 0 && !ev_cell_is(written, name) && ev_is_wanted(options, written) &&
            !ev_is_wanted(options, ev_cell_of(name))) {
            return ev_warn(
                options->warnings, error, "column_renamed", name,
                "column %zu is also called \"%.*s\", but the first of that name was read", i + 1,
                EV_EXCERPT(written));
        }
    }
    return true;
}

static bool warn_if_renamed(ev_cell written, size_t index, const char *name, json_t *warnings,
                            ev_error *error) {
    size_t doubled = 0;
    for (size_t i = 0; written.escaped && i < written.size; i++) {
        doubled += written.text[i] == '"';
    }
    return strlen(name) == written.size - doubled / 2 ||
           ev_warn(warnings, error, "column_renamed", name,
                   "column %zu has %s, so it is called \"%s\"", index + 1,
                   written.size > 0 ? "the name of an earlier one" : "no name", name);
}

bool ev_header_tidy(const ev_cell *cells, bool header, ev_table *table, json_t *warnings,
                    ev_error *error) {
    size_t count = table->column_count;
    size_t used = count;
    while (used > 0 && table->columns[used - 1].missing == table->rows) {
        used--;
    }
    bool ok = true;
    table->column_count = 0;
    for (size_t i = 0; i < count; i++) {
        ev_column *column = &table->columns[i];
        ev_cell written = ev_cell_content(cells[i]);
        /* With no header, only those at the end are surely stray separators. */
        bool spare = header ? written.size == 0 : i >= used && table->rows > 1;
        if (spare && used > 0 && column->missing == table->rows) {
            ev_field_clear(&column->field);
            free(column->numbers);
            free(column->codes);
        } else {
            ok =
                ok && (!header || warn_if_renamed(written, i, column->field.name, warnings, error));
            table->columns[table->column_count++] = *column;
        }
    }
    return ok;
}
