/* A column is suspect if a short rule over it alone is nearly perfect on a sample of the rows. The
 * rule must be short, because any column with a value for each row can list the answers. */
#include "learn/leaks.h"

#include "evolvd/suspects.h"
#include "learn/classes.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_ROWS = 8192,
    FEWEST_ROWS = 512,
    MOST_CELLS = 2 << 20, /* a wide table is judged on fewer rows */
    LEAST_EVIDENCE = 15,  /* rows on which knowing nothing would be wrong */
    EVIDENCE_PER_RULE = 5,
    ROWS_PER_MEAN = 10,
    FEW_TARGETS = 20, /* a regression with no more values than this is also judged as classes */
    EDGE_ROWS = 10,
};

/* Of the mistakes of always naming the commonest class, the share that a leak may leave. */
static const double most_mistakes = 0.02;
/* The same for the variance of a numeric target's ranks. */
static const double most_unexplained = 5e-4;

/* What a rule is given for one row, and the class that it should name. */
typedef struct pair {
    double given;
    int32_t answer;
} pair;

typedef struct sample {
    size_t *rows; /* for a regression, by rising target */
    size_t count;
    int32_t *classes; /* for each of the rows; NULL for a target with many values */
    double *targets;  /* regression only, like the next */
    double *ranks;
} sample;

static int by_given(const void *left, const void *right) {
    const pair *a = left;
    const pair *b = right;
    if (a->given != b->given) {
        return a->given < b->given ? -1 : 1;
    }
    return (a->answer > b->answer) - (a->answer < b->answer);
}

static size_t end_of_value(const pair *pairs, size_t first, size_t count) {
    size_t end = first;
    while (end < count && pairs[end].given == pairs[first].given) {
        end++;
    }
    return end;
}

/* How well the commonest class of each value does. */
typedef struct tally {
    size_t classes;
    size_t evidence; /* rows outside the commonest class */
    size_t mistakes;
    size_t values;
    size_t value_evidence; /* values outside the class that has the most of them */
    size_t runs;           /* of neighbouring values with one class */
} tally;

/* Sorts the pairs. */
static tally count_rules(pair *pairs, size_t count) {
    qsort(pairs, count, sizeof *pairs, by_given);
    size_t rows_of[EV_MAX_CLASSES] = {0};
    size_t values_of[EV_MAX_CLASSES] = {0};
    tally out = {0};
    int32_t previous = -1;
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = end_of_value(pairs, first, count);
        int32_t best = 0;
        size_t most = 0;
        for (size_t i = first, streak = 0; i < end; i++) {
            streak = i > first && pairs[i].answer == pairs[i - 1].answer ? streak + 1 : 1;
            best = streak > most ? pairs[i].answer : best;
            most = ev_max_size(most, streak);
            rows_of[pairs[i].answer]++;
        }
        out.mistakes += end - first - most;
        out.values++;
        values_of[best]++;
        out.runs += best != previous;
        previous = best;
    }
    out.evidence = count;
    out.value_evidence = out.values;
    for (size_t i = 0; i < EV_MAX_CLASSES; i++) {
        out.classes += rows_of[i] > 0;
        out.evidence = ev_min_size(out.evidence, count - rows_of[i]);
        out.value_evidence = ev_min_size(out.value_evidence, out.values - values_of[i]);
    }
    return out;
}

static bool has_evidence(tally counted, size_t rules) {
    return counted.evidence >= ev_max_size(LEAST_EVIDENCE, EVIDENCE_PER_RULE * rules);
}

static bool values_decide(tally counted) {
    return has_evidence(counted, counted.values) &&
           (double)counted.mistakes <= most_mistakes * (double)counted.evidence;
}

/* One stray value adds two runs. They count by value, so that repeating rows proves nothing. */
static bool thresholds_decide(tally counted) {
    double strays = fmax(0, (double)counted.runs - (double)counted.classes) / 2;
    return has_evidence(counted, counted.classes) && counted.value_evidence > 0 &&
           (double)counted.mistakes / (double)counted.evidence +
                   strays / (double)counted.value_evidence <=
               most_mistakes;
}

/* Missing cells are one more value, above the others. */
static double value_at(const ev_column *column, size_t row) {
    if (column->codes) {
        return column->codes[row] < 0 ? INFINITY : (double)column->codes[row];
    }
    return isnan(column->numbers[row]) ? INFINITY : column->numbers[row];
}

