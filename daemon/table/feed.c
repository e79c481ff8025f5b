/* Splitting rows has to go in order, but converting cells takes most of the time, and each column's
 * are its own affair. So one thread splits the next batch while others share out the columns of
 * this one. Neither the table nor the error that is reported depends on the threads. */
#include "feed.h"

#include "evolvd/parallel.h"

#include <stdlib.h>

enum { MOST_CONVERTERS = 16, SPLITTER = 0 };

typedef struct batch {
    ev_cell *cells; /* rows x the source's columns */
    size_t first_row;
    size_t rows;
} batch;

typedef struct feeder {
    const ev_rows *rows;
    ev_builder *builders;
    size_t builder_count;
    size_t converters;
    size_t batch_rows;
    batch ready, next;
    bool ended;
    ev_error errors[1 + MOST_CONVERTERS]; /* the splitter's, then each converter's */
} feeder;

static bool split(feeder *feed, ev_error *error) {
    batch next = {.cells = feed->next.cells, .first_row = feed->ready.first_row + feed->ready.rows};
    const ev_rows *rows = feed->rows;
    bool found = !feed->ended;
    bool ok = true;
    while (ok && found && next.rows < feed->batch_rows) {
        ok = rows->read(rows->source, next.first_row + next.rows,
                        next.cells + next.rows * rows->names.count, &found, error);
        next.rows += ok && found;
    }
    feed->next = next;
    feed->ended = !found;
    return ok;
}

static bool convert(const feeder *feed, size_t converter, ev_error *error) {
    const batch ready = feed->ready;
    const ev_cell absent = ev_cell_of("");
    size_t width = feed->rows->names.count;
    size_t end = (converter + 1) * feed->builder_count / feed->converters;
    for (size_t i = converter * feed->builder_count / feed->converters; i < end; i++) {
        ev_builder *builder = &feed->builders[i];
        for (size_t row = 0; row < ready.rows; row++) {
            const ev_cell *cell = builder->source == EV_NO_NAME
                                      ? &absent
                                      : &ready.cells[row * width + (size_t)builder->source];
            if (!ev_builder_add(builder, ready.first_row + row, cell, error)) {
                return false;
            }
        }
    }
    return true;
}

static bool work(void *context, size_t index, ev_error *unused) {
    (void)unused;
    feeder *feed = context;
    ev_error *error = &feed->errors[index];
    if (index == SPLITTER ? split(feed, error) : convert(feed, index - 1, error)) {
        error->code = EV_OK;
    }
    return true;
}

static bool take_earliest_error(const feeder *feed, ev_error *error) {
    const ev_error *earliest = NULL;
    for (const ev_error *at = feed->errors; at <= feed->errors + feed->converters; at++) {
        if (at->code != EV_OK && (!earliest || at->row < earliest->row)) {
            earliest = at;
        }
    }
    if (earliest) {
        *error = *earliest;
    }
    return earliest != NULL;
}

static bool read_pass(feeder *feed, size_t *row_count, ev_error *error) {
    feed->ready.first_row = 0;
    feed->ready.rows = 0;
    feed->ended = false;
    do {
        if (!ev_parallel_for(1 + feed->converters, work, feed, error) ||
            take_earliest_error(feed, error)) {
            return false;
        }
        batch spent = feed->ready;
        feed->ready = feed->next;
        feed->next = spent;
    } while (feed->ready.rows > 0);
    *row_count = feed->ready.first_row;
    return *row_count > 0 || EV_FAIL(error, EV_ERR_BAD_TABLE, "the table has no rows");
}

bool ev_feed_builders(const ev_rows *rows, ev_builder *builders, size_t builder_count,
                      size_t *row_count, ev_error *error) {
    feeder feed = {.rows = rows,
                   .builders = builders,
                   .builder_count = builder_count,
                   .converters = ev_min_size(builder_count, MOST_CONVERTERS),
                   .batch_rows = ev_batch_rows(rows)};
    size_t batch_cells = feed.batch_rows * rows->names.count;
    ev_cell *cells = EV_NEW(ev_cell, 2 * batch_cells, error);
    if (!cells) {
        return false;
    }
    feed.ready.cells = cells;
    feed.next.cells = cells + batch_cells;
    bool ok = true;
    for (bool again = true; ok && again;) {
        ok = read_pass(&feed, row_count, error);
        again = false;
        for (size_t i = 0; ok && i < builder_count; i++) {
            ok = ev_builder_end_pass(&builders[i], error);
            again = again || builders[i].state != EV_BUILDER_DONE;
        }
    }
    free(cells);
    return ok;
}
