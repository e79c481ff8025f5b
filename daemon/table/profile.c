/* What an upload reports of each column. */
#include "evolvd/table.h"

#include "cell.h"
#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "summary.h"

#include <stdio.h>
#include <stdlib.h>

/* The record is read again by every job and list, so columns past these get only a few members. */
enum { MOST_PROFILED = 1000, MOST_LISTED_LEVELS = 10 };

static json_t *count_json(size_t count) {
    return json_integer((json_int_t)count);
}

static json_t *quantiles_json(const ev_summary *summary) {
    json_t *object = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < EV_QUANTILE_COUNT; i++) {
        char key[8];
        (void)snprintf(key, sizeof key, "p%.0f", 100 * ev_quantile_shares[i]);
        ok = json_object_set_new(object, key, json_real(summary->quantiles[i])) == 0;
    }
    return ev_json_if(ok, object);
}

static json_t *histogram_json(const ev_summary *summary) {
    json_t *counts = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < summary->bin_count; i++) {
        ok = json_array_append_new(counts, count_json(summary->counts[i])) == 0;
    }
    return json_pack("{so so}", "edges", ev_json_numbers(summary->edges, summary->bin_count + 1),
                     "counts", ev_json_if(ok, counts));
}

static bool add_summary(json_t *out, const ev_summary *summary, ev_error *error) {
    return ev_json_set(out, "distinct", count_json(summary->distinct), error) &&
           ev_json_set(out, "distinct_estimated", json_boolean(summary->distinct_estimated),
                       error) &&
           (summary->present == 0 ||
            (ev_json_set(out, "mean", json_real(summary->mean), error) &&
             ev_json_set(out, "sd", json_real(summary->deviation), error) &&
             ev_json_set(out, "quantiles", quantiles_json(summary), error) &&
             ev_json_set(out, "quantile_stride", count_json(summary->stride), error) &&
             ev_json_set(out, "histogram", histogram_json(summary), error)));
}

static bool describe_numbers(const ev_column *column, size_t rows, bool in_full, json_t *out,
                             ev_error *error) {
    ev_summary summary;
    if (!in_full) {
        summary.range = ev_range_of(column->numbers, rows);
    } else if (!ev_summarise(column->numbers, rows, &summary, error)) {
        return false;
    }
    return ev_json_set(out, "min", ev_json_number(summary.range.least), error) &&
           ev_json_set(out, "max", ev_json_number(summary.range.most), error) &&
           ev_json_set(out, "constant", json_boolean(summary.range.least >= summary.range.most),
                       error) &&
           (!in_full || add_summary(out, &summary, error));
}

static json_t *level_json(const char *level, size_t count) {
    ev_cell cell = ev_cell_of(level);
    size_t shown = (size_t)ev_cell_excerpt_size(cell);
    return json_pack("{ss%+ so}", "level", level, shown, shown < cell.size ? "\u2026" : "", "count",
                     count_json(count));
}

/* Of levels that are equally common, the one that came first. */
static json_t *commonest_json(const ev_field *field, const size_t *counts) {
    size_t best[MOST_LISTED_LEVELS + 1] = {0};
    size_t listed = 0;
    for (size_t code = 0; code < field->level_count; code++) {
        size_t place = listed;
        for (; place > 0 && counts[best[place - 1]] < counts[code]; place--) {
            best[place] = best[place - 1];
        }
        best[place] = code;
        listed += listed < MOST_LISTED_LEVELS && counts[code] > 0;
    }
    json_t *array = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < listed; i++) {
        ok = json_array_append_new(array, level_json(field->levels[best[i]], counts[best[i]])) == 0;
    }
    return ev_json_if(ok, array);
}

static bool describe_categories(const ev_column *column, size_t rows, bool in_full, json_t *out,
                                ev_error *error) {
    const ev_field *field = &column->field;
    size_t *counts = EV_NEW(size_t, field->level_count, error);
    if (!counts) {
        return false;
    }
    size_t distinct = 0;
    for (size_t row = 0; row < rows; row++) {
        int32_t code = column->codes[row];
        distinct += code != EV_MISSING_CODE && counts[code]++ == 0;
    }
    bool ok = ev_json_set(out, "levels", count_json(field->level_count), error) &&
              ev_json_set(out, "constant", json_boolean(distinct <= 1), error) &&
              (!in_full || (ev_json_set(out, "distinct", count_json(distinct), error) &&
                            ev_json_set(out, "distinct_estimated", json_false(), error) &&
                            ev_json_set(out, "commonest", commonest_json(field, counts), error)));
    free(counts);
    return ok;
}

typedef struct profiling {
    const ev_table *table;
    json_t *array; /* each thread fills only its own objects */
} profiling;

static bool describe_column(void *context, size_t index, ev_error *error) {
    const profiling *job = context;
    const ev_column *column = &job->table->columns[index];
    json_t *out = json_array_get(job->array, index);
    bool in_full = index < MOST_PROFILED;
    return column->numbers ? describe_numbers(column, job->table->rows, in_full, out, error)
                           : describe_categories(column, job->table->rows, in_full, out, error);
}

json_t *ev_table_describe(const ev_table *table, ev_error *error) {
    profiling job = {table, ev_json_checked(json_array(), error)};
    bool ok = job.array != NULL;
    for (size_t i = 0; ok && i < table->column_count; i++) {
        const ev_column *column = &table->columns[i];
        ok = ev_json_push(job.array, ev_field_describe(&column->field), error) &&
             ev_json_set(json_array_get(job.array, i), "missing", count_json(column->missing),
                         error);
    }
    ok = ok && ev_parallel_for(table->column_count, describe_column, &job, error);
    return ev_json_if(ok, job.array);
}
