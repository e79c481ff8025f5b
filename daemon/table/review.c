#include "review.h"

#include "doubts.h"
#include "evolvd/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

static bool add_to_last_warning(json_t *warnings, const char *key, size_t value, ev_error *error) {
    return ev_json_set(json_array_get(warnings, json_array_size(warnings) - 1), key,
                       json_integer((json_int_t)value), error);
}

static bool warn_of_unseen(const ev_builder *builder, size_t rows, json_t *warnings,
                           ev_error *error) {
    const ev_field *field = &builder->column->field;
    size_t count = 0;
    for (size_t row = 0; row < rows; row++) {
        count += builder->column->codes[row] >= (int32_t)builder->known_levels;
    }
    ev_cell first = ev_cell_of(field->levels[builder->known_levels]);
    return ev_warn(warnings, error, "unseen_categories", field->name,
                   "column \"%s\" has %zu cell%s with a category not seen in training, such as "
                   "\"%.*s\"",
                   field->name, count, count == 1 ? "" : "s", EV_EXCERPT(first)) &&
           add_to_last_warning(warnings, "count", count, error);
}

/* Measures and near misses, as in 3 kg, ~5 or 12:30. */
static bool resembles_number(const char *text) {
    const char *rest = text + strspn(text, "+-(~'$ \u00a0\u20ac\u00a3\u00a5\u2212");
    size_t figures = strspn(rest, "0123456789.,'_-/: \u00a0\u202f");
    size_t unit = strlen(rest + figures);
    bool spaced = figures > 0 && rest[figures - 1] == ' ';
    bool lettered = strpbrk(rest + figures, "abcdefghijklmnopqrstuvwxyz") != NULL;
    return strcspn(rest, "0123456789") < figures && unit <= 4 && (spaced || !lettered);
}

/* How much of a column of categories could have been numbers or dates. */
typedef struct census {
    size_t present, numeric;       /* cells */
    size_t values, words;          /* levels */
    size_t first_word, first_code; /* rows from 1, or 0 */
} census;

typedef struct level_reading {
    ev_cell_kind kind;
    bool numeric;
} level_reading;

static bool take_census(const ev_builder *builder, size_t rows, census *found, ev_error *error) {
    const ev_column *column = builder->column;
    level_reading *readings = EV_NEW(level_reading, column->field.level_count, error);
    if (!readings) {
        return false;
    }
    for (size_t i = 0; i < column->field.level_count; i++) {
        ev_cell level = ev_cell_of(column->field.levels[i]);
        double value = 0;
        ev_cell_kind kind = ev_cell_number(level, builder->notation, &value);
        kind = kind == EV_CELL_TEXT && ev_cell_is_value(level) ? EV_CELL_NUMBER : kind;
        readings[i] = (level_reading){kind, kind != EV_CELL_TEXT || resembles_number(level.text)};
        found->values += kind == EV_CELL_NUMBER;
        found->words += kind == EV_CELL_TEXT;
    }
    for (size_t row = rows; row > 0; row--) {
        int32_t code = column->codes[row - 1];
        if (code != EV_MISSING_CODE && readings[code].kind != EV_CELL_MISSING) {
            found->present++;
            found->numeric += readings[code].numeric;
            found->first_word = readings[code].kind == EV_CELL_TEXT ? row : found->first_word;
            found->first_code = readings[code].kind == EV_CELL_CODE ? row : found->first_code;
        }
    }
    free(readings);
    return true;
}

static ev_cell cell_in(const ev_column *column, size_t row) {
    int32_t code = column->codes[row - 1];
    return ev_cell_of(code == EV_MISSING_CODE ? "" : column->field.levels[code]);
}

/* A scale such as 1, 2, 3, 4, "more" may well be meant as categories. Many numbers with a few words
 * among them are not. */
static bool review_guess(const ev_builder *builder, size_t rows, json_t *warnings,
                         ev_error *error) {
    enum { LONGEST_SCALE = 12, VALUES_PER_WORD = 5 };
    const ev_column *column = builder->column;
    const char *name = column->field.name;
    ev_error doubt;
    census found = {0};
    if (builder->undecided) {
        ev_describe_undecided(&builder->numerals, name, &doubt);
        return ev_warn_of(warnings, "date_order_unknown", &doubt, true, error);
    }
    if (!take_census(builder, rows, &found, error)) {
        return false;
    }
    bool spoiled = !found.first_code && found.values > LONGEST_SCALE &&
                   found.values >= VALUES_PER_WORD * found.words;
    if (!spoiled && 2 * found.numeric < found.present) {
        return true;
    }
    if (found.first_code && !found.first_word) {
        ev_error_set(&doubt, EV_ERR_BAD_TABLE,
                     "column \"%s\" was read as categories, because \"%.*s\" in row %zu has a "
                     "leading zero",
                     name, EV_EXCERPT(cell_in(column, found.first_code)), found.first_code);
        ev_error_hint(&doubt, "if it holds amounts, set types=%s:number", name);
        ev_error_place(&doubt, name, found.first_code);
        return ev_warn_of(warnings, "codes_as_categories", &doubt, false, error);
    }
    /* With no word in it, the column's cells are in notations that do not agree. */
    size_t row = found.first_word ? found.first_word : builder->spoiled_row;
    if (found.present == 0 || row == 0) {
        return true;
    }
    ev_describe_stray(&builder->numerals, name, row, cell_in(column, row), &doubt);
    return ev_warn_of(warnings, "numbers_as_categories", &doubt, spoiled, error);
}

