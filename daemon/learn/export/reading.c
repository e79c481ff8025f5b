#include "learn/export/reading.h"

#include "evolvd/json.h"
#include "table/parse_double.h"
#include "table/respelled.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool add_once(ev_names *set, const char *text, ev_error *error) {
    ev_cell cell = ev_cell_of(text);
    return ev_names_find(set, cell) != EV_NO_NAME || ev_names_add(set, cell, error);
}

static bool add_words(ev_names *set, ev_words words, ev_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < words.count; i++) {
        ok = add_once(set, words.items[i], error);
    }
    return ok;
}

/* The empty cell, the usual words and the user's own. */
static bool add_missing_words(ev_names *set, const json_t *own, ev_error *error) {
    bool ok = add_once(set, "", error) && add_words(set, ev_missing_anywhere, error);
    for (size_t i = 0; ok && i < json_array_size(own); i++) {
        ok = add_once(set, json_string_value(json_array_get(own, i)), error);
    }
    return ok;
}

static bool is_number(const char *text, char decimal, double *value) {
    return ev_parse_double(text, strlen(text), decimal, value) && isfinite(*value);
}

static bool list_missing(const json_t *own, ev_reading *reading, ev_error *error) {
    static const char *const not_finite[] = {"nan",  "+nan",     "-nan",      "inf",      "+inf",
                                             "-inf", "infinity", "+infinity", "-infinity"};
    reading->missing_numbers = EV_NEW(double, json_array_size(own), error);
    for (size_t i = 0; reading->missing_numbers && i < json_array_size(own); i++) {
        const char *text = json_string_value(json_array_get(own, i));
        double *value = &reading->missing_numbers[reading->missing_number_count];
        reading->missing_number_count += is_number(text, '.', value) || is_number(text, ',', value);
    }
    return reading->missing_numbers && add_missing_words(&reading->missing_words, own, error) &&
           add_words(&reading->missing_words, ev_failed_formulas, error) &&
           add_words(&reading->missing_in_any_case, ev_missing_numbers_in_any_case, error) &&
           add_words(&reading->missing_in_any_case, (ev_words){not_finite, EV_COUNT_OF(not_finite)},
                     error);
}

static void plan_number(ev_input *input) {
    static const ev_edit signs[] = {{"\u2212", "-"}, {"(", "-"}, {")", ""}};
    static const char *const spacers[] = {" ", "\u00a0", "\u202f", "\u2009", "'", "\u2019"};
    _Static_assert(1 + EV_COUNT_OF(signs) + EV_COUNT_OF(spacers) <= EV_MOST_EDITS, "they fit");
    const ev_style *style = &input->field->style;
    if (style->unit[0]) {
        input->edits[input->edit_count++] =
            (ev_edit){style->unit, style->unit[0] == '%' ? "e-2" : ""};
    }
    for (size_t i = 0; i < EV_COUNT_OF(signs); i++) {
        input->edits[input->edit_count++] = signs[i];
    }
    for (size_t i = 0; (style->unit[0] || style->grouped) && i < EV_COUNT_OF(spacers); i++) {
        input->edits[input->edit_count++] = (ev_edit){spacers[i], ""};
    }
    bool comma = style->decimal == ',';
    input->decimal[0] = comma ? ',' : '.';
    input->thousands[0] = (char)(!comma ? ',' : style->grouped ? '.' : '\0');
}

bool ev_text_is_padded(const char *text) {
    return ev_cell_trimmed(ev_cell_of(text)).size != strlen(text);
}

typedef struct category {
    ev_input *input;
    ev_names levels;
    bool *used; /* by code */
    ev_notation notation;
} category;

/* In the order in which the daemon's reader tries. */
static int32_t code_of(const category *column, const char *text) {
    ev_cell cell = ev_cell_of(text);
    int32_t code = ev_names_find(&column->levels, cell);
    if (code == EV_NO_NAME) {
        code = ev_find_respelled(&column->levels, column->levels.count, cell);
    }
    if (code == EV_NO_NAME) {
        return ev_cell_is_missing_category(cell, &column->notation) ? EV_MISSING_CODE
                                                                    : EV_UNSEEN_CODE;
    }
    return column->used[code] ? code : EV_UNSEEN_CODE;
}

/* With and without ".0". Whether these stand for the level is for code_of to say. */
static bool add_respellings(ev_names *texts, const char *level, ev_error *error) {
    char other[64];
    size_t length = strlen(level);
    if (length + sizeof ".0" > sizeof other) {
        return true;
    }
    bool has_point = length > 2 && strcmp(level + length - 2, ".0") == 0;
    (void)snprintf(other, sizeof other, "%.*s%s", (int)(has_point ? length - 2 : length), level,
                   has_point ? "" : ".0");
    return add_once(texts, other, error);
}

static int by_text(const void *a, const void *b) {
    return strcmp(((const ev_spelled_code *)a)->text, ((const ev_spelled_code *)b)->text);
}

