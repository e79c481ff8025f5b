#include "builder.h"

#include "doubts.h"
#include "parse_double.h"
#include "respelled.h"
#include "room.h"
#include "short_number.h"

#include <math.h>
#include <stdlib.h>

/* Replaces the column's cells with empty ones of its type. */
static bool start_filling(ev_builder *builder, ev_error *error) {
    ev_column *column = builder->column;
    free(column->numbers);
    column->numbers = NULL;
    column->missing = 0;
    builder->infinities = 0;
    builder->state = EV_BUILDER_FILLING;
    if (column->field.type == EV_NUMBER) {
        column->numbers = ev_column_room(builder->capacity, sizeof(double), error);
    } else {
        column->codes = ev_column_room(builder->capacity, sizeof(int32_t), error);
    }
    return column->numbers || column->codes;
}

bool ev_builder_open(ev_builder *builder, const char *name, const ev_wanted_column *wanted,
                     ev_error *error) {
    ev_field *field = &builder->column->field;
    field->name = ev_duplicate_text(name, error);
    field->type = wanted ? wanted->field->type : EV_NUMBER;
    if (!field->name || !start_filling(builder, error)) {
        return false;
    }
    ev_numerals_open(&builder->numerals, builder->notation, wanted ? wanted->field : NULL,
                     builder->known);
    if (!wanted) {
        builder->guessed = true;
        return true;
    }
    builder->verbatim = wanted->verbatim;
    builder->known_levels = wanted->field->level_count;
    for (size_t i = 0; i < builder->known_levels; i++) {
        if (!ev_names_add(&builder->levels, ev_cell_of(wanted->field->levels[i]), error)) {
            return false;
        }
    }
    return true;
}

static ev_cell as_literal(ev_cell level, ev_spelling *room) {
    double value = 0;
    if (ev_parse_double(level.text, level.size, '.', &value)) {
        /* Past this, different whole numbers share a double. */
        return value > -0x1p53 && value < 0x1p53 ? ev_cell_from_number(value, room) : level;
    }
    if (ev_cell_is_any_case(level, "true")) {
        return ev_cell_of("true");
    }
    return ev_cell_is_any_case(level, "false") ? ev_cell_of("false") : level;
}

/* JSON's 2.5 and true are the levels that a CSV wrote as 2.50 and TRUE. */
static bool find_by_value(ev_builder *builder, ev_cell cell, int32_t *code, ev_error *error) {
    ev_spelling room;
    for (size_t i = builder->known_values.count; i < builder->known_levels; i++) {
        ev_cell level = ev_cell_of(builder->levels.items[i]);
        if (!ev_names_add(&builder->known_values, as_literal(level, &room), error)) {
            return false;
        }
    }
    *code = ev_names_find(&builder->known_values, as_literal(cell, &room));
    return true;
}

static bool add_category(ev_builder *builder, size_t row, ev_cell cell, ev_error *error) {
    if (cell.escaped) {
        builder->unescaped.size = 0;
        ev_cell_append(cell, &builder->unescaped);
        if (!ev_buffer_check(&builder->unescaped, error)) {
            return false;
        }
        cell = ev_cell_of(builder->unescaped.data);
    }
    int32_t code = ev_names_find(&builder->levels, cell);
    if (code == EV_NO_NAME && cell.size > 0 && cell.text[0] == '=' && !builder->verbatim &&
        !builder->notation->first_rules) {
        cell = ev_cell_content(cell);
        code = ev_names_find(&builder->levels, cell);
    }
    if (code == EV_NO_NAME && cell.literal && !find_by_value(builder, cell, &code, error)) {
        return false;
    }
    if (code == EV_NO_NAME) {
        code = ev_find_respelled(&builder->levels, builder->known_levels, cell);
    }
    if (code != EV_NO_NAME) {
        builder->column->codes[row] = code;
        return true;
    }
    if (builder->verbatim ? cell.size == 0 : ev_cell_is_missing_category(cell, builder->notation)) {
        builder->column->codes[row] = EV_MISSING_CODE;
        builder->column->missing++;
        return true;
    }
    builder->column->codes[row] = (int32_t)builder->levels.count;
    return ev_names_add(&builder->levels, cell, error);
}

/* If every cell so far is missing, the rows need not be read again. */
static bool start_again(ev_builder *builder, size_t row, ev_error *error) {
    ev_column *column = builder->column;
    builder->changes++;
    if (column->missing < row) {
        builder->state = EV_BUILDER_WAITING;
        return true;
    }
    /* Fewer words are missing among categories than among numbers. */
    if (column->field.type == EV_CATEGORY) {
        builder->state = EV_BUILDER_WAITING;
        return row > 0 || start_filling(builder, error);
    }
    return true;
}

