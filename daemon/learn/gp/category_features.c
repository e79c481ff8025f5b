/* The features of a category column: a 0 or 1 for each common level, whether it is missing, and
 * lookup tables that give each level's pull towards a class or a target, so that one leaf can speak
 * for a column with many levels. */
#include "learn/gp/column_features.h"

#include <stdlib.h>

enum { MOST_INDICATORS = 64, MOST_ENTRIES = 256, FEWEST_ROWS = 3 };

/* For one column: its lookups, and the classes that share them. */
enum { MOST_LOOKUPS = 64, MOST_CLASSES = 8 };

typedef struct level_effects {
    bool informative; /* false when the levels differ no more than by chance, as for an id */
    double mean;
    /* A level's figure is pulled towards the mean as if by this many ordinary rows: fewer where the
     * levels explain much of the variance. */
    double prior_rows;
} level_effects;

typedef struct tally {
    int32_t key; /* a level or a class */
    double rows;
    double sum; /* of the answer less its mean */
    double score;
} tally;

static int by_key(const void *left, const void *right) {
    return ((const tally *)left)->key - ((const tally *)right)->key;
}

static int by_falling_score(const void *left, const void *right) {
    double a = ((const tally *)left)->score;
    double b = ((const tally *)right)->score;
    return a == b ? by_key(left, right) : (a < b) - (a > b);
}

static tally *commonest_first(const int32_t *keys, size_t rows, size_t key_count, ev_error *error) {
    tally *tallies = EV_NEW(tally, key_count, error);
    if (!tallies) {
        return NULL;
    }
    for (size_t key = 0; key < key_count; key++) {
        tallies[key].key = (int32_t)key;
    }
    for (size_t row = 0; row < rows; row++) {
        if (keys[row] >= 0 && (size_t)keys[row] < key_count) {
            tallies[keys[row]].score++;
        }
    }
    qsort(tallies, key_count, sizeof *tallies, by_falling_score);
    return tallies;
}

static double answer(const ev_examples *examples, size_t row, int32_t label, double factor) {
    return examples->labels ? examples->labels[row] == label : examples->targets[row] * factor;
}

static double target_factor(const ev_examples *examples) {
    double largest = 0;
    for (size_t row = 0; examples->targets && row < examples->inputs->rows; row++) {
        largest = fmax(largest, fabs(examples->targets[row]));
    }
    return ev_taming_factor(largest);
}

/* Scores each level by its squared distance from the mean in standard errors. */
static level_effects score_levels(ev_column_source source, int32_t label, tally *levels,
                                  size_t count) {
    const ev_examples *examples = source.examples;
    const int32_t *codes = examples->inputs->columns[source.column].codes;
    size_t rows = examples->inputs->rows;
    double factor = target_factor(examples);
    double mean = 0;
    for (size_t row = 0; row < rows; row++) {
        mean += answer(examples, row, label, factor) / (double)rows;
    }
    double variance = 0;
    for (size_t row = 0; row < rows; row++) {
        double gap = answer(examples, row, label, factor) - mean;
        variance += gap * gap / (double)rows;
        if (codes[row] >= 0 && (size_t)codes[row] < count) {
            levels[codes[row]].rows++;
            levels[codes[row]].sum += gap;
        }
    }
    double total = 0;
    double freedom = 0;
    double scored_rows = 0;
    for (size_t level = 0; level < count; level++) {
        tally *item = &levels[level];
        item->key = (int32_t)level;
        if (item->rows >= FEWEST_ROWS && variance > 0 && isfinite(variance)) {
            item->score = item->sum / variance * item->sum / item->rows;
            total += item->score;
            freedom++;
            scored_rows += item->rows;
        }
    }
    if (!(total > freedom + 4 * sqrt(2 * freedom))) {
        return (level_effects){0};
    }
    double unexplained_odds = (scored_rows - total) / (total - freedom);
    return (level_effects){true, mean, fmax(1, fmin(10, unexplained_odds))};
}

static double log_odds(double share) {
    return log(share / (1 - share));
}

