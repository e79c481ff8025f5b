#include "doubts.h"

#include "amount.h"
#include "date.h"
#include "evolvd/json.h"

#include <stdio.h>

static const char *mark_name(char decimal) {
    return decimal == ',' ? "comma" : "point";
}

void ev_error_place(ev_error *error, const char *column, size_t row) {
    ev_error_column(error, column);
    error->row = (int64_t)row;
}

bool ev_warn_of(json_t *warnings, const char *code, const ev_error *doubt, bool stops_training,
                ev_error *error) {
    if (!ev_warn(warnings, error, code, doubt->column, "%s; %s", doubt->message, doubt->hint)) {
        return false;
    }
    json_t *added = json_array_get(warnings, json_array_size(warnings) - 1);
    return ev_json_set(added, "row", json_integer(doubt->row), error) &&
           (!stops_training || ev_json_set(added, "stops_training", json_true(), error));
}

/* The cell may be sound in itself, and at odds only with an earlier one. */
typedef struct clash {
    char text[128];
} clash;

static clash clash_with(const ev_numerals *column, size_t row, ev_cell cell) {
    clash found = {""};
    if (column->turned.row && column->turned.row != row && ev_cell_is_value(cell)) {
        (void)snprintf(found.text, sizeof found.text, ", while row %zu is \"%s\"",
                       column->turned.row, column->turned.text);
    }
    return found;
}

/* Sets the hint if another override would read the cell. */
static bool hint_at_notation(const ev_numerals *column, ev_cell cell, ev_error *error) {
    ev_amount amount;
    ev_date date;
    char other = ev_other_decimal(column->notation.decimal);
    cell = ev_cell_content(cell);
    if (column->turned.row) {
        return false;
    }
    if (column->style.date && ev_parse_date(cell, &date)) {
        ev_error_hint(error, "its dates were read as %s; if that is wrong, set date_order=%s",
                      ev_date_order_name(column->order),
                      ev_date_order_name((ev_date_order)__builtin_ctz(date.orders)));
        return true;
    }
    if (!column->style.date && ev_parse_amount(cell, other, &amount) && amount.marked) {
        ev_error_hint(error, "if that is how its numbers are written, set decimal=%s",
                      mark_name(other));
        return true;
    }
    return false;
}

bool ev_refuse_cell(const ev_numerals *column, const char *name, size_t row, ev_cell cell,
                    ev_error *error) {
    clash earlier = clash_with(column, row + 1, cell);
    const char *wanted = column->style.date ? ", which is not a date" : ", which is not a number";
    ev_error_set(error, EV_ERR_BAD_TABLE, "row %zu of column \"%s\" is \"%.*s\"%s", row + 1, name,
                 EV_EXCERPT(cell), earlier.text[0] ? earlier.text : wanted);
    if (!hint_at_notation(column, cell, error)) {
        ev_error_hint(error, "correct the cell%s, or set missing=%.*s to read it as missing",
                      column->style.date ? " to the form 2024-01-31" : "", EV_EXCERPT(cell));
    }
    ev_error_place(error, name, row + 1);
    return false;
}

void ev_describe_stray(const ev_numerals *column, const char *name, size_t row, ev_cell cell,
                       ev_error *doubt) {
    ev_error_set(doubt, EV_ERR_BAD_TABLE,
                 "column \"%s\" looks like %s but was read as categories, because row %zu is "
                 "\"%.*s\"%s",
                 name, column->style.date ? "dates" : "numbers", row, EV_EXCERPT(cell),
                 clash_with(column, row, cell).text);
    if (!hint_at_notation(column, cell, doubt)) {
        ev_error_hint(doubt,
                      "correct the cell, set missing=%.*s to read it as missing, or set "
                      "types=%s:category if these are categories",
                      EV_EXCERPT(cell), name);
    }
    ev_error_place(doubt, name, row);
}

