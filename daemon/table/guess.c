#include "guess.h"

#include "amount.h"
#include "numerals.h"
#include "parse_double.h"

#include <stdlib.h>
#include <string.h>

enum { DELIMITER_SAMPLE = 100, HEADER_SAMPLE = 300, VALUE_SAMPLE = 1000 };

/* How many of the first records this delimiter splits as it splits the one before. */
static size_t count_even_records(ev_scanner scanner) {
    size_t even = 0;
    size_t previous = 0;
    size_t count = 0;
    for (size_t i = 0; i < DELIMITER_SAMPLE; i++) {
        if (ev_scan_record(&scanner, NULL, 0, &count) != EV_SCAN_RECORD) {
            break;
        }
        even += count > 1 && (i == 0 || count == previous);
        previous = count;
    }
    return even;
}

char ev_guess_first_delimiter(ev_scanner scanner) {
    char best = ',';
    size_t most = 0;
    for (const char *candidate = EV_DELIMITERS; *candidate; candidate++) {
        scanner.delimiter = *candidate;
        size_t even = count_even_records(scanner);
        if (even > most) {
            best = *candidate;
            most = even;
        }
    }
    return best;
}

typedef struct mark_tally {
    size_t certain;
    size_t doubtful;
    ev_cell example;
} mark_tally;

/* As in 1,234 and -12.500, but not 0,125 or 1234,567. */
static bool might_group_thousands(ev_cell number, const char *mark) {
    const char *digits = number.text + (number.text[0] == '-' || number.text[0] == '+');
    return number.text + number.size - mark == 4 && mark > digits && mark - digits <= 3 &&
           digits[0] != '0';
}

static void count_mark(mark_tally *tally, ev_cell cell, bool doubtful) {
    if (tally->certain + tally->doubtful == 0) {
        tally->example = cell;
    }
    *(doubtful ? &tally->doubtful : &tally->certain) += 1;
}

static bool tally_plain(ev_cell cell, char decimal, mark_tally *tally) {
    const char *mark = memchr(cell.text, decimal, cell.size);
    double value = 0;
    if (!mark || !ev_parse_double(cell.text, cell.size, decimal, &value)) {
        return false;
    }
    count_mark(tally, cell, might_group_thousands(cell, mark));
    return true;
}

/* 1,234 counts as a doubtful decimal comma, and 1,234,567 as a certain decimal point. */
static bool tally_amount(ev_cell cell, char decimal, mark_tally *tally) {
    ev_amount amount;
    if (!ev_parse_amount(cell, decimal, &amount) || !amount.marked ||
        (amount.ambiguous && amount.grouped)) {
        return false;
    }
    count_mark(tally, cell, amount.ambiguous);
    return true;
}

/* A quick look, which spares most tables the sample. */
static bool may_have_commas_in_cells(ev_scanner scanner) {
    const char *start = scanner.at;
    if (scanner.delimiter != ',') {
        return memchr(start, ',', (size_t)(scanner.end - start)) != NULL;
    }
    for (size_t i = 0; i < VALUE_SAMPLE && ev_skip_record(&scanner) == EV_SCAN_RECORD; i++) {
    }
    return memchr(start, '"', (size_t)(scanner.at - start)) != NULL;
}

typedef struct mark_tallies {
    mark_tally commas, points;
    uint64_t whole, padded; /* a bit for each of the first columns; see note_grouping */
} mark_tallies;

/* A program that writes 12.500 for twelve and a half does not write 999 beside it, but 999.000. */
static void note_grouping(ev_cell cell, size_t column, mark_tallies *found) {
    ev_amount amount;
    if (column >= 64 || !ev_parse_amount(cell, '.', &amount) || amount.grouped) {
        return;
    }
    const char *point = memchr(cell.text, '.', cell.size);
    bool padded = point && amount.ambiguous && point[3] == '0';
    found->whole |= (uint64_t)(!amount.marked && amount.value != 0) << column;
    found->padded |= (uint64_t)padded << column;
}