static bool add_lookup(ev_column_source source, tally *levels, size_t count, level_effects effects,
                       ev_buffer *list, ev_error *error) {
    qsort(levels, count, sizeof *levels, by_key);
    ev_lookup_entry entries[MOST_ENTRIES];
    for (size_t i = 0; i < count; i++) {
        double pull = levels[i].sum / (levels[i].rows + effects.prior_rows);
        double value =
            source.examples->labels ? log_odds(effects.mean + pull) - log_odds(effects.mean) : pull;
        entries[i] = (ev_lookup_entry){levels[i].key, ev_round_digits(value, 2)};
    }
    ev_feature feature = {0};
    ev_formula_push_lookup(&feature.formula, source.column, entries, count);
    return ev_feature_add(feature, (ev_formula_inputs){source.examples->inputs, NULL}, list, error);
}

/* The levels that stand out for one class, or for the target: the clearest `length` of them in one
 * lookup, the next in another, and so on up to `most_levels`. */
static bool add_class_lookups(ev_column_source source, int32_t label, size_t length,
                              size_t most_levels, ev_buffer *list, ev_error *error) {
    size_t level_count = source.signature->inputs[source.column].level_count;
    tally *levels = EV_NEW(tally, level_count, error);
    if (!levels) {
        return false;
    }
    level_effects effects = score_levels(source, label, levels, level_count);
    qsort(levels, level_count, sizeof *levels, by_falling_score);
    /* Without an indicator, a level that is left out here cannot be learned at all. */
    double least_score = level_count > MOST_INDICATORS ? 0.25 : 4;
    size_t count = 0;
    while (effects.informative && count < ev_min_size(level_count, most_levels) &&
           levels[count].score > least_score) {
        count++;
    }
    bool ok = true;
    for (size_t first = 0; ok && first + 1 < count; first += length) {
        ok = add_lookup(source, levels + first, ev_min_size(length, count - first), effects, list,
                        error);
    }
    free(levels);
    return ok;
}

static bool add_lookups(ev_column_source source, size_t length, ev_buffer *list, ev_error *error) {
    size_t class_count = source.signature->class_count;
    length = length > 0 ? ev_min_size(length, MOST_ENTRIES) : MOST_ENTRIES;
    size_t most_levels = MOST_LOOKUPS * length;
    if (class_count <= 2) {
        return add_class_lookups(source, 1, length, most_levels, list, error);
    }
    tally *classes =
        commonest_first(source.examples->labels, source.examples->inputs->rows, class_count, error);
    bool ok = classes != NULL;
    size_t count = ev_min_size(class_count, MOST_CLASSES);
    for (size_t i = 0; ok && i < count; i++) {
        ok = add_class_lookups(source, classes[i].key, length, most_levels / count, list, error);
    }
    free(classes);
    return ok;
}

bool ev_category_features(ev_column_source source, size_t lookup_entries, ev_buffer *list,
                          ev_error *error) {
    const ev_table *table = source.examples->inputs;
    const ev_column *column = &table->columns[source.column];
    size_t level_count = source.signature->inputs[source.column].level_count;
    ev_formula_inputs inputs = {table, NULL};
    tally *levels = commonest_first(column->codes, table->rows, level_count, error);
    bool ok = levels != NULL;

    /* Of two levels with nothing missing, either says it all. */
    size_t wanted = level_count == 2 && column->missing == 0 ? 1 : MOST_INDICATORS;
    double fewest_rows = table->rows < 50 ? 1 : FEWEST_ROWS;
    for (size_t i = 0; ok && i < ev_min_size(level_count, wanted) && levels[i].score >= fewest_rows;
         i++) {
        ev_node leaf = {.op = EV_LEAF_LEVEL, .column = source.column, .level = levels[i].key};
        ok = ev_feature_add_leaf(leaf, inputs, list, error);
    }
    free(levels);
    if (ok && column->missing > 0) {
        ev_node leaf = {.op = EV_LEAF_MISSING, .column = source.column};
        ok = ev_feature_add_leaf(leaf, inputs, list, error);
    }
    return ok && (level_count < 3 || add_lookups(source, lookup_entries, list, error));
}
