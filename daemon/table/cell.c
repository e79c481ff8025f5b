#include "cell.h"

#include "parse_double.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Matched exactly, because "Na" is sodium and "Nan" is a name. */
static const char *const missing_anywhere[] = {"?",   "NA",   "N/A",  "n/a",  "NaN",  "nan",
                                               "NAN", "null", "NULL", "#N/A", "<NA>", "\\N"};

/* Matched in any case. The escapes are the en and em dashes. */
static const char *const missing_among_numbers[] = {
    "na", "n/a", "n.a.", "null", "none", "nil", "missing", "-", "--", ".", "\u2013", "\u2014"};

/* Also missing among numbers, like the words above, but not known to version 0.1. */
static const char *const failed_formulas[] = {"#DIV/0!", "#VALUE!", "#NUM!", "#REF!",
                                              "#NAME?",  "#NULL!",  "#NV",   "NaT"};

static const char no_break_space[] = "\u00a0";

const ev_words ev_missing_anywhere = {missing_anywhere, EV_COUNT_OF(missing_anywhere)};
const ev_words ev_missing_numbers_in_any_case = {missing_among_numbers,
                                                 EV_COUNT_OF(missing_among_numbers)};
const ev_words ev_failed_formulas = {failed_formulas, EV_COUNT_OF(failed_formulas)};

ev_cell ev_cell_of(const char *text) {
    return (ev_cell){.text = text, .size = strlen(text)};
}