void ev_describe_undecided(const ev_numerals *column, const char *name, ev_error *doubt) {
    ev_error_set(doubt, EV_ERR_BAD_TABLE,
                 "\"%s\" in row %zu of column \"%s\" may have the day or the month first, and no "
                 "other row settles it",
                 column->ambiguous.text, column->ambiguous.row, name);
    ev_error_hint(doubt, "set date_order=dmy or date_order=mdy");
    ev_error_place(doubt, name, column->ambiguous.row);
}

/* A doubt about how a cell was read, for the caller to add a hint to. */
static ev_error doubt_of(const ev_example *cell, const char *name, const char *reading) {
    ev_error doubt;
    ev_error_set(&doubt, EV_ERR_BAD_TABLE, "\"%s\" in row %zu of column \"%s\" was read %s",
                 cell->text, cell->row, name, reading);
    ev_error_place(&doubt, name, cell->row);
    return doubt;
}

static bool warn_of_short_year(const ev_numerals *column, const char *name, json_t *warnings,
                               ev_error *error) {
    if (!column->short_year.row || !(column->orders & EV_ORDER_BIT(EV_YMD))) {
        return true;
    }
    ev_error doubt = doubt_of(&column->short_year, name, "with the year last");
    ev_error_hint(&doubt, "set date_order=%s to confirm that, or date_order=ymd",
                  ev_date_order_name(column->order));
    return ev_warn_of(warnings, "date_order_guessed", &doubt, false, error);
}

static bool warn_of_century(const ev_numerals *column, const char *name, json_t *warnings,
                            ev_error *error) {
    if (!column->century.row) {
        return true;
    }
    ev_error doubt = doubt_of(&column->century, name, "as a date from 2030 to 2068");
    ev_error_hint(&doubt,
                  "write years with four digits, or set types=%s:category if these are not dates",
                  name);
    return ev_warn_of(warnings, "century_guessed", &doubt, false, error);
}

static bool warn_of_decimal(const ev_numerals *column, const ev_notation *table, const char *name,
                            json_t *warnings, ev_error *error) {
    char decimal = column->notation.decimal;
    /* Among decimal points, 1,5 may as well be a list. */
    bool surprising = decimal == ',' && table->decimal != ',' &&
                      !(column->known && column->known->decimal == ',');
    const ev_example *cell = surprising ? &column->turned : &column->ambiguous;
    if (!cell->row || (column->proved && !surprising)) {
        return true;
    }
    ev_error doubt = doubt_of(
        cell, name,
        decimal == ',' ? "with the comma as the decimal mark and the point between thousands"
                       : "with the point as the decimal mark and the comma between thousands");
    if (surprising) {
        ev_error_hint(&doubt, "if these are not numbers, set types=%s:category", name);
    } else {
        ev_error_hint(&doubt, "set decimal=%s to confirm that, or decimal=%s", mark_name(decimal),
                      mark_name(ev_other_decimal(decimal)));
    }
    return ev_warn_of(warnings, "decimal_guessed", &doubt, false, error);
}

static bool warn_of_units(const ev_numerals *column, const char *name, json_t *warnings,
                          ev_error *error) {
    const ev_example *cell = &column->odd_unit;
    if (!cell->row) {
        return true;
    }
    const char *unit = column->style.unit;
    ev_error doubt;
    ev_error_set(&doubt, EV_ERR_BAD_TABLE,
                 "row %zu of column \"%s\" is \"%s\", but the column %s%s", cell->row, name,
                 cell->text, unit[0] ? "is in " : "was trained with no unit", unit);
    ev_error_hint(&doubt, "12%% is read as 0.12 and currencies are not converted, so write every "
                          "cell in one unit");
    ev_error_place(&doubt, name, cell->row);
    return ev_warn_of(warnings, "mixed_units", &doubt, false, error);
}

bool ev_warn_of_numerals(const ev_numerals *column, const ev_notation *table, const char *name,
                         json_t *warnings, ev_error *error) {
    return column->style.date ? warn_of_short_year(column, name, warnings, error) &&
                                    warn_of_century(column, name, warnings, error)
                              : warn_of_decimal(column, table, name, warnings, error) &&
                                    warn_of_units(column, name, warnings, error);
}