static bool add_number(ev_builder *builder, size_t row, ev_cell cell, ev_error *error) {
    ev_column *column = builder->column;
    bool changed = false;
    ev_cell_kind kind =
        ev_numerals_take(&builder->numerals, row, cell, &column->numbers[row], &changed);
    if (changed) {
        return start_again(builder, row, error);
    }
    if (kind == EV_CELL_NUMBER || kind == EV_CELL_MISSING) {
        column->missing += kind == EV_CELL_MISSING;
        return true;
    }
    if (kind == EV_CELL_INFINITE) {
        builder->first_infinity = builder->infinities++ ? builder->first_infinity : row;
        column->numbers[row] = NAN;
        column->missing++;
        return true;
    }
    if (!builder->guessed) {
        return kind == EV_CELL_CODE ||
               ev_refuse_cell(&builder->numerals, column->field.name, row, cell, error);
    }
    column->field.type = EV_CATEGORY;
    builder->spoiled_row = row + 1;
    return start_again(builder, row, error);
}

static bool is_of_numbers(const ev_builder *builder) {
    return builder->column->field.type == EV_NUMBER;
}

ev_plain_run ev_builder_convert(const ev_builder *builder, ev_cell_column cells) {
    ev_plain_run run = {.changes = builder->changes};
    if (builder->state != EV_BUILDER_FILLING || !is_of_numbers(builder) ||
        !ev_numerals_ignore_plain(&builder->numerals)) {
        return run;
    }
    double *numbers = builder->column->numbers + cells.first_row;
    const ev_notation *notation = &builder->numerals.notation;
    const char decimal = notation->decimal;
    const bool usual = !notation->missing;
    for (; run.rows < cells.rows; run.rows++) {
        const ev_cell *cell = &cells.cells[run.rows * cells.stride];
        if (usual && ev_read_short_number(*cell, decimal, &numbers[run.rows])) {
            continue;
        }
        ev_cell_kind kind = ev_cell_number(*cell, notation, &numbers[run.rows]);
        if (kind == EV_CELL_MISSING) {
            run.missing++;
        } else if (kind != EV_CELL_NUMBER && (kind != EV_CELL_CODE || builder->guessed)) {
            break;
        }
    }
    return run;
}

bool ev_builder_add(ev_builder *builder, ev_cell_column cells, ev_plain_run run, ev_error *error) {
    if (run.changes != builder->changes) {
        run = (ev_plain_run){0};
    }
    builder->column->missing += run.missing;
    for (size_t i = run.rows; i < cells.rows && builder->state == EV_BUILDER_FILLING;) {
        if (!is_of_numbers(builder)) {
            i += ev_names_find_run(&builder->levels, cells.cells + i * cells.stride, cells.stride,
                                   cells.rows - i, builder->column->codes + cells.first_row + i);
        }
        if (i == cells.rows) {
            break;
        }
        ev_cell cell = cells.cells[i * cells.stride];
        size_t row = cells.first_row + i;
        unsigned changes = builder->changes;
        if (!(is_of_numbers(builder) ? add_number(builder, row, cell, error)
                                     : add_category(builder, row, cell, error))) {
            return false;
        }
        i += changes == builder->changes;
    }
    return true;
}

bool ev_builder_end_pass(ev_builder *builder, ev_error *error) {
    ev_field *field = &builder->column->field;
    if (builder->state == EV_BUILDER_DONE) {
        return true;
    }
    if (builder->state == EV_BUILDER_WAITING) {
        return start_filling(builder, error);
    }
    if (is_of_numbers(builder) && ev_numerals_undecided(&builder->numerals)) {
        if (!builder->guessed) {
            ev_describe_undecided(&builder->numerals, field->name, error);
            return false;
        }
        field->type = EV_CATEGORY;
        builder->undecided = true;
        return start_filling(builder, error);
    }
    builder->state = EV_BUILDER_DONE;
    if (is_of_numbers(builder)) {
        field->style = builder->known ? *builder->numerals.known
                                      : ev_numerals_style(&builder->numerals, builder->notation);
    }
    field->levels = builder->levels.items;
    field->level_count = builder->levels.count;
    builder->levels.items = NULL;
    builder->levels.count = 0;
    return true;
}

void ev_builder_close(ev_builder *builder) {
    ev_names_free(&builder->levels);
    ev_names_free(&builder->known_values);
    ev_buffer_free(&builder->unescaped);
}
