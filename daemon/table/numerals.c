#include "numerals.h"

#include "amount.h"
#include "cursor.h"
#include "date.h"

#include <math.h>
#include <stdio.h>

static void keep_first(ev_example *example, size_t row, ev_cell cell) {
    if (example->row == 0) {
        example->row = row + 1;
        (void)snprintf(example->text, sizeof example->text, "%.*s", EV_EXCERPT(cell));
    }
}

void ev_numerals_open(ev_numerals *column, const ev_notation *table, const ev_field *settled,
                      bool known) {
    known = known && settled;
    *column = (ev_numerals){.notation = *table,
                            .known = known ? &settled->style : NULL,
                            .style.date = settled && settled->style.date,
                            .may_be_dates = !settled};
    ev_date_order order = table->date_order;
    if (known) {
        order = order ? order : settled->style.date_order;
        memcpy(column->style.unit, settled->style.unit, sizeof column->style.unit);
        if (settled->style.decimal && table->evidence < EV_CLEAR) {
            column->notation.decimal = settled->style.decimal;
        }
    }
    column->orders = order ? EV_ORDER_BIT(order) : EV_EVERY_ORDER;
    column->order = order ? order : EV_DMY;
    column->style.date_order = order;
}

static bool is_percent(const char *unit) {
    return unit[0] == '%';
}

static bool doubts_plain(const ev_numerals *column) {
    return column->notation.evidence == EV_DOUBTFUL && !(column->known && column->known->decimal);
}

bool ev_numerals_ignore_plain(const ev_numerals *column) {
    return !column->style.date && !is_percent(column->style.unit) && !doubts_plain(column);
}

static bool turn_decimal(ev_numerals *column, size_t row, ev_cell cell) {
    char other = ev_other_decimal(column->notation.decimal);
    ev_amount amount;
    if (column->turned.row || column->notation.evidence == EV_GIVEN ||
        !ev_parse_amount(cell, other, &amount)) {
        return false;
    }
    keep_first(&column->turned, row, cell);
    column->notation.decimal = other;
    column->style.grouped = false;
    column->proved = true;
    return true;
}

/* Whether a model has decimal commas where its new rows speak for points. */
static bool is_disputed(const ev_numerals *column) {
    const ev_notation *used = &column->notation;
    if (!column->known || column->known->decimal != ',') {
        return false;
    }
    return used->decimal == ',' ? used->commas_separate && used->evidence < EV_CLEAR
                                : used->evidence == EV_CLEAR;
}

static void note_marks(ev_numerals *column, size_t row, ev_cell cell, const ev_amount *amount) {
    bool expected =
        amount->grouped ? column->known && column->known->grouped : !doubts_plain(column);
    if (amount->ambiguous && ((!expected && column->notation.evidence < EV_CLEAR) ||
                              (amount->grouped && is_disputed(column)))) {
        keep_first(&column->ambiguous, row, cell);
    }
    column->proved = column->proved || (amount->marked && !amount->ambiguous);
    column->style.grouped = column->style.grouped || amount->grouped;
}

/* Among percentages, a bare 12 may mean 12% as well as 1200%. A model's caller who sends 0.12 has
 * plainly understood. */
static void note_bare(ev_numerals *column, size_t row, ev_cell cell, double value) {
    if (is_percent(column->style.unit) && fabs(value) > (column->known ? 1 : 0)) {
        keep_first(&column->odd_unit, row, cell);
    }
}

/* Returns whether the column has turned out to hold percentages. */
static bool note_unit(ev_numerals *column, size_t row, ev_cell cell, const ev_amount *amount) {
    char *unit = column->style.unit;
    if (amount->unit.size == 0) {
        note_bare(column, row, cell, amount->value);
    } else if (!unit[0] && !(column->known && is_percent(amount->unit.text))) {
        (void)snprintf(unit, sizeof column->style.unit, "%.*s", EV_EXCERPT(amount->unit));
        return is_percent(unit);
    } else if (!ev_cell_is(amount->unit, unit)) {
        keep_first(&column->odd_unit, row, cell);
    }
    return false;
}

/* A column that was trained with decimal commas and no thousands marks takes 1.234 for plain. */
static bool is_unexpected_group(const ev_numerals *column, const ev_amount *amount) {
    return amount->grouped && amount->ambiguous && column->known && !column->known->grouped &&
           column->known->decimal == ',' && column->notation.decimal == ',' &&
           column->notation.evidence < EV_CLEAR;
}