/* Adds the level without its case, Unicode form, outer spaces and full stop. `*twin` is an earlier
 * level that came to the same, or EV_NO_NAME. */
static bool add_folded(ev_names *folded, const char *level, int32_t *twin, ev_error *error) {
    char *text = (char *)utf8proc_NFKC_Casefold((const utf8proc_uint8_t *)level);
    if (!text) {
        return EV_OUT_OF_MEMORY(error);
    }
    ev_cell key = ev_cell_trimmed(ev_cell_of(text));
    key.size -= key.size > 0 && key.text[key.size - 1] == '.';
    *twin = ev_names_find(folded, key);
    bool ok = ev_names_add(folded, key, error);
    free(text);
    return ok;
}

/* The first two texts that fold alike, or two cells with no text. */
static bool find_twins(char *const *texts, size_t count, ev_cell twins[2], ev_error *error) {
    enum { MOST_COMPARED = 1000 }; /* more levels than this are names or free text */
    ev_names folded = {0};
    int32_t twin = EV_NO_NAME;
    bool ok = true;
    twins[0] = twins[1] = (ev_cell){0};
    for (size_t i = 0; ok && twin == EV_NO_NAME && count <= MOST_COMPARED && i < count; i++) {
        ok = add_folded(&folded, texts[i], &twin, error);
        if (ok && twin != EV_NO_NAME) {
            twins[0] = ev_cell_of(texts[twin]);
            twins[1] = ev_cell_of(texts[i]);
        }
    }
    ev_names_free(&folded);
    return ok;
}

static bool warn_of_twins(const ev_field *field, json_t *warnings, ev_error *error) {
    ev_cell twins[2];
    return find_twins(field->levels, field->level_count, twins, error) &&
           (!twins[0].text ||
            ev_warn(warnings, error, "similar_categories", field->name,
                    "column \"%s\" has both \"%.*s\" and \"%.*s\", which count as different "
                    "categories",
                    field->name, EV_EXCERPT(twins[0]), EV_EXCERPT(twins[1])));
}

bool ev_review_keys(const ev_names *keys, const ev_table *table, json_t *warnings,
                    ev_error *error) {
    bool gaps = false;
    for (size_t i = 0; i < table->column_count; i++) {
        size_t missing = table->columns[i].missing;
        gaps = gaps || (missing > 0 && missing < table->rows);
    }
    ev_cell twins[2];
    return !warnings || !gaps ||
           (find_twins(keys->items, keys->count, twins, error) &&
            (!twins[0].text ||
             ev_warn(warnings, error, "similar_keys", NULL,
                     "the rows have both \"%.*s\" and \"%.*s\", which count as different columns",
                     EV_EXCERPT(twins[0]), EV_EXCERPT(twins[1]))));
}

static bool warn_of_infinities(const ev_builder *builder, json_t *warnings, ev_error *error) {
    const char *name = builder->column->field.name;
    size_t count = builder->infinities;
    return ev_warn(warnings, error, "infinite_values", name,
                   "column \"%s\" has %zu infinite value%s, starting in row %zu; they count as "
                   "missing cells",
                   name, count, count == 1 ? "" : "s", builder->first_infinity + 1) &&
           add_to_last_warning(warnings, "count", count, error) &&
           add_to_last_warning(warnings, "row", builder->first_infinity + 1, error);
}

bool ev_review_column(const ev_builder *builder, size_t rows, json_t *warnings, ev_error *error) {
    const ev_field *field = &builder->column->field;
    if (warnings && builder->infinities > 0 && !warn_of_infinities(builder, warnings, error)) {
        return false;
    }
    if (!warnings || builder->verbatim) {
        return true;
    }
    if (field->type == EV_NUMBER) {
        return ev_warn_of_numerals(&builder->numerals, builder->notation, field->name, warnings,
                                   error);
    }
    if (builder->guessed) {
        return review_guess(builder, rows, warnings, error) &&
               warn_of_twins(field, warnings, error);
    }
    return builder->known_levels == 0 || builder->known_levels == field->level_count ||
           warn_of_unseen(builder, rows, warnings, error);
}

static bool is_empty_row(const ev_table *table, size_t row) {
    for (const ev_column *at = table->columns; at < table->columns + table->column_count; at++) {
        if (at->numbers ? !isnan(at->numbers[row]) : at->codes[row] != EV_MISSING_CODE) {
            return false;
        }
    }
    return true;
}

/* Such rows are kept, so that predictions stay in step with the table. */
bool ev_review_rows(const ev_table *table, json_t *warnings, ev_error *error) {
    size_t count = 0;
    size_t first = 0;
    for (size_t row = table->rows; warnings && row > 0; row--) {
        if (is_empty_row(table, row - 1)) {
            count++;
            first = row;
        }
    }
    return count == 0 ||
           (ev_warn(warnings, error, "empty_rows", NULL,
                    "every cell that was read is missing in %zu row%s, starting with row %zu",
                    count, count == 1 ? "" : "s", first) &&
            add_to_last_warning(warnings, "row", first, error));
}