static bool list_spellings(const category *column, ev_error *error) {
    static const char *const booleans[] = {"true", "True", "TRUE", "false", "False", "FALSE"};
    ev_input *input = column->input;
    ev_names *texts = &input->texts;
    bool ok = add_missing_words(texts, column->notation.missing, error) &&
              add_words(texts, (ev_words){booleans, EV_COUNT_OF(booleans)}, error);
    for (size_t code = 0; ok && code < column->levels.count; code++) {
        const char *level = column->levels.items[code];
        if (column->used[code] || ev_text_is_padded(level)) {
            ok = add_once(texts, level, error) && add_respellings(texts, level, error);
        }
    }
    input->spellings = ok ? EV_NEW(ev_spelled_code, texts->count, error) : NULL;
    if (!input->spellings) {
        return false;
    }
    for (size_t i = 0; i < texts->count; i++) {
        ev_spelled_code spelled = {texts->items[i], code_of(column, texts->items[i])};
        /* A padded level that the model ignores must not be taken for its trimmed neighbour. */
        bool shields = ev_text_is_padded(spelled.text) &&
                       ev_names_find(&column->levels, ev_cell_of(spelled.text)) != EV_NO_NAME;
        if (spelled.code != EV_UNSEEN_CODE || shields) {
            input->spellings[input->spelling_count++] = spelled;
        }
    }
    qsort(input->spellings, input->spelling_count, sizeof *input->spellings, by_text);
    return true;
}

/* As for a number in JSON rows: the level that is spelt as it is, or else the first of its value.
 * Past 2^53, different whole numbers share a double. */
static bool add_value(const category *column, const char *text, int32_t code, ev_names *seen,
                      ev_error *error) {
    double value = 0;
    ev_spelling room;
    if (!is_number(text, '.', &value) || fabs(value) >= 0x1p53) {
        return true;
    }
    ev_cell plain = ev_cell_from_number(value + 0.0, &room);
    if (ev_names_find(seen, plain) != EV_NO_NAME) {
        return true;
    }
    int32_t exact = ev_names_find(&column->levels, plain);
    code = exact == EV_NO_NAME ? code : exact;
    if (code == EV_MISSING_CODE || column->used[code]) {
        column->input->values[column->input->value_count++] = (ev_lookup_entry){code, value};
    }
    return ev_names_add(seen, plain, error);
}

static bool list_values(const category *column, ev_error *error) {
    const json_t *own = column->notation.missing;
    ev_names seen = {0};
    column->input->values =
        EV_NEW(ev_lookup_entry, column->levels.count + json_array_size(own), error);
    bool ok = column->input->values != NULL;
    for (size_t code = 0; ok && code < column->levels.count; code++) {
        ok = add_value(column, column->levels.items[code], (int32_t)code, &seen, error);
    }
    for (size_t i = 0; ok && i < json_array_size(own); i++) {
        ok = add_value(column, json_string_value(json_array_get(own, i)), EV_MISSING_CODE, &seen,
                       error);
    }
    ev_names_free(&seen);
    return ok;
}

static bool plan_category(ev_input *input, const ev_level_use *uses, size_t use_count,
                          const json_t *own_missing, ev_error *error) {
    const ev_field *field = input->field;
    category column = {input, .used = EV_NEW(bool, field->level_count, error),
                       .notation = {.decimal = '.', .missing = own_missing}};
    bool ok = column.used != NULL;
    for (size_t i = 0; ok && i < use_count; i++) {
        if (uses[i].code >= 0) {
            column.used[uses[i].code] = true;
        }
    }
    for (size_t code = 0; ok && code < field->level_count; code++) {
        ok = ev_names_add(&column.levels, ev_cell_of(field->levels[code]), error);
    }
    ok = ok && list_spellings(&column, error) && list_values(&column, error);
    ev_names_free(&column.levels);
    free(column.used);
    return ok;
}

static int by_column(const void *a, const void *b) {
    size_t left = ((const ev_level_use *)a)->column;
    size_t right = ((const ev_level_use *)b)->column;
    return (left > right) - (left < right);
}

bool ev_reading_make(const ev_model *model, ev_level_use *uses, size_t use_count,
                     ev_reading *reading, ev_error *error) {
    /* Even a constant needs a column in ONNX, to learn how many rows there are. */
    ev_level_use first_column = {0, EV_MISSING_CODE};
    if (use_count == 0) {
        uses = &first_column;
        use_count = 1;
    }
    qsort(uses, use_count, sizeof *uses, by_column);
    const ev_signature *signature = &model->signature;
    const json_t *own_missing = ev_member(model->description, "missing");
    reading->inputs = EV_NEW(ev_input, signature->input_count, error);
    reading->places = EV_NEW(size_t, signature->input_count, error);
    bool ok = reading->inputs && reading->places && list_missing(own_missing, reading, error);
    for (size_t start = 0, end = 0; ok && start < use_count; start = end) {
        size_t column = uses[start].column;
        while (end < use_count && uses[end].column == column) {
            end++;
        }
        reading->places[column] = reading->count;
        ev_input *input = &reading->inputs[reading->count++];
        input->field = &signature->inputs[column];
        if (input->field->type == EV_CATEGORY) {
            ok = plan_category(input, uses + start, end - start, own_missing, error);
        } else {
            plan_number(input);
        }
    }
    return ok;
}

void ev_reading_free(ev_reading *reading) {
    for (size_t i = 0; i < reading->count; i++) {
        free(reading->inputs[i].spellings);
        free(reading->inputs[i].values);
        ev_names_free(&reading->inputs[i].texts);
    }
    free(reading->inputs);
    free(reading->places);
    ev_names_free(&reading->missing_words);
    ev_names_free(&reading->missing_in_any_case);
    free(reading->missing_numbers);
}
