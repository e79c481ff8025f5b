/* The host's side of growing trees. The queues of open nodes stay on the device, and only their
 * sizes come back, to choose the next launch: the largest nodes first, and subtrees last. */
#include "forest_grow_ends.cuh"
#include "forest_grow_spread.cuh"

#include <algorithm>
#include <cstdlib>
#include <pthread.h>

using namespace ev;
using namespace ev::grow;

namespace {

struct allocation {
    char *memory;
    size_t bytes;
};

constexpr size_t spare_allocations = 8;

} // namespace

struct ev_gpu_table {
    int ordinal;
    char *memory;
    table_view view;
    answers rows;
    uint32_t most_bins; /* of the columns that are counted */
    bool sorts;         /* whether any is not */
    /* Batches follow each other closely, and the pool would give their memory back in between. */
    pthread_mutex_t lock;
    allocation spare[spare_allocations];
};

struct ev_tree_batch {
    ev_gpu_table *table;
    allocation held;
    size_t trees;
    growth work;
    spread wide;
    size_t slots;
    node *other_block_queue;
    size_t subtrees_per_launch; /* the most that one launch can add to their queue */
    queue_sizes queued;
    uint32_t *pages;
    /* On the host. */
    uint64_t *gains;
    size_t *tree_bytes;
    uint8_t *fetched;
};

namespace {

uint32_t clamped(size_t count) {
    return uint32_t(ev_min_size(count, UINT32_MAX));
}

/* Lays out a table's arrays, and copies them too if it has the memory. */
struct table_copier {
    ev_cuda_stream *stream;
    char *memory;
    ev_error *error;
    layout places{};
    bool ok = true;

    template <typename Item> Item *room(size_t count) {
        region<Item> place = places.add<Item>(count);
        return memory ? place.in(memory) : nullptr;
    }

    void send(void *to, const void *from, size_t bytes) {
        ok = ok && (!memory || bytes == 0 || upload(stream, to, from, bytes, error));
    }

