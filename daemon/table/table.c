#include "evolvd/table.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "gather.h"

#include <math.h>
#include <stdlib.h>

ev_table *ev_table_new(size_t column_count, ev_error *error) {
    ev_table *table = EV_NEW(ev_table, 1, error);
    ev_column *columns = EV_NEW(ev_column, column_count, error);
    if (!table || !columns) {
        free(table);
        free(columns);
        return NULL;
    }
    *table = (ev_table){.column_count = column_count, .columns = columns};
    return table;
}

void ev_table_free(ev_table *table) {
    if (!table) {
        return;
    }
    for (size_t i = 0; i < table->column_count; i++) {
        ev_field_clear(&table->columns[i].field);
        free(table->columns[i].numbers);
        free(table->columns[i].codes);
    }
    free(table->columns);
    free(table);
}

typedef struct selection {
    const ev_table *from;
    const size_t *rows;
    ev_table *to;
} selection;

static bool select_column(void *context, size_t index, ev_error *error) {
    const selection *job = context;
    const ev_column *from = &job->from->columns[index];
    ev_column *to = &job->to->columns[index];
    size_t count = job->to->rows;
    bool ok = ev_field_copy(&from->field, &to->field, error);
    to->numbers = ev_gather(from->numbers, sizeof(double), job->rows, count, &ok, error);
    to->codes = ev_gather(from->codes, sizeof(int32_t), job->rows, count, &ok, error);
    size_t missing = 0;
    for (size_t row = 0; to->numbers && row < count; row++) {
        missing += isnan(to->numbers[row]) != 0;
    }
    for (size_t row = 0; to->codes && row < count; row++) {
        missing += to->codes[row] == EV_MISSING_CODE;
    }
    to->missing = missing;
    return ok;
}

ev_table *ev_table_select(const ev_table *table, const size_t *rows, size_t count,
                          ev_error *error) {
    selection job = {table, rows, ev_table_new(table->column_count, error)};
    if (!job.to) {
        return NULL;
    }
    job.to->rows = count;
    if (!ev_parallel_for(table->column_count, select_column, &job, error)) {
        ev_table_free(job.to);
        return NULL;
    }
    return job.to;
}

typedef struct range {
    double least, most;
} range;

typedef struct survey {
    const ev_table *table;
    range *ranges;
} survey;

static bool find_range(void *context, size_t index, ev_error *unused) {
    (void)unused;
    const survey *job = context;
    const double *numbers = job->table->columns[index].numbers;
    range found = {INFINITY, -INFINITY};
    for (size_t row = 0; numbers && row < job->table->rows; row++) {
        found.least = numbers[row] < found.least ? numbers[row] : found.least;
        found.most = numbers[row] > found.most ? numbers[row] : found.most;
    }
    job->ranges[index] = found;
    return true;
}

static json_t *describe_column(const ev_column *column, range found) {
    const ev_field *field = &column->field;
    const char *type = ev_column_type_name(field->type);
    json_int_t missing = (json_int_t)column->missing;
    if (field->type == EV_CATEGORY) {
        return json_pack("{ss ss sI sI}", "name", field->name, "type", type, "missing", missing,
                         "levels", (json_int_t)field->level_count);
    }
    return json_pack("{ss ss sI so so}", "name", field->name, "type", type, "missing", missing,
                     "min", ev_json_number(found.least), "max", ev_json_number(found.most));
}

json_t *ev_table_describe(const ev_table *table, ev_error *error) {
    survey job = {table, EV_NEW(range, table->column_count, error)};
    json_t *array = ev_json_checked(json_array(), error);
    bool ok = job.ranges && array && ev_parallel_for(table->column_count, find_range, &job, error);
    for (size_t i = 0; ok && i < table->column_count; i++) {
        ok = ev_json_push(array, describe_column(&table->columns[i], job.ranges[i]), error);
    }
    free(job.ranges);
    return ev_json_if(ok, array);
}
