#include "evolvd/table.h"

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
