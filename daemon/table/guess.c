#include "guess.h"

#include "parse_double.h"

#include <stdlib.h>
#include <string.h>

enum { DELIMITER_SAMPLE = 100, VALUE_SAMPLE = 1000 };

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

char ev_guess_delimiter(ev_scanner scanner) {
    /* A comma loses ties, because it is the likeliest to be inside cells, as in 1,5;2,5. */
    static const char candidates[] = {'\t', ';', '|', ','};
    char best = ',';
    size_t most = 0;
    for (size_t i = 0; i < sizeof candidates; i++) {
        scanner.delimiter = candidates[i];
        size_t even = count_even_records(scanner);
        if (even > most) {
            best = candidates[i];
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

static bool tally_mark(ev_cell cell, char decimal, mark_tally *tally) {
    const char *mark = memchr(cell.text, decimal, cell.size);
    double value = 0;
    if (!mark || !ev_parse_double(cell.text, cell.size, decimal, &value)) {
        return false;
    }
    if (tally->certain + tally->doubtful == 0) {
        tally->example = cell;
    }
    *(might_group_thousands(cell, mark) ? &tally->doubtful : &tally->certain) += 1;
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

char ev_guess_decimal(ev_scanner scanner, ev_cell *cells, size_t width, ev_cell *doubt) {
    bool comma_separated = scanner.delimiter == ',';
    if (scanner.delimiter != ';' && !may_have_commas_in_cells(scanner)) {
        return '.';
    }
    mark_tally commas = {0};
    mark_tally points = {0};
    size_t count = 0;
    /* Where decimal commas are usual, records of whole numbers do not use up the sample. */
    for (size_t sampled = 0; sampled < VALUE_SAMPLE &&
                             ev_scan_record(&scanner, cells, width, &count) == EV_SCAN_RECORD;) {
        bool telling = comma_separated;
        for (size_t i = 0; i < ev_min_size(count, width); i++) {
            ev_cell cell = ev_cell_trimmed(cells[i]);
            if (tally_mark(cell, ',', &commas) || tally_mark(cell, '.', &points)) {
                telling = true;
            }
        }
        sampled += telling;
    }
    if (commas.certain > points.certain) {
        *doubt = comma_separated ? commas.example : *doubt;
        return ',';
    }
    /* Semicolons come from the countries that write decimal commas and group with points. */
    if (scanner.delimiter == ';' && points.certain == 0) {
        *doubt = points.doubtful > 0 ? points.example : commas.example;
        return points.doubtful == 0 && commas.doubtful > 0 ? ',' : '.';
    }
    return '.';
}

/* A column's first cell, and what lies under it. */
typedef struct column_top {
    ev_cell cell;
    bool recurs;
    size_t numbers;
    size_t words;
} column_top;

static void look_under(column_top *top, ev_cell cell, const ev_notation *notation) {
    double value = 0;
    ev_cell_kind kind = ev_cell_number(cell, notation, &value);
    top->words += kind == EV_CELL_TEXT;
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
    bool counting = true; /* the numbers go up by one, as years or positions do */
    double previous = 0;
    for (size_t i = 0; i < width; i++) {
        double value = 0;
        ev_cell_kind kind = ev_cell_number(tops[i].cell, notation, &value);
        if (kind == EV_CELL_TEXT) {
            words++;
            recurring_words += tops[i].recurs;
            words_over_numbers += tops[i].numbers > tops[i].words;
        } else if (kind != EV_CELL_MISSING) {
            counting = counting && (numbers == 0 || value == previous + 1);
            previous = value;
            numbers++;
        }
    }
    if (words_over_numbers > 0) {
        return numbers > 0 ? EV_HEADER_LIKELY : EV_HEADER_PRESENT;
    }
    if (numbers == 0) {
        return 2 * recurring_words > words ? EV_HEADER_ABSENT : EV_HEADER_PRESENT;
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
    for (size_t row = 0; row < VALUE_SAMPLE; row++) {
        if (ev_scan_record(&scanner, cells, width, &count) != EV_SCAN_RECORD || count != width) {
            break;
        }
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