static bool is_space(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

ev_cell ev_cell_trimmed(ev_cell cell) {
    for (;;) {
        if (cell.size > 0 && is_space(cell.text[0])) {
            cell.text++;
            cell.size--;
        } else if (cell.size > 0 && is_space(cell.text[cell.size - 1])) {
            cell.size--;
        } else if (cell.size > 1 && memcmp(cell.text, no_break_space, 2) == 0) {
            cell.text += 2;
            cell.size -= 2;
        } else if (cell.size > 1 && memcmp(cell.text + cell.size - 2, no_break_space, 2) == 0) {
            cell.size -= 2;
        } else {
            return cell;
        }
    }
}

ev_cell ev_cell_content(ev_cell cell) {
    cell = ev_cell_trimmed(cell);
    size_t quote = cell.escaped ? 2 : 1;
    if (cell.size > 2 * quote && cell.text[0] == '=' && cell.text[1] == '"' &&
        cell.text[cell.size - 1] == '"') {
        ev_cell inner = {.text = cell.text + 1 + quote, .size = cell.size - 1 - 2 * quote};
        return memchr(inner.text, '"', inner.size) ? cell : inner;
    }
    return cell;
}

bool ev_cell_is(ev_cell cell, const char *text) {
    return strlen(text) == cell.size && memcmp(cell.text, text, cell.size) == 0;
}

bool ev_cell_is_any_case(ev_cell cell, const char *text) {
    return strlen(text) == cell.size && strncasecmp(cell.text, text, cell.size) == 0;
}

bool ev_is_wanted(const ev_read_options *options, ev_cell name) {
    for (size_t i = 0; options->wanted && i < options->wanted_count; i++) {
        if (ev_cell_is(name, options->wanted[i].field->name)) {
            return true;
        }
    }
    return false;
}

void ev_cell_append(ev_cell cell, ev_buffer *out) {
    const char *at = cell.text;
    const char *end = at + cell.size;
    const char *quote = NULL;
    while (cell.escaped && (quote = memchr(at, '"', (size_t)(end - at))) != NULL) {
        ev_buffer_append(out, at, (size_t)(quote + 1 - at));
        at = quote + 2;
    }
    ev_buffer_append(out, at, (size_t)(end - at));
}

static bool is_usual_missing(ev_cell cell) {
    for (size_t i = 0; i < EV_COUNT_OF(missing_anywhere); i++) {
        if (ev_cell_is(cell, missing_anywhere[i])) {
            return true;
        }
    }
    return false;
}

static bool is_listed_missing(ev_cell cell, const json_t *spellings) {
    for (size_t i = 0; i < json_array_size(spellings); i++) {
        if (ev_cell_is(cell, json_string_value(json_array_get(spellings, i)))) {
            return true;
        }
    }
    return false;
}

bool ev_cell_is_missing_category(ev_cell cell, const ev_notation *notation) {
    cell = ev_cell_trimmed(cell);
    return cell.size == 0 || (notation->missing ? is_listed_missing(cell, notation->missing)
                                                : is_usual_missing(cell));
}

static bool is_missing_word(ev_cell cell, const ev_notation *notation) {
    if (cell.size > 0 && isdigit((unsigned char)cell.text[cell.size - 1])) {
        return is_listed_missing(cell, notation->missing); /* spares amounts and dates the lists */
    }
    for (size_t i = 0; !notation->first_rules && i < EV_COUNT_OF(failed_formulas); i++) {
        if (ev_cell_is(cell, failed_formulas[i])) {
            return true;
        }
    }
    for (size_t i = 0; i < EV_COUNT_OF(missing_among_numbers); i++) {
        if (ev_cell_is_any_case(cell, missing_among_numbers[i])) {
            return true;
        }
    }
    return cell.size == 0 || is_usual_missing(cell) || is_listed_missing(cell, notation->missing);
}

/* By value, so that missing=-999 also covers -999.0. */
bool ev_is_missing_value(double value, const ev_notation *notation) {
    for (size_t i = 0; i < json_array_size(notation->missing); i++) {
        ev_cell spelling = ev_cell_of(json_string_value(json_array_get(notation->missing, i)));
        double listed = 0;
        if (ev_parse_double(spelling.text, spelling.size, notation->decimal, &listed) &&
            listed == value) {
            return true;
        }
    }
    return false;
}

static bool is_code(ev_cell cell) {
    if (cell.size < 2 || cell.text[0] != '0') {
        return false;
    }
    size_t digits = 1;
    while (digits < cell.size && isdigit((unsigned char)cell.text[digits])) {
        digits++;
    }
    return digits == cell.size;
}

ev_cell_kind ev_cell_number(ev_cell cell, const ev_notation *notation, double *value) {
    char decimal = (char)(cell.literal ? '.' : notation->decimal);
    if (!ev_parse_double(cell.text, cell.size, decimal, value)) {
        cell = notation->first_rules ? ev_cell_trimmed(cell) : ev_cell_content(cell);
        if (!ev_parse_double(cell.text, cell.size, decimal, value)) {
            *value = NAN;
            return is_missing_word(cell, notation) ? EV_CELL_MISSING : EV_CELL_TEXT;
        }
    }
    if (isnan(*value) || (notation->missing && ev_is_missing_value(*value, notation))) {
        *value = NAN;
        return EV_CELL_MISSING;
    }
    if (isinf(*value)) {
        return EV_CELL_INFINITE;
    }
    return is_code(cell) ? EV_CELL_CODE : EV_CELL_NUMBER;
}

static ev_cell literal(const char *text) {
    return (ev_cell){.text = text, .size = strlen(text), .literal = true};
}

ev_cell ev_cell_from_number(double value, ev_spelling *room) {
    double read = NAN;
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG && read != value; digits++) {
        (void)snprintf(room->text, sizeof room->text, "%.*g", digits, value);
        (void)ev_parse_double(room->text, strlen(room->text), '.', &read);
    }
    return literal(room->text);
}

ev_cell ev_cell_from_json(const json_t *value, ev_spelling *room) {
    if (json_is_integer(value)) {
        (void)snprintf(room->text, sizeof room->text, "%" JSON_INTEGER_FORMAT,
                       json_integer_value(value));
        return literal(room->text);
    }
    if (json_is_real(value)) {
        return ev_cell_from_number(json_real_value(value), room);
    }
    if (json_is_boolean(value)) {
        return literal(json_is_true(value) ? "true" : "false");
    }
    return ev_cell_of(json_is_string(value) ? json_string_value(value) : "");
}

int ev_cell_excerpt_size(ev_cell cell) {
    enum { LONGEST = 60 };
    size_t size = ev_min_size(cell.size, LONGEST);
    while (size > 0 && size < cell.size && ((unsigned char)cell.text[size] & 0xc0U) == 0x80U) {
        size--;
    }
    return (int)size;
}
