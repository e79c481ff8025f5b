#include "evolvd/suspects.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_WARNINGS = 10 };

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

/* Judged by the first cells, for speed. Far longer numbers are amounts with an exponent. */
static bool has_long_whole_numbers(const ev_column *column, size_t rows) {
    enum { EXAMINED_ROWS = 1000 };
    bool found = false;
    for (size_t row = 0; column->numbers && row < ev_min_size(rows, EXAMINED_ROWS); row++) {
        double size = fabs(column->numbers[row]);
        if (size >= 1e21 || size > floor(size)) {
            return false;
        }
        found = found || size >= 0x1p53;
    }
    return found;
}

bool ev_warn_of_columns(const ev_table *table, json_t *warnings, ev_error *error) {
    bool ok = ev_warn_of_suspects(table, ev_id_suspicion, NULL, warnings, error);
    for (size_t i = 0, found = 0; ok && found < MOST_WARNINGS && i < table->column_count; i++) {
        const char *name = table->columns[i].field.name;
        if (has_long_whole_numbers(&table->columns[i], table->rows)) {
            found++;
            ok = ev_warn(warnings, error, "digits_lost", name,
                         "column \"%s\" has whole numbers of 16 digits or more, and as an input it "
                         "keeps only about 16; if they are codes, set types=%s:category",
                         name, name);
        }
    }
    return ok;
}
