#include "learn/classes.h"

#include "evolvd/json.h"
#include "evolvd/model.h"
#include "evolvd/suggest.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Up to this many distinct numbers pass for classes whatever they are, as half-star ratings do. */
enum { FEW_VALUES = 20 };

enum { RARE_ROWS = 2, MANY_NUMBERED_CLASSES = 30 };

typedef struct level {
    const char *text;
    double value; /* NaN unless the text is a number */
    size_t code;
} level;

/* A comma is a decimal mark unless it could group thousands. */
static double number_in(const char *text) {
    char pointed[64];
    const char *comma = strchr(text, ',');
    if (comma && strlen(comma) != strlen(",000") && strlen(text) < sizeof pointed) {
        memcpy(pointed, text, strlen(text) + 1);
        pointed[comma - text] = '.';
        text = pointed;
    }
    char *end = NULL;
    double value = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(value) ? value : NAN;
}

/* Past 2^53, different whole numbers share a double. */
static bool same_number(double a, double b) {
    return a == b && fabs(a) < 0x1p53;
}

static bool same_boolean(const char *a, const char *b) {
    return (strcasecmp(a, "true") == 0 || strcasecmp(a, "false") == 0) && strcasecmp(a, b) == 0;
}

static int compare_digit_runs(const char **a, const char **b) {
    *a += strspn(*a, "0");
    *b += strspn(*b, "0");
    size_t length_a = strspn(*a, "0123456789");
    size_t length_b = strspn(*b, "0123456789");
    if (length_a != length_b) {
        return length_a < length_b ? -1 : 1;
    }
    int order = strncmp(*a, *b, length_a);
    *a += length_a;
    *b += length_b;
    return order;
}

static int by_text(const void *left, const void *right) {
    const char *a = ((const level *)left)->text;
    const char *b = ((const level *)right)->text;
    int order = 0;
    while (order == 0 && *a && *b) {
        bool digits = isdigit((unsigned char)*a) && isdigit((unsigned char)*b);
        order = digits ? compare_digit_runs(&a, &b) : (unsigned char)*a++ - (unsigned char)*b++;
    }
    order = order ? order : (unsigned char)*a - (unsigned char)*b;
    return order ? order : strcmp(((const level *)left)->text, ((const level *)right)->text);
}

static int by_value(const void *left, const void *right) {
    const level *a = left;
    const level *b = right;
    return a->value == b->value ? by_text(a, b) : (a->value > b->value) - (a->value < b->value);
}

static bool all_numbers(const level *levels, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (isnan(levels[i].value)) {
            return false;
        }
    }
    return true;
}

/* The levels that have rows, or all of them if `rows_of` is NULL, in natural order. */
static level *sorted_levels(const ev_field *field, const size_t *rows_of, size_t *count,
                            ev_error *error) {
    level *levels = EV_NEW(level, field->level_count, error);
    *count = 0;
    for (size_t code = 0; levels && code < field->level_count; code++) {
        if (!rows_of || rows_of[code] > 0) {
            levels[(*count)++] = (level){field->levels[code], number_in(field->levels[code]), code};
        }
    }
    if (levels) {
        qsort(levels, *count, sizeof *levels, all_numbers(levels, *count) ? by_value : by_text);
    }
    return levels;
}

size_t *ev_level_ranks(const ev_field *field, ev_error *error) {
    size_t count = 0;
    level *levels = sorted_levels(field, NULL, &count, error);
    size_t *ranks = levels ? EV_NEW(size_t, count, error) : NULL;
    for (size_t rank = 0; ranks && rank < count; rank++) {
        ranks[levels[rank].code] = rank;
    }
    free(levels);
    return ranks;
}

/* Amounts such as $12.50 have no value here, and so count as fractions. */
static bool looks_continuous(const level *levels, size_t count, size_t rows, bool numbers) {
    bool fractions = false;
    for (size_t i = 0; i < count; i++) {
        fractions = fractions || levels[i].value != floor(levels[i].value);
    }
    bool many = count > FEW_VALUES;
    bool rarely_repeated = count > 2 && 2 * count > rows;
    return (numbers || all_numbers(levels, count)) &&
           (count > EV_MAX_CLASSES ||
            (fractions ? many || rarely_repeated : many && rarely_repeated));
}

static bool check_classes(ev_target_text text, const level *levels, size_t count, size_t rows,
                          ev_error *error) {
    const char *target = text.column->field.name;
    if (count < 2) {
        ev_error_set(
            error, EV_ERR_BAD_TARGET,
            "the target \"%s\" has a single class, \"%s\"; at least two classes are needed", target,
            count ? levels[0].text : "");
    } else if (!text.as_written && looks_continuous(levels, count, rows, text.numbers)) {
        ev_error_set(error, EV_ERR_BAD_TARGET,
                     "the target \"%s\" looks continuous: %zu different numbers in %zu rows",
                     target, count, rows);
        ev_error_hint(error, "to predict a number, set task to \"regression\"");
    } else if (count > EV_MAX_CLASSES || (count > FEW_VALUES && count == rows)) {
        ev_error_set(error, EV_ERR_BAD_TARGET,
                     "the target \"%s\" has too many classes: %zu in %zu rows", target, count,
                     rows);
        ev_error_hint(error,
                      "classes must repeat, and the limit is %d; if the cells are amounts, set "
                      "task to \"regression\"",
                      EV_MAX_CLASSES);
    } else {
        return true;
    }
    ev_error_field(error, "target");
    ev_error_column(error, target);
    return false;
}