static bool gives_class(const sample *drawn, const ev_column *column, pair *pairs) {
    for (size_t i = 0; i < drawn->count; i++) {
        pairs[i] = (pair){value_at(column, drawn->rows[i]), drawn->classes[i]};
    }
    tally counted = count_rules(pairs, drawn->count);
    return values_decide(counted) || (column->numbers && thresholds_decide(counted));
}

/* Turned round, the target decides whether the cell is missing. That also finds a column that gives
 * away only one class of many. */
static bool absence_tells(const sample *drawn, const ev_column *column, pair *pairs) {
    for (size_t i = 0; i < drawn->count; i++) {
        pairs[i] = (pair){drawn->targets ? drawn->targets[i] : drawn->classes[i],
                          isinf(value_at(column, drawn->rows[i])) != 0};
    }
    tally counted = count_rules(pairs, drawn->count);
    bool exact = counted.evidence >= LEAST_EVIDENCE &&
                 (double)counted.mistakes <= most_mistakes * (double)counted.evidence;
    return exact && (!drawn->targets || counted.runs == 2 || thresholds_decide(counted));
}

/* The shares of the variance of the target's ranks that are left ... */
typedef struct unexplained {
    double by_order; /* ... by a line through the column's ranks */
    double by_means; /* ... by the mean for each of its values */
    size_t values;
    size_t evidence; /* rows outside its commonest value */
} unexplained;

/* The pairs are sorted, and their answers are places in the sample. */
static unexplained explain_ranks(const sample *drawn, const pair *pairs, size_t count) {
    double mean = 0;
    for (size_t i = 0; i < count; i++) {
        mean += drawn->ranks[pairs[i].answer] / (double)count;
    }
    unexplained out = {.evidence = count};
    double total = 0;
    double between = 0;
    double own = 0;
    double shared = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = end_of_value(pairs, first, count);
        double sum = 0;
        for (size_t i = first; i < end; i++) {
            double gap = drawn->ranks[pairs[i].answer] - mean;
            sum += gap;
            total += gap * gap;
        }
        double rank = ((double)(first + end) - (double)count) / 2;
        between += sum * sum / (double)(end - first);
        own += rank * rank * (double)(end - first);
        shared += rank * sum;
        out.values++;
        out.evidence = ev_min_size(out.evidence, count - (end - first));
    }
    /* Ranks that differ at all differ by 1, so less is rounding. */
    bool varies = total > 0.25 && own > 0;
    out.by_order = varies ? 1 - shared * shared / (own * total) : 1;
    out.by_means = varies ? 1 - between / total : 1;
    return out;
}

/* Whether the column's values are bands cut from the target. A category with a strong effect also
 * has a range of targets to itself, but they thin out towards its edges. */
static bool is_band(const sample *drawn, const ev_column *column, size_t values) {
    const size_t far = (size_t)4 * EDGE_ROWS;
    size_t edges = 0;
    size_t measured = 0;
    double narrowing = 0; /* a quarter for each edge where the targets are even */
    for (size_t i = 1; i < drawn->count; i++) {
        if (value_at(column, drawn->rows[i]) == value_at(column, drawn->rows[i - 1])) {
            continue;
        }
        edges++;
        const double *at = drawn->targets + i;
        if (i > far && i + far < drawn->count && at[-1] < at[0]) {
            narrowing += (at[EDGE_ROWS] - at[-EDGE_ROWS]) / (at[far] - *(at - far));
            measured++;
        }
    }
    return edges + 1 == values && measured > 0 && narrowing < 0.4 * (double)measured;
}

static bool gives_amount(const sample *drawn, const ev_column *column, pair *pairs) {
    size_t present = drawn->count;
    for (size_t i = 0; i < drawn->count; i++) {
        pairs[i] = (pair){value_at(column, drawn->rows[i]), (int32_t)i};
        present -= column->numbers && isinf(pairs[i].given);
    }
    if (2 * present < drawn->count) {
        return false;
    }
    qsort(pairs, drawn->count, sizeof *pairs, by_given);
    unexplained left = explain_ranks(drawn, pairs, present);
    bool few_values = left.values * ROWS_PER_MEAN <= present;
    return left.evidence >= LEAST_EVIDENCE &&
           ((column->numbers && left.by_order <= most_unexplained) ||
            (few_values &&
             (left.by_means <= most_unexplained || is_band(drawn, column, left.values))));
}

