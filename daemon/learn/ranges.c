#include "learn/ranges.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "table/summary.h"

#include <math.h>
#include <stdlib.h>

/* Below FEW_CELLS, waking other threads would take longer than the check. */
enum { MOST_WARNINGS = 10, FEW_CELLS = 1 << 16 };

typedef struct recording {
    const ev_table *inputs;
    json_t *columns;
} recording;

static bool record_range(void *context, size_t index, ev_error *error) {
    const recording *job = context;
    const double *numbers = job->inputs->columns[index].numbers;
    ev_range range = ev_range_of(numbers, numbers ? job->inputs->rows : 0);
    json_t *column = json_array_get(job->columns, index);
    return range.least > range.most || (ev_json_set(column, "min", json_real(range.least), error) &&
                                        ev_json_set(column, "max", json_real(range.most), error));
}

bool ev_ranges_record(const ev_table *inputs, json_t *columns, ev_error *error) {
    recording job = {inputs, columns};
    return ev_parallel_for(inputs->column_count, record_range, &job, error);
}

typedef struct strays {
    size_t count;
    size_t first_row;
} strays;

typedef struct inspection {
    const ev_table *table;
    const json_t *columns;
    strays *found;
} inspection;

/* Far is more than the range's own width beyond it. No model uses a constant column. */
static bool find_strays(void *context, size_t index, ev_error *unused) {
    (void)unused;
    const inspection *job = context;
    const json_t *column = json_array_get(job->columns, index);
    const double *numbers = job->table->columns[index].numbers;
    double least = json_number_value(json_object_get(column, "min"));
    double most = json_number_value(json_object_get(column, "max"));
    double width = most - least;
    strays found = {0};
    for (size_t row = numbers && width > 0 ? job->table->rows : 0; row-- > 0;) {
        if (numbers[row] < least - width || numbers[row] > most + width) {
            found = (strays){found.count + 1, row};
        }
    }
    job->found[index] = found;
    return true;
}

static bool warn_of_strays(const inspection *job, size_t index, json_t *warnings, ev_error *error) {
    const char *name = job->table->columns[index].field.name;
    strays found = job->found[index];
    if (!ev_warn(warnings, error, "out_of_range", name,
                 "column \"%s\" has %zu cell%s far outside the range that the model was trained "
                 "on, starting in row %zu; predictions for such rows may be far off",
                 name, found.count, found.count == 1 ? "" : "s", found.first_row + 1)) {
        return false;
    }
    json_t *warning = json_array_get(warnings, json_array_size(warnings) - 1);
    return ev_json_set(warning, "count", json_integer((json_int_t)found.count), error) &&
           ev_json_set(warning, "row", json_integer((json_int_t)found.first_row + 1), error);
}

bool ev_ranges_check(const ev_table *table, const json_t *columns, json_t *warnings,
                     ev_error *error) {
    size_t count = ev_min_size(json_array_size(columns), table->column_count);
    inspection job = {table, columns, EV_NEW(strays, count, error)};
    bool few = count * table->rows < FEW_CELLS;
    bool ok = job.found && (few || ev_parallel_for(count, find_strays, &job, error));
    for (size_t i = 0, warned = 0; ok && warned < MOST_WARNINGS && i < count; i++) {
        ok = !few || find_strays(&job, i, error);
        if (ok && job.found[i].count > 0) {
            ok = warn_of_strays(&job, i, warnings, error);
            warned++;
        }
    }
    free(job.found);
    return ok;
}
