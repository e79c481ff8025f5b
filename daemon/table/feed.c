/* Pieces are read a few at a time, in two steps. First each thread takes a piece, splits it, and
 * converts its plain numbers, which need nothing from other rows. Then each takes some columns and
 * gives their builders the remaining cells in order: categories, and whatever may change a column's
 * type or be refused. So neither the table nor the error depends on the pieces or the threads. */
#include "feed.h"

#include "evolvd/parallel.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PIECES_PER_THREAD = 4,
    MOST_CELLS = 1024 * 1024, /* held at once, unless one piece has more */
    MOST_GROUPS = 64,
    LEAST_GROUP_CELLS = 4096,
};

/* A piece that has been split. */
typedef struct batch {
    const ev_piece *piece;
    ev_split split;
    ev_plain_run *runs; /* for each builder */
    ev_error error;
} batch;

typedef struct feeder {
    const ev_rows *rows;
    ev_builder *builders;
    size_t builder_count;
    batch *batches;
    size_t batch_room, batch_count;
    ev_error *group_errors;
    size_t group_count; /* of neighbouring builders */
} feeder;

static ev_cell_column cells_for(const feeder *feed, const batch *from, const ev_builder *builder) {
    static const ev_cell absent = {.text = ""};
    bool present = builder->source != EV_NO_NAME;
    return (ev_cell_column){.cells = present ? from->split.cells + builder->source : &absent,
                            .stride = present ? feed->rows->names.count : 0,
                            .first_row = from->piece->first_row,
                            .rows = from->split.rows};
}

static bool split_piece(void *context, size_t index, ev_error *unused) {
    (void)unused;
    const feeder *feed = context;
    batch *next = &feed->batches[index];
    if (feed->rows->read(feed->rows->source, next->piece, &next->split, &next->error)) {
        next->error.code = EV_OK;
    }
    /* Threads start at different columns, or they would all wait for the same new page. */
    size_t start = index * feed->builder_count / feed->batch_count;
    for (size_t step = 0; step < feed->builder_count; step++) {
        size_t i = (start + step) % feed->builder_count;
        const ev_builder *builder = &feed->builders[i];
        next->runs[i] = ev_builder_convert(builder, cells_for(feed, next, builder));
    }
    return true;
}

static void keep_earlier(ev_error *earliest, const ev_error *other) {
    if (other->code != EV_OK && (earliest->code == EV_OK || other->row < earliest->row)) {
        *earliest = *other;
    }
}

static bool build_group(void *context, size_t group, ev_error *error) {
    const feeder *feed = context;
    size_t end = (group + 1) * feed->builder_count / feed->group_count;
    for (size_t i = group * feed->builder_count / feed->group_count; i < end; i++) {
        ev_builder *builder = &feed->builders[i];
        for (const batch *at = feed->batches; at < feed->batches + feed->batch_count; at++) {
            if (!ev_builder_add(builder, cells_for(feed, at, builder), at->runs[i], error)) {
                keep_earlier(&feed->group_errors[group], error);
                break;
            }
        }
    }
    return true;
}

/* Otherwise the process would hold the whole text as well as the whole table. */
static void drop_pages(const ev_rows *rows, size_t first, size_t end) {
    if (!rows->mapped || end >= rows->piece_count) {
        return;
    }
    const char *start = rows->pieces[first].text;
    start -= (uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
    (void)madvise((void *)start, (size_t)(rows->pieces[end].text - start), MADV_DONTNEED);
}

static bool feed_pieces(feeder *feed, size_t first, ev_error *error) {
    feed->batch_count = ev_min_size(feed->batch_room, feed->rows->piece_count - first);
    for (size_t i = 0; i < feed->batch_count; i++) {
        feed->batches[i].piece = &feed->rows->pieces[first + i];
    }
    if (!ev_parallel_for(feed->batch_count, split_piece, feed, error)) {
        return false;
    }
    ev_error earliest = {.code = EV_OK};
    for (size_t i = 0; i < feed->batch_count; i++) {
        if (feed->batches[i].error.code != EV_OK) {
            earliest = feed->batches[i].error;
            feed->batch_count = i + 1;
        }
    }
    if (!ev_parallel_for(feed->group_count, build_group, feed, error)) {
        return false;
    }
    for (size_t group = 0; group < feed->group_count; group++) {
        keep_earlier(&earliest, &feed->group_errors[group]);
    }
    if (earliest.code != EV_OK) {
        *error = earliest;
    }
    return earliest.code == EV_OK;
}

static bool open_batch(const feeder *feed, size_t cells, batch *opened, ev_error *error) {
    opened->split.cells = EV_NEW(ev_cell, cells, error);
    opened->runs = EV_NEW(ev_plain_run, feed->builder_count, error);
    return opened->split.cells && opened->runs;
}

static bool open_feeder(feeder *feed, ev_error *error) {
    const ev_rows *rows = feed->rows;
    size_t cells = 1;
    for (size_t i = 0; i < rows->piece_count; i++) {
        cells = ev_max_size(cells, rows->pieces[i].rows * rows->names.count);
    }
    size_t room = ev_min_size(PIECES_PER_THREAD * ev_parallel_threads(), MOST_CELLS / cells + 1);
    feed->batch_room = ev_min_size(room, rows->piece_count);
    feed->group_count = ev_min_size(ev_min_size(feed->builder_count, MOST_GROUPS),
                                    rows->count * feed->builder_count / LEAST_GROUP_CELLS + 1);
    feed->batches = EV_NEW(batch, feed->batch_room, error);
    feed->group_errors = EV_NEW(ev_error, feed->group_count, error);
    bool ok = feed->batches && feed->group_errors;
    for (size_t i = 0; ok && i < feed->batch_room; i++) {
        ok = open_batch(feed, cells, &feed->batches[i], error);
    }
    return ok;
}

static void close_feeder(feeder *feed) {
    for (size_t i = 0; feed->batches && i < feed->batch_room; i++) {
        free(feed->batches[i].split.cells);
        free(feed->batches[i].runs);
    }
    free(feed->batches);
    free(feed->group_errors);
}

bool ev_feed_builders(const ev_rows *rows, ev_builder *builders, size_t builder_count,
                      ev_error *error) {
    if (rows->count == 0) {
        return EV_FAIL(error, EV_ERR_BAD_TABLE, "the table has no rows");
    }
    feeder feed = {.rows = rows, .builders = builders, .builder_count = builder_count};
    bool ok = open_feeder(&feed, error);
    for (bool again = true; ok && again;) {
        for (size_t first = 0; ok && first < rows->piece_count; first += feed.batch_room) {
            ok = feed_pieces(&feed, first, error);
            drop_pages(rows, first, first + feed.batch_room);
        }
        again = false;
        for (size_t i = 0; ok && i < builder_count; i++) {
            ok = ev_builder_end_pass(&builders[i], error);
            again = again || builders[i].state != EV_BUILDER_DONE;
        }
    }
    close_feeder(&feed);
    return ok;
}