static bool judge_leak(const void *context, const ev_column *column, size_t rows,
                       const char **reason, ev_error *error) {
    (void)rows;
    const sample *drawn = context;
    pair *pairs = EV_NEW(pair, drawn->count, error);
    if (!pairs) {
        return false;
    }
    if (column->missing > 0 && absence_tells(drawn, column, pairs)) {
        *reason = "may give the target away: whether it is missing follows the target almost "
                  "exactly, as if it were filled in once the answer is known";
    } else if ((drawn->classes && gives_class(drawn, column, pairs)) ||
               (drawn->targets && gives_amount(drawn, column, pairs))) {
        *reason = "may give the target away: by itself it matches the target almost exactly, so "
                  "check that it is known before the answer is";
    }
    free(pairs);
    return true;
}

/* Evenly spaced rows of each class, and equally many, so that a rare class counts. */
static bool draw_classes(const ev_examples *examples, size_t class_count, size_t room,
                         sample *drawn, ev_error *error) {
    size_t totals[EV_MAX_CLASSES] = {0};
    size_t owed[EV_MAX_CLASSES] = {0};
    for (size_t row = 0; row < examples->inputs->rows; row++) {
        totals[examples->labels[row]]++;
    }
    size_t quota = room / class_count;
    drawn->classes = EV_NEW(int32_t, room, error);
    for (size_t row = 0; drawn->classes && row < examples->inputs->rows; row++) {
        int32_t label = examples->labels[row];
        owed[label] += ev_min_size(quota, totals[label]);
        if (owed[label] >= totals[label]) {
            owed[label] -= totals[label];
            drawn->classes[drawn->count] = label;
            drawn->rows[drawn->count++] = row;
        }
    }
    return drawn->classes != NULL;
}

static bool draw_amounts(const ev_examples *examples, size_t room, sample *drawn, ev_error *error) {
    size_t rows = examples->inputs->rows;
    size_t count = drawn->count = ev_min_size(room, rows);
    pair *pairs = EV_NEW(pair, count, error);
    drawn->classes = EV_NEW(int32_t, count, error);
    drawn->targets = EV_NEW(double, count, error);
    drawn->ranks = EV_NEW(double, count, error);
    if (!pairs || !drawn->classes || !drawn->targets || !drawn->ranks) {
        free(pairs);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        pairs[i] = (pair){examples->targets[i * rows / count], (int32_t)i};
    }
    qsort(pairs, count, sizeof *pairs, by_given);
    int32_t values = 0;
    for (size_t first = 0, end = 0; first < count; first = end, values++) {
        end = end_of_value(pairs, first, count);
        for (size_t i = first; i < end; i++) {
            drawn->rows[i] = (size_t)pairs[i].answer * rows / count;
            drawn->classes[i] = values;
            drawn->targets[i] = pairs[i].given;
            drawn->ranks[i] = (double)(first + end) / 2;
        }
    }
    free(pairs);
    if (values > FEW_TARGETS) {
        free(drawn->classes);
        drawn->classes = NULL;
    }
    return true;
}

bool ev_warn_of_leaks(const ev_examples *examples, size_t class_count, const json_t *ignored,
                      json_t *warnings, ev_error *error) {
    if (!examples->labels && !examples->targets) {
        return true;
    }
    size_t room = MOST_CELLS / examples->inputs->column_count;
    room = ev_min_size(ev_max_size(room, FEWEST_ROWS), MOST_ROWS);
    sample drawn = {.rows = EV_NEW(size_t, room, error)};
    ev_suspicion suspicion = {"target_leak", judge_leak, &drawn};
    bool ok = drawn.rows &&
              (examples->labels ? draw_classes(examples, class_count, room, &drawn, error)
                                : draw_amounts(examples, room, &drawn, error)) &&
              ev_warn_of_suspects(examples->inputs, suspicion, ignored, warnings, error);
    free(drawn.rows);
    free(drawn.classes);
    free(drawn.targets);
    free(drawn.ranks);
    return ok;
}