static mark_tallies tally_marks(ev_scanner scanner, ev_cell *cells, size_t width,
                                bool first_rules) {
    bool (*tally)(ev_cell, char, mark_tally *) = first_rules ? tally_plain : tally_amount;
    bool commas = scanner.delimiter == ';' || may_have_commas_in_cells(scanner);
    mark_tallies found = {0};
    size_t count = 0;
    size_t records = 0;
    /* Where decimal commas are usual, records of whole numbers do not use up the sample. */
    for (size_t sampled = 0; sampled < (commas ? VALUE_SAMPLE : DELIMITER_SAMPLE) &&
                             (commas || found.points.certain == 0) &&
                             ev_scan_record(&scanner, cells, width, &count) == EV_SCAN_RECORD;) {
        bool telling = scanner.delimiter == ',' || !commas;
        for (size_t i = 0; i < ev_min_size(count, width); i++) {
            ev_cell cell = ev_cell_trimmed(cells[i]);
            bool marked = memchr(cell.text, ',', cell.size) || memchr(cell.text, '.', cell.size);
            if (marked &&
                ((commas && tally(cell, ',', &found.commas)) || tally(cell, '.', &found.points))) {
                telling = true;
            }
            if (!first_rules && records < DELIMITER_SAMPLE &&
                found.points.certain + found.commas.certain == 0) {
                note_grouping(cell, i, &found);
            }
        }
        sampled += telling;
        records++;
    }
    return found;
}

ev_cell ev_guess_decimal(ev_scanner scanner, ev_cell *cells, size_t width, ev_notation *notation) {
    mark_tallies found = tally_marks(scanner, cells, width, notation->first_rules);
    mark_tally commas = found.commas;
    mark_tally points = found.points;
    /* Semicolons come from the countries that write decimal commas and group with points. */
    bool semicolons = scanner.delimiter == ';';
    bool comma = commas.certain > points.certain ||
                 (semicolons && points.certain + points.doubtful == 0 && commas.doubtful > 0);
    notation->decimal = comma ? ',' : '.';
    if ((commas.certain > 0) != (points.certain > 0)) {
        notation->evidence = EV_CLEAR;
    } else if (commas.certain > 0 || (semicolons && commas.doubtful + points.doubtful > 0) ||
               (found.whole & found.padded)) {
        notation->evidence = EV_DOUBTFUL;
    }
    return comma && scanner.delimiter == ',' ? commas.example : (ev_cell){0};
}

/* A column's first cell, and what lies under it. */
typedef struct column_top {
    ev_cell cell;
    bool recurs;
    size_t numbers; /* plain ones */
    size_t values;  /* amounts and dates */
    size_t words;
} column_top;

static void look_under(column_top *top, ev_cell cell, const ev_notation *notation) {
    double value = 0;
    ev_cell_kind kind = ev_cell_number(cell, notation, &value);
    if (kind == EV_CELL_TEXT) {
        *(!notation->first_rules && ev_cell_is_value(cell) ? &top->values : &top->words) += 1;
    }
    top->numbers += kind == EV_CELL_NUMBER || kind == EV_CELL_CODE;
    top->recurs = top->recurs || (cell.size == top->cell.size &&
                                  memcmp(cell.text, top->cell.text, cell.size) == 0);
}

static ev_header_guess judge_tops(const column_top *tops, size_t width,
                                  const ev_notation *notation) {
    size_t words = 0;
    size_t recurring_words = 0;
    size_t words_over_numbers = 0;
    size_t numbers = 0;
    size_t gaps = 0;      /* such as "?" above numbers */
    bool counting = true; /* the numbers go up by one, as years or positions do */
    double previous = 0;
    for (size_t i = 0; i < width; i++) {
        double value = 0;
        ev_cell_kind kind = ev_cell_number(tops[i].cell, notation, &value);
        /* Above plain numbers, a date or 10% is a name. */
        if (kind == EV_CELL_TEXT && !notation->first_rules &&
            (tops[i].values > 0 || tops[i].numbers + tops[i].words == 0) &&
            ev_cell_is_value(tops[i].cell)) {
            counting = false;
            numbers++;
        } else if (kind == EV_CELL_TEXT) {
            words++;
            recurring_words += tops[i].recurs;
            words_over_numbers += tops[i].numbers + tops[i].values > tops[i].words;
        } else if (kind != EV_CELL_MISSING) {
            counting = counting && (numbers == 0 || value == previous + 1);
            previous = value;
            numbers++;
        } else {
            gaps += tops[i].cell.size > 0 && tops[i].numbers > tops[i].words;
        }
    }
    if (words_over_numbers > 0) {
        return numbers > 0 ? EV_HEADER_LIKELY : EV_HEADER_CERTAIN;
    }
    if (numbers == 0 && 2 * recurring_words > words) {
        return EV_HEADER_ABSENT;
    }
    if (numbers == 0) {
        bool doubtful = recurring_words + gaps > 0 && !notation->first_rules;
        return doubtful ? EV_HEADER_LIKELY : EV_HEADER_PRESENT;
    }
    return counting && numbers >= 3 && recurring_words == 0 ? EV_HEADER_LIKELY : EV_HEADER_ABSENT;
}