static bool copy_classes(const level *levels, size_t count, ev_signature *signature,
                         ev_error *error) {
    signature->classes = EV_NEW(char *, count, error);
    bool ok = signature->classes != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        signature->classes[i] = ev_duplicate_text(levels[i].text, error);
        ok = signature->classes[i] != NULL;
        signature->class_count += ok;
    }
    return ok;
}

static bool recode(ev_target_text target, size_t *rows_of, size_t from, size_t to, bool warns,
                   json_t *warnings, ev_error *error) {
    int32_t *codes = target.column->codes;
    for (size_t row = 0; row < target.rows; row++) {
        codes[row] = codes[row] == (int32_t)from ? (int32_t)to : codes[row];
    }
    rows_of[to] += rows_of[from];
    rows_of[from] = 0;
    const ev_field *field = &target.column->field;
    return !warns || ev_warn(warnings, error, "classes_merged", field->name,
                             "spellings of one value, such as \"%s\" and \"%s\", count as one "
                             "class; to keep them apart, upload with types=%s:category",
                             field->levels[to], field->levels[from], field->name);
}

/* The commoner spelling names the class. */
static bool merge_spellings(ev_target_text target, size_t *rows_of, json_t *warnings,
                            ev_error *error) {
    const ev_field *field = &target.column->field;
    if (target.as_written || field->level_count > 2 * (size_t)EV_MAX_CLASSES) {
        return true;
    }
    double values[2 * EV_MAX_CLASSES];
    bool ok = true;
    size_t merged = 0;
    for (size_t b = 0; ok && b < field->level_count; b++) {
        values[b] = target.numbers ? number_in(field->levels[b]) : NAN;
        for (size_t a = 0; ok && a < b; a++) {
            if (rows_of[a] > 0 && rows_of[b] > 0 &&
                (same_number(values[a], values[b]) ||
                 same_boolean(field->levels[a], field->levels[b]))) {
                size_t kept = rows_of[b] > rows_of[a] ? b : a;
                ok = recode(target, rows_of, a + b - kept, kept, merged++ == 0, warnings, error);
            }
        }
    }
    return ok;
}

static bool warn_of_classes(ev_target_text target, const level *levels, size_t count,
                            const size_t *rows_of, json_t *warnings, ev_error *error) {
    const char *name = target.column->field.name;
    size_t rare = 0;
    const level *example = NULL;
    for (size_t i = count; i-- > 0;) {
        if (rows_of[levels[i].code] <= RARE_ROWS) {
            rare++;
            example = &levels[i];
        }
    }
    return (!example ||
            ev_warn(warnings, error, "rare_classes", name,
                    "%zu of the %zu classes, such as \"%s\", had only one or two rows, which is "
                    "too few to learn or to measure them well",
                    rare, count, example->text)) &&
           (!target.numbers || count <= MANY_NUMBERED_CLASSES ||
            ev_warn(warnings, error, "numbers_as_classes", name,
                    "each of the %zu different numbers in \"%s\" is a class of its own; to predict "
                    "an amount, set task to \"regression\"",
                    count, name));
}

bool ev_classes_find(ev_target_text target, ev_signature *signature, json_t *warnings,
                     ev_error *error) {
    const ev_field *field = &target.column->field;
    size_t *rows_of = EV_NEW(size_t, field->level_count, error);
    size_t kept = 0;
    for (size_t row = 0; rows_of && row < target.rows; row++) {
        if (!target.dropped[row]) {
            rows_of[target.column->codes[row]]++;
            kept++;
        }
    }
    size_t count = 0;
    level *levels = rows_of && merge_spellings(target, rows_of, warnings, error)
                        ? sorted_levels(field, rows_of, &count, error)
                        : NULL;
    bool ok = levels && check_classes(target, levels, count, kept, error) &&
              warn_of_classes(target, levels, count, rows_of, warnings, error) &&
              copy_classes(levels, count, signature, error);
    free(levels);
    free(rows_of);
    return ok;
}

void ev_classes_free(ev_signature *signature) {
    for (size_t i = 0; i < signature->class_count; i++) {
        free(signature->classes[i]);
    }
    free((void *)signature->classes);
    signature->classes = NULL;
    signature->class_count = 0;
}

int32_t ev_class_index(const ev_signature *signature, const char *label) {
    for (size_t i = 0; i < signature->class_count; i++) {
        if (strcmp(signature->classes[i], label) == 0) {
            return (int32_t)i;
        }
    }
    double value = number_in(label);
    for (size_t i = 0; i < signature->class_count; i++) {
        if ((!isnan(value) && same_number(number_in(signature->classes[i]), value)) ||
            same_boolean(label, signature->classes[i])) {
            return (int32_t)i;
        }
    }
    return EV_UNKNOWN_LABEL;
}

bool ev_class_named(const ev_signature *signature, const char *label, const char *field,
                    size_t *index, ev_error *error) {
    int32_t found = ev_class_index(signature, label);
    if (found < 0) {
        (void)EV_FAIL_FIELD(error, field, "%s names \"%s\", which is not one of the classes", field,
                            label);
        ev_hint_names(error, label, (const char *const *)signature->classes,
                      signature->class_count);
        return false;
    }
    *index = (size_t)found;
    return true;
}
