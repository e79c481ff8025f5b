/* An id never repeats, but neither does a fine measurement. So numbers count as ids only if they
 * are whole, and either lie so densely that measurements would have collided, or are named as ids.
 */
#include "evolvd/suspects.h"

#include "cell.h"
#include "distinct.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    FEWEST_CELLS = 20,
    CELLS_PER_REPEAT = 50, /* a few rows may have been exported twice */
    EXAMINED_LEVELS = 100,
};

/* Measurements escape this many expected collisions about once in 20,000 columns. */
static const double telling_collisions = 10;

static const char *const id_words[] = {"id",  "uid",   "uuid", "guid",  "key",
                                       "idx", "index", "row",  "rowid", NULL};

/* A series has one row for each of these, and they are what it is a function of. */
static const char *const time_words[] = {"year", "month",     "week", "day",  "hour", "date",
                                         "time", "timestamp", "t",    "step", NULL};

static bool starts_word(const char *name, size_t at) {
    return at == 0 || !isalpha((unsigned char)name[at - 1]) ||
           (isupper((unsigned char)name[at]) && islower((unsigned char)name[at - 1]));
}

/* As in customer_id, CustomerID and "Customer id". */
static bool ends_with_word(const char *name, const char *const *words) {
    size_t start = strlen(name);
    while (start > 0 && !starts_word(name, --start)) {
    }
    while (*words && !ev_cell_is_any_case(ev_cell_of(name + start), *words)) {
        words++;
    }
    return *words != NULL;
}

/* Of the cells that the set samples, `repeats` had come before. False on meeting a fraction, or
 * more repeats than an id could have. */
static bool scan_whole_numbers(const ev_column *column, size_t rows, ev_distinct *seen,
                               size_t *repeats, double *span) {
    double least = INFINITY;
    double most = -INFINITY;
    size_t allowed = ev_min_size(rows, EV_EXACTLY_DISTINCT) / CELLS_PER_REPEAT;
    for (size_t row = 0; row < rows; row++) {
        double value = column->numbers[row];
        if (isnan(value)) {
            continue;
        }
        *repeats += ev_distinct_add(seen, value);
        if (value != floor(value) || *repeats > allowed * (1 + seen->halvings)) {
            return false;
        }
        least = value < least ? value : least;
        most = value > most ? value : most;
    }
    *span = most - least + 1;
    return true;
}

static bool judge_numbers(const ev_column *column, size_t rows, const char **reason,
                          ev_error *error) {
    double present = (double)(rows - column->missing);
    ev_distinct seen;
    size_t repeats = 0;
    double span = 0;
    bool ok = ev_distinct_open(&seen, rows, error);
    /* The last test is for a very common value that the sample passed over. */
    if (ok && scan_whole_numbers(column, rows, &seen, &repeats, &span) &&
        (double)ev_distinct_estimate(&seen) >= 0.92 * present) {
        double collisions = ldexp(present * present / (2 * span), -(int)seen.halvings);
        if (collisions >= telling_collisions * (double)(1 + repeats) ||
            ends_with_word(column->field.name, id_words)) {
            *reason = "looks like an id: nearly every row has a whole number of its own";
        }
    }
    ev_distinct_close(&seen);
    return ok;
}

/* Such as 3.25 or "3,25 kg": a measurement that a stray word or a unit made into categories. */
static bool has_fraction(const char *text) {
    text += strspn(text, "+-");
    size_t whole = strspn(text, "0123456789");
    if (whole == 0 || !text[whole] || !strchr(".,", text[whole])) {
        return false;
    }
    size_t fraction = strspn(text + whole + 1, "0123456789");
    return fraction > 0 && !strpbrk(text + whole + 1 + fraction, "0123456789");
}

static bool judge_categories(const ev_column *column, size_t rows, const char **reason,
                             ev_error *error) {
    const ev_field *field = &column->field;
    size_t present = rows - column->missing;
    size_t fewest = present - present / CELLS_PER_REPEAT;
    if (field->level_count < fewest) {
        return true;
    }
    /* Levels may belong to rows that have been removed. */
    bool *used = EV_NEW(bool, field->level_count, error);
    if (!used) {
        return false;
    }
    size_t distinct = 0;
    size_t fractions = 0;
    for (size_t row = 0; row < rows; row++) {
        int32_t code = column->codes[row];
        if (code != EV_MISSING_CODE && !used[code]) {
            used[code] = true;
            fractions += distinct++ < EXAMINED_LEVELS && has_fraction(field->levels[code]);
        }
    }
    free(used);
    if (distinct >= fewest && 2 * fractions < ev_min_size(distinct, EXAMINED_LEVELS)) {
        *reason = "looks like an id or free text: nearly every row has a category of its own";
    }
    return true;
}

static bool judge_id(const void *unused, const ev_column *column, size_t rows, const char **reason,
                     ev_error *error) {
    (void)unused;
    if (rows - column->missing < FEWEST_CELLS) {
        return true;
    }
    if (column->codes) {
        return judge_categories(column, rows, reason, error);
    }
    return column->field.style.date || ends_with_word(column->field.name, time_words) ||
           judge_numbers(column, rows, reason, error);
}

const ev_suspicion ev_id_suspicion = {.code = "id_like_column", .judge = judge_id};
