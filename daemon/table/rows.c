/* Matches the wanted columns with those that the rows have, and builds them. */
#include "rows.h"

#include "budget.h"
#include "evolvd/headroom.h"
#include "evolvd/json.h"
#include "evolvd/suggest.h"
#include "feed.h"
#include "header.h"
#include "review.h"

#include <stdlib.h>

static const char *nearest_column(const ev_rows *rows, const char *name) {
    return ev_nearest_name(name, (const char *const *)rows->names.items, rows->names.count);
}

static bool fail_absent(const ev_rows *rows, const char *name, ev_error *error) {
    ev_error_set(error, EV_ERR_MISSING_COLUMN, "the table has no column \"%s\"", name);
    ev_error_column(error, name);
    const char *nearest = nearest_column(rows, name);
    if (ev_is_made_up_name(name) && !rows->sparse && rows->names.count > 0 &&
        !ev_is_made_up_name(rows->names.items[rows->names.count - 1])) {
        ev_error_hint(error,
                      "its first line was read as names; if that is a row, set header=false");
    } else if (nearest) {
        ev_error_hint(error, "did you mean \"%s\"?", nearest);
    } else if (rows->names.count > 0) {
        ev_error_hint(error, "its columns run from \"%.100s\" to \"%.100s\"", rows->names.items[0],
                      rows->names.items[rows->names.count - 1]);
    }
    return false;
}

static bool open_wanted(const ev_rows *rows, const ev_wanted_column *wanted, json_t *warnings,
                        ev_builder *builder, ev_error *error) {
    const char *name = wanted->field->name;
    builder->source = ev_names_find(&rows->names, ev_cell_of(name));
    if (builder->source == EV_NO_NAME && !wanted->optional) {
        if (!rows->sparse) {
            return fail_absent(rows, name, error);
        }
        if (!ev_warn(warnings, error, "absent_column", name,
                     "no row has the key \"%s\", so that column is missing throughout", name)) {
            return false;
        }
    }
    return ev_builder_open(builder, name, wanted, error);
}

static bool open_found(const ev_rows *rows, size_t index, const json_t *types, ev_builder *builder,
                       ev_error *error) {
    const char *name = rows->names.items[index];
    const char *type = json_string_value(json_object_get(types, name));
    ev_field field = {0};
    ev_wanted_column settled = {.field = &field};
    builder->source = (int32_t)index;
    return ev_builder_open(builder, name,
                           type && ev_field_type_parse(type, &field) ? &settled : NULL, error);
}

static bool check_typed_names(const ev_rows *rows, json_t *types, ev_error *error) {
    for (void *at = json_object_iter(types); at; at = json_object_iter_next(types, at)) {
        const char *name = json_object_iter_key(at);
        if (ev_names_find(&rows->names, ev_cell_of(name)) == EV_NO_NAME) {
            (void)fail_absent(rows, name, error);
            ev_error_field(error, "types");
            return false;
        }
    }
    return true;
}

/* The format's notation, with what the options add to it. */
static ev_notation notation_of(const ev_rows *rows, const ev_read_options *options) {
    ev_notation notation = rows->notation;
    notation.evidence = ev_override_text(options, "decimal") ? EV_GIVEN : notation.evidence;
    notation.date_order = ev_date_order_parse(ev_override_text(options, "date_order"));
    notation.first_rules = json_is_null(options->accepted);
    return notation;
}

static bool open_builders(const ev_rows *rows, const ev_read_options *options,
                          const ev_notation *notation, ev_table *table, ev_builder *builders,
                          ev_error *error) {
    json_t *types = json_object_get(options->overrides, "types");
    bool ok = options->wanted || check_typed_names(rows, types, error);
    for (size_t i = 0; ok && i < table->column_count; i++) {
        builders[i] = (ev_builder){.column = &table->columns[i],
                                   .notation = notation,
                                   .capacity = rows->count,
                                   .known = options->wanted != NULL};
        ok = options->wanted
                 ? open_wanted(rows, &options->wanted[i], options->warnings, &builders[i], error)
                 : open_found(rows, i, types, &builders[i], error);
    }
    return ok;
}

ev_table *ev_rows_to_table(const ev_rows *rows, const ev_read_options *options, ev_error *error) {
    size_t count = options->wanted ? options->wanted_count : rows->names.count;
    ev_table *table = ev_table_new(count, error);
    ev_builder *builders = EV_NEW(ev_builder, count, error);
    uint64_t claimed = 0;
    const ev_notation notation = notation_of(rows, options);
    bool ok = table && builders &&
              open_builders(rows, options, &notation, table, builders, error) &&
              ev_budget_claim(rows, builders, count, &claimed, error) &&
              ev_feed_builders(rows, builders, count, error) &&
              (count > 0 || options->wanted ||
               EV_FAIL(error, EV_ERR_BAD_TABLE, "the table has no columns"));
    ev_headroom_release(claimed);
    if (ok) {
        table->rows = rows->count;
    }
    for (size_t i = 0; builders && i < count; i++) {
        ok = ok && ev_review_column(&builders[i], table->rows, options->warnings, error);
        ev_builder_close(&builders[i]);
    }
    free(builders);
    bool all_rows = !options->wanted || options->keep_empty_rows;
    ok = ok && (!all_rows || ev_review_rows(table, options->warnings, error)) &&
         (!rows->sparse || ev_review_keys(&rows->names, table, options->warnings, error));
    if (!ok) {
        ev_table_free(table);
        return NULL;
    }
    return table;
}

void ev_rows_free(ev_rows *rows) {
    ev_names_free(&rows->names);
    free(rows->pieces);
}