    template <typename Item> const Item *copy(const Item *items, size_t count) {
        Item *to = items ? room<Item>(count) : nullptr;
        send(to, items, items ? count * sizeof(Item) : 0);
        return to;
    }
};

void describe_table(const ev_forest_table &source, ev_gpu_table *table) {
    const ev_forest_settings &settings = source.settings;
    table_view &view = table->view;
    for (size_t i = 0; i < source.column_count; i++) {
        const ev_forest_column &one = source.columns[i];
        size_t bins = one.codes ? ev_min_size(one.levels, EV_FOREST_MOST_BINS) : one.ranks.bins;
        view.narrow_columns += one.ranks.narrow != nullptr;
        view.level_bytes += one.codes ? one.levels + 1 : 0;
        table->sorts |= one.ranks.wide != nullptr;
        table->most_bins = std::max(table->most_bins, one.ranks.wide ? 0 : uint32_t(bins));
    }
    view.column_count = uint32_t(source.column_count);
    view.draws = uint32_t(settings.max_features);
    view.classes = uint32_t(source.classes);
    view.min_leaf_rows = clamped(settings.min_leaf_rows);
    view.rank_cells = std::max(view.classes, 1U);
    view.cell_words = view.classes ? 1 + (settings.min_leaf_rows > 1) : 4;
    view.target_exponent = source.target_exponent;
    view.criterion = settings.criterion;
    view.splits = settings.splits;
    table->rows.rows = uint32_t(source.rows);
    table->rows.tree_positions = uint32_t(groups_of(page_positions, source.rows) * page_positions);
    table->rows.bootstrap = settings.bootstrap;
}

/* `staging` takes the narrow columns as they are. Returns where they are to lie by rows. */
uint8_t *copy_table(const ev_forest_table &source, ev_gpu_table *table, column *columns,
                    uint8_t *staging, table_copier &to) {
    size_t rows = source.rows;
    auto *by_rows = to.room<uint8_t>(rows * table->view.narrow_columns);
    size_t narrow = 0;
    size_t levels_at = 0;
    size_t bins_at = 0;
    for (size_t i = 0; i < source.column_count; i++) {
        bins_at += source.columns[i].levels;
    }
    for (size_t i = 0; i < source.column_count; i++) {
        const ev_forest_column &one = source.columns[i];
        const ev_ranks &ranks = one.ranks;
        columns[i] = {nullptr,          to.copy(ranks.centres, ranks.bins), 0, 0, ranks.bins,
                      cell_kind::narrow};
        if (one.codes) {
            columns[i] = {to.copy(one.codes, rows), nullptr, levels_at, bins_at++, 0,
                          cell_kind::code};
            levels_at += one.levels;
        } else if (ranks.wide) {
            columns[i].cells = to.copy(ranks.wide, rows);
            columns[i].kind = cell_kind::wide;
        } else if (to.memory) {
            to.send(staging + narrow * rows, ranks.narrow, rows);
            columns[i].cells = by_rows + narrow++;
        }
    }
    int64_t entropies[EV_TABLED_WEIGHTS];
    for (uint32_t weight = 0; weight < EV_TABLED_WEIGHTS; weight++) {
        entropies[weight] = ev_entropy_of(weight);
    }
    table->view.entropies = to.copy(entropies, EV_TABLED_WEIGHTS);
    table->view.columns = to.copy(columns, source.column_count);
    table->rows.labels = to.copy(source.labels, rows);
    table->rows.targets = to.copy(source.targets, rows);
    table->rows.weights = to.copy(source.weights, rows);
    table->rows.class_weights = to.copy(source.class_weights, source.classes);
    return by_rows;
}

bool fill_table(ev_cuda_stream *stream, const ev_forest_table &source, ev_gpu_table *table,
                column *columns, ev_error *error) {
    table_copier sizing{stream, nullptr, error};
    copy_table(source, table, columns, nullptr, sizing);
    size_t cells = source.rows * table->view.narrow_columns;
    char *staging = nullptr;
    bool ok = prepare(stream, 0, 0, error) &&
              allocate(stream, sizing.places.bytes, &table->memory, error) &&
              allocate(stream, cells, &staging, error);
    if (ok) {
        table_copier copier{stream, table->memory, error};
        auto *by_columns = reinterpret_cast<uint8_t *>(staging);
        uint8_t *by_rows = copy_table(source, table, columns, by_columns, copier);
        ok = copier.ok &&
             (cells == 0 ||
              launch(stream, lay_out_by_rows, {groups_of(block_threads, cells), block_threads},
                     error, by_columns, source.rows, table->view.narrow_columns, by_rows));
    }
    ok = finish(stream, ok, error);
    release(stream->ordinal, staging);
    return ok;
}

void table_close(ev_gpu_table *table) {
    for (allocation &spare : table->spare) {
        release(table->ordinal, spare.memory);
    }
    release(table->ordinal, table->memory);
    pthread_mutex_destroy(&table->lock);
    free(table);
}

ev_gpu_table *table_open(ev_stream *stream, const ev_forest_table *source, ev_error *error) {
    ev_gpu_table *table = EV_NEW(ev_gpu_table, 1, error);
    if (!table) {
        return nullptr;
    }
    table->ordinal = stream->cuda->ordinal;
    table->lock = PTHREAD_MUTEX_INITIALIZER;
    describe_table(*source, table);
    column *columns = EV_NEW(column, source->column_count, error);
    bool ok = columns && fill_table(stream->cuda, *source, table, columns, error);
    free(columns);
    if (!ok) {
        table_close(table);
    }
    return ok ? table : nullptr;
}

/* Changes `given` for a spare allocation, if it is empty, or else for an empty place. */
allocation exchange(ev_gpu_table *table, allocation given) {
    pthread_mutex_lock(&table->lock);
    for (allocation &spare : table->spare) {
        if (!spare.memory != !given.memory) {
            std::swap(spare, given);
            break;
        }
    }
    pthread_mutex_unlock(&table->lock);
    return given;
}

bool hold_memory(ev_cuda_stream *stream, ev_tree_batch *batch, size_t bytes, ev_error *error) {
    batch->held = exchange(batch->table, {});
    if (batch->held.bytes >= bytes) {
        return true;
    }
    release(stream->ordinal, batch->held.memory);
    bool ok = allocate(stream, bytes, &batch->held.memory, error);
    batch->held.bytes = ok ? bytes : 0;
    return ok;
}

/* Where even one node's histograms would be too large, none is spread. */
void apply_policy(ev_tree_batch *batch, ev_growth_policy policy) {
    const ev_gpu_table &table = *batch->table;
    growth &work = batch->work;
    static_cast<table_view &>(work) = table.view;
    work.positions = batch->trees * table.rows.tree_positions;
    work.warp_rows = uint32_t(ev_min_size(policy.warp_rows, EV_MOST_WARP_ROWS));
    work.block_rows = std::max(clamped(policy.block_rows), work.warp_rows);
    spread &wide = batch->wide;
    wide.histogram_words = (size_t{table.most_bins} + 1) * work.rank_cells * work.cell_words;
    wide.searchers = std::min(work.draws, table.sorts ? unsigned{EV_SORTS_AT_ONCE} : block_threads);
    size_t slot_bytes = sizeof(slot) + wide.searchers * sizeof(candidate) +
                        work.draws * (wide.histogram_words + 1) * sizeof(uint32_t);
    batch->slots = std::min({policy.spread_nodes, EV_HISTOGRAM_BYTES / slot_bytes,
                             work.positions / (size_t{work.block_rows} + 1)});
    work.block_rows = batch->slots ? work.block_rows : UINT32_MAX;
    batch->subtrees_per_launch = 2 * (work.positions / (work.warp_rows + 1));
}

struct roots {
    const ev_tree_start *trees;
    uint32_t *counts;
};

roots lay_out_batch(ev_tree_batch *batch, const ev_batch_start &start, table_copier &to) {
    growth &work = batch->work;
    spread &wide = batch->wide;
    size_t positions = work.positions;
    work.rows = to.room<ev_tree_row>(2 * positions);
    work.scratch = to.room<ranked_row>(2 * positions * (batch->table->sorts ? wide.searchers : 1));
    work.splits_made = to.room<split_record>(positions);
    work.sizes = to.room<uint32_t>(positions);
    work.gains = to.room<counter>(batch->trees * (work.column_count + 1));
    work.levels = to.copy(start.levels, batch->trees * work.level_bytes);
    work.spread_queue = to.room<node>(positions / (size_t{work.block_rows} + 1));
    work.block_queue = to.room<node>(positions / (work.warp_rows + 1));
    batch->other_block_queue = to.room<node>(positions / (work.warp_rows + 1));
    work.subtree_queue = to.room<node>(2 * batch->subtrees_per_launch);
    work.queued = to.room<queue_sizes>(1);
    wide.slots = to.room<slot>(batch->slots);
    wide.tiles = to.room<tile>(positions / tile_rows + batch->slots);
    wide.columns = to.room<uint32_t>(batch->slots * work.draws);
    wide.histograms = to.room<uint32_t>(batch->slots * work.draws * wide.histogram_words);
    wide.bests = to.room<candidate>(batch->slots * wide.searchers);
    batch->pages = to.room<uint32_t>(positions / page_positions);
    return {to.copy(start.trees, batch->trees), to.room<uint32_t>(batch->trees)};
}

/* Waits for what was queued, and learns what it has left to do. */
bool read_queue_sizes(ev_cuda_stream *stream, ev_tree_batch *batch, bool ok, ev_error *error) {
    ok = ok && download(stream, stream->pinned, batch->work.queued, sizeof(queue_sizes), error);
    if (!finish(stream, ok, error)) {
        return false;
    }
    memcpy(&batch->queued, stream->pinned, sizeof batch->queued);
    return true;
}

bool plant(ev_cuda_stream *stream, ev_tree_batch *batch, const ev_batch_start &start,
           ev_error *error) {
    table_copier sizing{stream, nullptr, error};
    lay_out_batch(batch, start, sizing);
    if (!prepare(stream, sizeof(queue_sizes), 0, error) ||
        !hold_memory(stream, batch, sizing.places.bytes, error)) {
        return false;
    }
    table_copier copier{stream, batch->held.memory, error};
    roots first = lay_out_batch(batch, start, copier);
    const growth &work = batch->work;
    const answers &rows = batch->table->rows;
    launch_shape each_position{work.positions / block_threads, block_threads};
    bool ok =
        copier.ok && zero(stream, work.sizes, work.positions * sizeof *work.sizes, error) &&
        zero(stream, work.gains, batch->trees * (work.column_count + 1) * sizeof(counter), error) &&
        zero(stream, work.queued, sizeof *work.queued, error) &&
        zero(stream, first.counts, batch->trees * sizeof *first.counts, error) &&
        launch(stream, draw_rows, each_position, error, work, rows, first.trees) &&
        launch(stream, gather_rows, each_position, error, work, rows, first.trees, first.counts) &&
        launch(stream, open_roots, {batch->trees, 1}, error, work, rows, first.trees, first.counts);
    return read_queue_sizes(stream, batch, ok, error);
}

void batch_close(ev_tree_batch *batch) {
    if (batch->held.memory) {
        release(batch->table->ordinal, exchange(batch->table, batch->held).memory);
    }
    free(batch->gains);
    free(batch->tree_bytes);
    free(batch->fetched);
    free(batch);
}

ev_tree_batch *batch_open(ev_stream *stream, ev_gpu_table *table, const ev_batch_start *start,
                          ev_error *error) {
    ev_tree_batch *batch = EV_NEW(ev_tree_batch, 1, error);
    if (!batch) {
        return nullptr;
    }
    batch->table = table;
    batch->trees = start->tree_count;
    apply_policy(batch, start->policy);
    if (!plant(stream->cuda, batch, *start, error)) {
        batch_close(batch);
        return nullptr;
    }
    return batch;
}

/* Kernels that follow append to the queues as they are now. */
bool set_queue_sizes(ev_cuda_stream *stream, ev_tree_batch *batch, ev_error *error) {
    batch->queued.tiles = 0;
    memcpy(stream->pinned, &batch->queued, sizeof batch->queued);
    return upload(stream, batch->work.queued, stream->pinned, sizeof batch->queued, error);
}

bool split_spread_nodes(ev_cuda_stream *stream, ev_tree_batch *batch, ev_error *error) {
    const growth &work = batch->work;
    const spread &wide = batch->wide;
    size_t taken = ev_min_size(batch->queued.spread, batch->slots);
    batch->queued.spread -= uint32_t(taken);
    size_t most_tiles = taken * groups_of(tile_rows, batch->table->rows.rows);
    size_t most_blocks = size_t{8} * stream->multiprocessors;
    launch_shape tiles{ev_min_size(most_tiles, most_blocks), block_threads};
    launch_shape counts{ev_min_size(most_tiles * work.draws, 2 * most_blocks), block_threads};
    size_t histogram_bytes = taken * work.draws * wide.histogram_words * sizeof(uint32_t);
    return set_queue_sizes(stream, batch, error) &&
           zero(stream, wide.slots, taken * sizeof(slot), error) &&
           zero(stream, wide.histograms, histogram_bytes, error) &&
           launch(stream, fill_slots, {taken, warp_lanes}, error, work, wide,
                  work.spread_queue + batch->queued.spread) &&
           launch(stream, measure_tiles, tiles, error, work, wide) &&
           (work.classes || launch(stream, sum_tiles, tiles, error, work, wide)) &&
           launch(stream, count_tiles, counts, error, work, wide) &&
           launch(stream, search_slots, {taken * wide.searchers, block_threads}, error, work,
                  wide) &&
           launch(stream, decide_slots, {taken, block_threads}, error, work, wide) &&
           launch(stream, part_tiles, tiles, error, work, wide) &&
           launch(stream, empty_slots, {taken, 2}, error, work, wide);
}

bool split_a_level(ev_cuda_stream *stream, ev_tree_batch *batch, ev_error *error) {
    size_t nodes = batch->queued.blocks;
    batch->queued.blocks = 0;
    std::swap(batch->work.block_queue, batch->other_block_queue);
    return set_queue_sizes(stream, batch, error) &&
           launch(stream, split_by_blocks, {nodes, block_threads}, error, batch->work,
                  batch->other_block_queue);
}

bool grow_subtrees(ev_cuda_stream *stream, ev_tree_batch *batch, ev_error *error) {
    size_t subtrees = batch->queued.subtrees;
    batch->queued.subtrees = 0;
    return set_queue_sizes(stream, batch, error) &&
           launch(stream, finish_subtrees, {subtrees, warp_lanes}, error, batch->work);
}

/* Turns each page's bytes into where they start in its tree. */
bool add_up_pages(ev_tree_batch *batch, uint32_t *pages, ev_error *error) {
    size_t tree_pages = batch->table->rows.tree_positions / page_positions;
    for (size_t page = 0; page < batch->trees * tree_pages; page++) {
        size_t &bytes = batch->tree_bytes[page / tree_pages];
        size_t start = bytes;
        bytes += pages[page];
        pages[page] = uint32_t(start);
    }
    size_t largest = *std::max_element(batch->tree_bytes, batch->tree_bytes + batch->trees);
    if (largest > INT32_MAX) {
        return EV_FAIL(error, EV_ERR_TOO_LARGE, "a tree takes over 2 GiB");
    }
    batch->fetched = EV_NEW(uint8_t, largest, error);
    return batch->fetched != nullptr;
}

bool write_trees(ev_cuda_stream *stream, ev_tree_batch *batch, ev_error *error) {
    const growth &work = batch->work;
    launch_shape each_page{work.positions / page_positions, warp_lanes};
    size_t page_bytes = each_page.blocks * sizeof(uint32_t);
    size_t gains = batch->trees * (work.column_count + 1);
    batch->gains = EV_NEW(uint64_t, gains, error);
    batch->tree_bytes = EV_NEW(size_t, batch->trees, error);
    bool ok = batch->gains && batch->tree_bytes && prepare(stream, page_bytes, 0, error) &&
              launch(stream, size_pages, each_page, error, work, batch->pages) &&
              download(stream, stream->pinned, batch->pages, page_bytes, error) &&
              download(stream, batch->gains, work.gains, gains * sizeof(counter), error);
    ok = finish(stream, ok, error) &&
         add_up_pages(batch, reinterpret_cast<uint32_t *>(stream->pinned), error) &&
         upload(stream, batch->pages, stream->pinned, page_bytes, error) &&
         launch(stream, place_pages, each_page, error, work, batch->pages) &&
         launch(stream, write_nodes, {work.positions / block_threads, block_threads}, error, work,
                batch->table->rows.tree_positions);
    return finish(stream, ok, error);
}

bool advance(ev_stream *on, ev_tree_batch *batch, size_t max_depth, bool *grown, ev_error *error) {
    ev_cuda_stream *stream = on->cuda;
    const queue_sizes queued = batch->queued;
    batch->work.max_depth = clamped(max_depth);
    if (!prepare(stream, sizeof(queue_sizes), 0, error)) {
        return false;
    }
    *grown = queued.spread + queued.blocks + queued.subtrees == 0;
    if (*grown) {
        return write_trees(stream, batch, error);
    }
    bool ok = false;
    if (queued.spread + queued.blocks == 0 || queued.subtrees > batch->subtrees_per_launch) {
        ok = grow_subtrees(stream, batch, error);
    } else {
        ok = queued.spread ? split_spread_nodes(stream, batch, error)
                           : split_a_level(stream, batch, error);
    }
    return read_queue_sizes(stream, batch, ok, error);
}

bool fetch(ev_stream *on, ev_tree_batch *batch, size_t tree, ev_grown_tree *out, ev_error *error) {
    size_t columns = batch->work.column_count;
    const uint64_t *gains = batch->gains + tree * (columns + 1);
    *out = {gains, gains[columns], {batch->fetched, batch->tree_bytes[tree]}};
    const uint8_t *stored = stored_tree(batch->work, tree * batch->table->rows.tree_positions);
    bool ok = prepare(on->cuda, 0, 0, error) &&
              download(on->cuda, batch->fetched, stored, out->nodes.size, error);
    return finish(on->cuda, ok, error);
}

} // namespace

const ev_forest_kernels *ev_cuda_forest_kernels(void) {
    static const ev_forest_kernels kernels = {table_open, table_close, batch_open,
                                              advance,    fetch,       batch_close};
    return &kernels;
}
