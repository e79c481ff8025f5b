#include "evolvd/suspects.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_WARNINGS = 10,
    EXAMINED_ROWS = 1000, /* where the first cells are judged, for speed */
};

typedef struct inquiry {
    const ev_table *table;
    ev_suspicion suspicion;
    const char **reasons;
} inquiry;

static bool judge_column(void *context, size_t index, ev_error *error) {
    const inquiry *job = context;
    return job->suspicion.judge(job->suspicion.context, &job->table->columns[index],
                                job->table->rows, &job->reasons[index], error);
}

static bool warn_of_suspect(const inquiry *job, size_t index, json_t *ignore, json_t *warnings,
                            ev_error *error) {
    const char *name = job->table->columns[index].field.name;
    return ev_warn(warnings, error, job->suspicion.code, name,
                   "column \"%s\" %s; to train without it, add it to ignore, as in ignore=%s", name,
                   job->reasons[index], name) &&
           ev_json_set(json_array_get(warnings, json_array_size(warnings) - 1), "ignore",
                       json_incref(ignore), error);
}

bool ev_warn_of_suspects(const ev_table *table, ev_suspicion suspicion, const json_t *ignored,
                         json_t *warnings, ev_error *error) {
    if (!warnings || table->column_count < 2) {
        return true;
    }
    inquiry job = {table, suspicion, EV_NEW(const char *, table->column_count, error)};
    json_t *ignore = ev_json_checked(ignored ? json_deep_copy(ignored) : json_array(), error);
    bool ok =
        job.reasons && ignore && ev_parallel_for(table->column_count, judge_column, &job, error);
    for (size_t i = 0, found = 0; ok && i < table->column_count; i++) {
        ok = !job.reasons[i] ||
             (ev_json_push(ignore, json_string(table->columns[i].field.name), error) &&
              (found++ >= MOST_WARNINGS || warn_of_suspect(&job, i, ignore, warnings, error)));
    }
    json_decref(ignore);
    free((void *)job.reasons);
    return ok;
}

/* Far longer numbers are amounts with an exponent. */
static bool has_long_whole_numbers(const double *numbers, size_t rows) {
    bool found = false;
    for (size_t row = 0; row < ev_min_size(rows, EXAMINED_ROWS); row++) {
        double size = fabs(numbers[row]);
        if (size >= 1e21 || size > floor(size)) {
            return false;
        }
        found = found || size >= 0x1p53;
    }
    return found;
}

static bool warn_of_lost_digits(const ev_column *column, size_t rows, json_t *warnings,
                                ev_error *error) {
    const char *name = column->field.name;
    return !has_long_whole_numbers(column->numbers, rows) ||
           ev_warn(warnings, error, "digits_lost", name,
                   "column \"%s\" has whole numbers of 16 digits or more, and as an input it "
                   "keeps only about 16; if they are codes, set types=%s:category",
                   name, name);
}

/* A number such as -999 that comes more than once, far below all others; or 0. */
static double find_missing_code(const double *numbers, size_t rows) {
    static const double codes[] = {-99, -999, -9999, -99999, -999999, -99.9, -999.9, -9999.9};
    double least = INFINITY;
    double next = INFINITY;
    size_t count = 0;
    for (size_t row = 0; row < ev_min_size(rows, EXAMINED_ROWS); row++) {
        double value = numbers[row];
        if (value < least) {
            next = least;
            least = value;
            count = 0;
        }
        count += value == least;
        next = value > least && value < next ? value : next;
    }
    for (size_t i = 0; count > 1 && next > least / 2 && i < EV_COUNT_OF(codes); i++) {
        if (least == codes[i]) {
            return least;
        }
    }
    return 0;
}

static bool warn_of_missing_code(const ev_column *column, size_t rows, json_t *warnings,
                                 ev_error *error) {
    double code = find_missing_code(column->numbers, rows);
    return code == 0 ||
           ev_warn(warnings, error, "missing_code", column->field.name,
                   "column \"%s\" has %g far below its other numbers; if that stands for a missing "
                   "cell, set missing=%g",
                   column->field.name, code, code);
}

/* The cells may have been rounded for display after they were added up. */
static bool ends_in_total(const double *numbers, size_t rows) {
    enum { FEWEST_ADDENDS = 5 };
    double last = numbers[rows - 1];
    double slack = 1e-4 * fabs(last);
    double sum = 0;
    size_t addends = 0;
    for (size_t row = 0; row + 1 < rows && fabs(sum) < fabs(last) + slack; row++) {
        sum += isnan(numbers[row]) ? 0 : numbers[row];
        addends += fabs(numbers[row]) > 0;
    }
    return addends >= FEWEST_ADDENDS && fabs(sum - last) < slack;
}

static bool warn_of_total(const ev_column *column, size_t rows, json_t *warnings, ev_error *error) {
    return !ends_in_total(column->numbers, rows) ||
           ev_warn(warnings, error, "total_row", NULL,
                   "in column \"%s\" the last row is the sum of the others; if it is a line of "
                   "totals, remove it or count it in skip_last",
                   column->field.name);
}

bool ev_warn_of_columns(const ev_table *table, json_t *warnings, ev_error *error) {
    static const struct {
        bool (*warn)(const ev_column *column, size_t rows, json_t *warnings, ev_error *error);
        size_t most;
    } checks[] = {{warn_of_lost_digits, MOST_WARNINGS},
                  {warn_of_missing_code, MOST_WARNINGS},
                  {warn_of_total, 1}};
    bool ok = ev_warn_of_suspects(table, ev_id_suspicion, NULL, warnings, error);
    for (size_t check = 0; check < EV_COUNT_OF(checks); check++) {
        size_t limit = json_array_size(warnings) + checks[check].most;
        for (size_t i = 0; ok && json_array_size(warnings) < limit && i < table->column_count;
             i++) {
            const ev_column *column = &table->columns[i];
            ok = !column->numbers || column->field.style.date ||
                 checks[check].warn(column, table->rows, warnings, error);
        }
    }
    return ok;
}