bool ev_guess_header(ev_scanner scanner, ev_cell *cells, size_t width, const ev_notation *notation,
                     ev_header_guess *guess, ev_error *error) {
    column_top *tops = EV_NEW(column_top, width, error);
    if (!tops) {
        return false;
    }
    size_t count = 0;
    for (size_t i = 0; i < width; i++) {
        tops[i].cell = ev_cell_of("");
    }
    /* The first record is the candidate, even if it looks like a comment. */
    char comment = scanner.skips.comment;
    scanner.skips.comment = 0;
    for (size_t row = 0; row < (notation->first_rules ? VALUE_SAMPLE : HEADER_SAMPLE); row++) {
        if (ev_scan_record(&scanner, cells, width, &count) != EV_SCAN_RECORD || count < width ||
            (count > width && notation->first_rules)) {
            break;
        }
        scanner.skips.comment = comment;
        for (size_t i = 0; i < width; i++) {
            if (row == 0) {
                tops[i].cell = cells[i];
            } else {
                look_under(&tops[i], cells[i], notation);
            }
        }
    }
    *guess = judge_tops(tops, width, notation);
    free(tops);
    return true;
}

enum { UNIT_SAMPLE = 20, LONGEST_UNIT = 16 };

static bool is_rule(ev_cell cell) {
    size_t size = 0;
    while (size < cell.size && cell.text[size] && strchr("-=+:", cell.text[size])) {
        size++;
    }
    return size == cell.size && size >= 3;
}

/* `values` counts the numbers and dates of each column in the `rows` under `first`. */
static bool are_units(const ev_cell *first, size_t width, const size_t *values, size_t rows) {
    static const ev_notation usual = {.decimal = '.'};
    size_t above_values = 0;
    size_t above_words = 0;
    size_t rules = 0;
    size_t filled = 0;
    for (size_t i = 0; i < width; i++) {
        double value = 0;
        if (ev_cell_is_value(first[i]) || (first[i].size > LONGEST_UNIT && !is_rule(first[i]))) {
            return false;
        }
        filled += first[i].size > 0;
        rules += is_rule(first[i]);
        if (ev_cell_number(first[i], &usual, &value) == EV_CELL_TEXT) {
            *(2 * values[i] > rows ? &above_values : &above_words) += 1;
        }
    }
    return (rules > 0 && rules == filled) ||
           (width > 1 && rows > 1 && above_values > 0 && above_words == 0 && filled > 1);
}

bool ev_guess_units(ev_scanner rows, size_t width, bool *units, ev_error *error) {
    ev_cell *cells = EV_NEW(ev_cell, 2 * width, error);
    size_t *values = EV_NEW(size_t, width, error);
    size_t count = 0;
    size_t under = 0;
    bool ok = cells && values;
    bool wordy = ok && ev_scan_record(&rows, cells, width, &count) == EV_SCAN_RECORD;
    size_t first_width = ev_min_size(count, width);
    for (size_t i = 0; wordy && i < first_width; i++) {
        wordy = !ev_cell_is_value(cells[i]);
    }
    for (; wordy && under < UNIT_SAMPLE &&
           ev_scan_record(&rows, cells + width, width, &count) == EV_SCAN_RECORD;
         under++) {
        for (size_t i = 0; i < ev_min_size(count, width); i++) {
            values[i] += ev_cell_is_value(cells[width + i]);
        }
    }
    *units = under > 0 && are_units(cells, first_width, values, under);
    free(cells);
    free(values);
    return ok;
}