static ev_cell_kind take_amount(ev_numerals *column, size_t row, ev_cell cell, double *value,
                                bool *changed) {
    ev_amount amount;
    ev_date date;
    bool fits = ev_parse_amount(cell, column->notation.decimal, &amount);
    if ((!fits || is_unexpected_group(column, &amount)) && turn_decimal(column, row, cell)) {
        *changed = true;
    } else if (fits && !ev_is_missing_value(amount.value, &column->notation)) {
        note_marks(column, row, cell, &amount);
        *changed = note_unit(column, row, cell, &amount);
        *value = amount.value;
        return EV_CELL_NUMBER;
    } else if (!fits && column->may_be_dates && ev_parse_date(cell, &date)) {
        column->style = (ev_style){.date = true, .date_order = column->style.date_order};
        column->turned = column->ambiguous = column->odd_unit = (ev_example){0};
        *changed = true;
    }
    return fits ? EV_CELL_MISSING : EV_CELL_TEXT;
}

/* 20240131 is a number, unless its column is known to hold dates. */
static bool parse_compact_date(ev_cell cell, ev_date *date) {
    char text[sizeof "2024-01-31"];
    if (cell.size != 8 || ev_digits_ahead(ev_cursor_of(cell)) != 8) {
        return false;
    }
    (void)snprintf(text, sizeof text, "%.4s-%.2s-%.2s", cell.text, cell.text + 4, cell.text + 6);
    return ev_parse_date(ev_cell_of(text), date);
}

static bool differs_in(const ev_numerals *column, const ev_date *date, ev_date_order order) {
    return (column->orders & EV_ORDER_BIT(order)) && date->days[order] != date->days[column->order];
}

static void narrow_orders(ev_numerals *column, size_t row, ev_cell cell, const ev_date *date,
                          bool *changed) {
    column->orders &= date->orders;
    column->dotted = column->dotted || date->dotted;
    if (column->orders != EV_EVERY_ORDER && !(column->orders & EV_ORDER_BIT(column->order))) {
        column->order = (ev_date_order)__builtin_ctz(column->orders);
        column->ambiguous = column->short_year = column->century = (ev_example){0};
        *changed = true;
    }
    if (!(column->orders & EV_ORDER_BIT(EV_DMY)) || !(column->orders & EV_ORDER_BIT(EV_MDY))) {
        keep_first(&column->turned, row, cell);
    }
    if (!date->dotted && differs_in(column, date, EV_MDY)) {
        keep_first(&column->ambiguous, row, cell);
    }
    if (!date->dotted && differs_in(column, date, EV_YMD)) {
        keep_first(&column->short_year, row, cell);
    }
}

static ev_cell_kind take_date(ev_numerals *column, size_t row, ev_cell cell, double *value,
                              bool *changed) {
    ev_date date;
    if (!ev_parse_date(cell, &date) && (column->may_be_dates || !parse_compact_date(cell, &date))) {
        return EV_CELL_TEXT;
    }
    if (!(date.orders & column->orders)) {
        return EV_CELL_TEXT;
    }
    if (!date.evident && !column->style.date_order) {
        narrow_orders(column, row, cell, &date, changed);
    }
    if (date.disputed & EV_ORDER_BIT(column->order)) {
        keep_first(&column->century, row, cell);
    }
    *value = date.days[column->order];
    return EV_CELL_NUMBER;
}

ev_cell_kind ev_numerals_take(ev_numerals *column, size_t row, ev_cell cell, double *value,
                              bool *changed) {
    ev_cell_kind kind = ev_cell_number(cell, &column->notation, value);
    if (kind == EV_CELL_MISSING || kind == EV_CELL_INFINITE) {
        return kind;
    }
    cell = ev_cell_content(cell);
    if (column->style.date) {
        return take_date(column, row, cell, value, changed);
    }
    if (kind == EV_CELL_TEXT) {
        return take_amount(column, row, cell, value, changed);
    }
    ev_amount amount;
    if (doubts_plain(column) && !cell.literal &&
        ev_parse_amount(cell, column->notation.decimal, &amount)) {
        note_marks(column, row, cell, &amount);
    }
    note_bare(column, row, cell, *value);
    return kind;
}

bool ev_numerals_undecided(const ev_numerals *column) {
    return column->style.date && column->ambiguous.row && !column->turned.row;
}

ev_style ev_numerals_style(const ev_numerals *column, const ev_notation *table) {
    ev_style style = column->style;
    if (style.date) {
        if (column->turned.row || column->dotted) {
            style.date_order = column->order;
        }
        return style;
    }
    style.date_order = EV_ORDER_UNKNOWN;
    if (style.grouped || column->notation.decimal == ',' || table->decimal == ',' ||
        table->evidence == EV_DOUBTFUL) {
        style.decimal = column->notation.decimal;
    }
    return style;
}

bool ev_cell_is_value(ev_cell cell) {
    ev_amount amount;
    ev_date date;
    cell = ev_cell_content(cell);
    return ev_parse_amount(cell, '.', &amount) || ev_parse_amount(cell, ',', &amount) ||
           ev_parse_date(cell, &date);
}
