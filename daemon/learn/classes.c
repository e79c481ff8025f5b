#include "learn/classes.h"

#include "evolvd/json.h"
#include "evolvd/model.h"
#include "evolvd/suggest.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Up to this many distinct numbers pass for classes whatever they are, as half-star ratings do. */
enum { FEW_VALUES = 20 };

typedef struct level {
    const char *text;
    double value; /* NaN unless the text is a number */
    size_t code;
} level;

static double number_in(const char *text) {
    char *end = NULL;
    double value = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(value) ? value : NAN;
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

/* The levels that `used` marks, or all of them if it is NULL, in natural order. */
static level *sorted_levels(const ev_field *field, const bool *used, size_t *count,
                            ev_error *error) {
    level *levels = EV_NEW(level, field->level_count, error);
    *count = 0;
    for (size_t code = 0; levels && code < field->level_count; code++) {
        if (!used || used[code]) {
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

static bool looks_continuous(const level *levels, size_t count, size_t rows) {
    bool fractions = false;
    for (size_t i = 0; i < count; i++) {
        fractions = fractions || levels[i].value != floor(levels[i].value);
    }
    bool many = count > FEW_VALUES;
    bool rarely_repeated = count > 2 && 2 * count > rows;
    return all_numbers(levels, count) &&
           (count > EV_MAX_CLASSES ||
            (fractions ? many || rarely_repeated : many && rarely_repeated));
}

static bool check_classes(const char *target, const level *levels, size_t count, size_t rows,
                          ev_error *error) {
    if (count < 2) {
        ev_error_set(
            error, EV_ERR_BAD_TARGET,
            "the target \"%s\" has a single class, \"%s\"; at least two classes are needed", target,
            count ? levels[0].text : "");
    } else if (looks_continuous(levels, count, rows)) {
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

bool ev_classes_find(const ev_column *target, const uint8_t *dropped, size_t rows,
                     ev_signature *signature, ev_error *error) {
    bool *used = EV_NEW(bool, target->field.level_count, error);
    size_t kept = 0;
    for (size_t row = 0; used && row < rows; row++) {
        if (!dropped[row]) {
            used[target->codes[row]] = true;
            kept++;
        }
    }
    size_t count = 0;
    level *levels = used ? sorted_levels(&target->field, used, &count, error) : NULL;
    bool ok = levels && check_classes(target->field.name, levels, count, kept, error) &&
              copy_classes(levels, count, signature, error);
    free(levels);
    free(used);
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
    for (size_t i = 0; !isnan(value) && i < signature->class_count; i++) {
        if (number_in(signature->classes[i]) == value) {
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
