/* The GPU's side of tree_walk.h. A batch of trees is uploaded as the host holds it, and then all
 * rows pass through it, a chunk at a time. If there are several batches, the outputs carry the sums
 * from one to the next. The pinned buffer has two halves: while the GPU has one, the host's threads
 * empty and fill the other. */
#include "walk_kernels.cuh"

#include "evolvd/parallel.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace ev {
namespace {

constexpr size_t half_bytes = size_t{12} << 20U;
constexpr size_t piece_bytes = size_t{128} << 10U; /* that a thread copies at once */
constexpr size_t trees_per_launch = 128;
constexpr size_t most_chunk_rows = size_t{1} << 17U;
constexpr size_t most_chunk_visits = size_t{1} << 31U; /* if every row went the deepest way */
constexpr double call_seconds = 0.05;

/* Bytes of the host's, and their place in the batch. */
struct segment {
    const void *source;
    size_t offset;
    size_t bytes;
};

struct walk {
    const ev_forest *forest;
    int ordinal;
    size_t levels; /* of all the categories */
    size_t budget;
    walked_column *columns;
    walked_tree *trees;

    /* The batch. */
    size_t first_tree;
    walked_trees on_gpu;
    segment *segments; /* by rising offset */
    size_t segment_count;
    size_t bytes;
    size_t bytes_sent;
    size_t depths; /* the sum of its trees' */
    size_t next_row;

    bool is_last() const {
        return first_tree + on_gpu.count == forest->tree_count;
    }

    template <typename Item> region<Item> place(const Item *items, size_t count) {
        layout so_far{bytes};
        region<Item> placed = so_far.add<Item>(count);
        if (count > 0) {
            segments[segment_count++] = {items, placed.offset, count * sizeof(Item)};
        }
        bytes = so_far.bytes;
        return placed;
    }
};

walk *open_walk(const ev_forest *forest, const ev_device *device, ev_error *error) {
    size_t columns = forest->signature->input_count;
    walk *work = EV_NEW(walk, 1, error);
    if (!work) {
        return nullptr;
    }
    work->forest = forest;
    work->ordinal = device->ordinal;
    work->budget = device->memory_bytes / 4;
    work->columns = EV_NEW(walked_column, columns, error);
    work->trees = EV_NEW(walked_tree, forest->tree_count, error);
    work->segments = EV_NEW(segment, (columns + 3 * forest->tree_count + 2), error);
    if (!work->columns || !work->trees || !work->segments) {
        ev_forest_release_gpu(work);
        return nullptr;
    }
    return work;
}

void lay_out_columns(walk &work) {
    const ev_signature &signature = *work.forest->signature;
    work.levels = 0;
    for (size_t index = 0; index < signature.input_count; index++) {
        const ev_field &field = signature.inputs[index];
        ev_cuts cuts = work.forest->cuts[index];
        bool is_category = field.type == EV_CATEGORY;
        work.columns[index] = {work.place(cuts.values, cuts.count),
                               uint32_t(is_category ? field.level_count : cuts.count),
                               uint32_t(work.levels), is_category};
        work.levels += field.level_count;
    }
}

/* As many trees as the budget allows, and at least one. Returns their number. */
size_t lay_out_trees(walk &work) {
    size_t count = 0;
    for (; work.first_tree + count < work.forest->tree_count; count++) {
        const ev_tree &tree = work.forest->trees[work.first_tree + count];
        size_t bytes = work.levels + tree.split_count * sizeof(ev_tree_split) +
                       tree.part_count * sizeof(ev_leaf_part);
        if (count > 0 && work.bytes + bytes > work.budget) {
            break;
        }
        work.trees[count] = {work.place(tree.stored, work.levels),
                             work.place(tree.splits, tree.split_count),
                             work.place(tree.parts, tree.part_count), tree.root};
        work.depths += tree.depth + 1;
    }
    return count;
}

/* Others may hold much of the device, so a batch that does not fit is halved. */
bool begin_batch(walk &work, ev_cuda_stream *stream, ev_error *error) {
    const ev_signature &signature = *work.forest->signature;
    for (;; work.budget = work.bytes / 2) {
        work.segment_count = work.bytes = work.bytes_sent = work.depths = work.next_row = 0;
        lay_out_columns(work);
        size_t count = lay_out_trees(work);
        auto columns = work.place(work.columns, signature.input_count);
        auto trees = work.place(work.trees, count);
        char *memory = nullptr;
        if (allocate(stream, work.bytes, &memory, error)) {
            work.on_gpu = {memory, columns.in(memory),    trees.in(memory),
                           count,  signature.class_count, ev_output_count(&signature)};
            return true;
        }
        if (error->code != EV_ERR_NO_MEMORY || count == 1) {
            return false;
        }
    }
}

/* The part of a batch that one half holds. */
struct window {
    const walk *work;
    size_t start;
    size_t bytes;
    char *half;
};

bool fill_piece(void *context, size_t index, ev_error *) {
    const auto &[work, window_start, bytes, half] = *static_cast<const window *>(context);
    size_t start = window_start + index * piece_bytes;
    size_t end = ev_min_size(start + piece_bytes, window_start + bytes);
    const segment *first = work->segments;
    const segment *last = first + work->segment_count;
    const segment *next = std::partition_point(
        first, last, [start](const segment &part) { return part.offset + part.bytes <= start; });
    for (; next < last && next->offset < end; next++) {
        size_t from = ev_max_size(start, next->offset);
        memcpy(half + (from - window_start),
               static_cast<const char *>(next->source) + (from - next->offset),
               ev_min_size(end, next->offset + next->bytes) - from);
    }
    return true;
}

bool send_trees(walk &work, ev_cuda_stream *stream, double deadline, ev_error *error) {
    size_t most = ev_min_size(half_bytes, work.bytes);
    bool ok = prepare(stream, 2 * most, 0, error);
    for (size_t turn = 0; ok && work.bytes_sent < work.bytes; turn++) {
        window next{&work, work.bytes_sent, ev_min_size(most, work.bytes - work.bytes_sent),
                    stream->pinned + turn % 2 * most};
        ok = ev_parallel_for(groups_of(piece_bytes, next.bytes), fill_piece, &next, error) &&
             finish(stream, true, error) &&
             upload(stream, work.on_gpu.memory + next.start, next.half, next.bytes, error);
        work.bytes_sent += next.bytes;
        if (ev_clock_seconds() > deadline) {
            break;
        }
    }
    return finish(stream, ok, error);
}

struct chunk {
    const walk *work;
    const ev_gpu_prediction *prediction;
    size_t first;
    size_t count;
    size_t stride;
    double *cells; /* in a half */
    double *sums;

    size_t sum_bytes() const {
        return count * work->on_gpu.width * sizeof(double);
    }

    double *outputs() const {
        return prediction->outputs + first * work->on_gpu.width;
    }

    size_t pieces_per_column() const {
        return groups_of(piece_bytes, count * sizeof(double));
    }
};

bool stage_piece(void *context, size_t index, ev_error *) {
    const auto &rows = *static_cast<const chunk *>(context);
    constexpr size_t piece_rows = piece_bytes / sizeof(double);
    size_t place = index / rows.pieces_per_column();
    size_t row = index % rows.pieces_per_column() * piece_rows;
    size_t count = ev_min_size(piece_rows, rows.count - row);
    const ev_column &column = rows.prediction->table->columns[place];
    double *to = rows.cells + place * rows.stride;
    if (rows.work->columns[place].is_category) {
        std::copy_n(column.codes + rows.first + row, count, reinterpret_cast<int32_t *>(to) + row);
    } else {
        std::copy_n(column.numbers + rows.first + row, count, to + row);
    }
    return true;
}

bool stage(chunk &rows, ev_error *error) {
    size_t columns = rows.work->forest->signature->input_count;
    if (rows.work->first_tree > 0) {
        ev_parallel_copy(rows.sums, rows.outputs(), rows.sum_bytes());
    }
    return ev_parallel_for(columns * rows.pieces_per_column(), stage_piece, &rows, error);
}

void collect(const chunk &rows) {
    if (rows.count > 0) {
        ev_parallel_copy(rows.outputs(), rows.sums, rows.sum_bytes());
    }
}

bool queue_trees(const walk &work, ev_cuda_stream *stream, const walked_rows &rows,
                 ev_error *error) {
    size_t tiles = groups_of(walk_threads, rows.count);
    size_t columns = work.forest->signature->input_count;
    bool ok = launch(stream, rank_cells, {tiles * columns, walk_threads}, error, work.on_gpu, rows);
    for (size_t done = 0; ok && done < work.on_gpu.count; done += trees_per_launch) {
        walked_trees some = work.on_gpu;
        some.trees += done;
        some.count = ev_min_size(trees_per_launch, some.count - done);
        bool ends = work.first_tree + done + some.count == work.forest->tree_count;
        ok = launch(stream, find_leaves, {tiles * some.count, walk_threads}, error, some, rows) &&
             launch(stream, add_leaves, {tiles, walk_threads}, error, some, rows,
                    ends ? double(work.forest->tree_count) : 1.0);
    }
    return ok;
}

bool queue_chunk(const chunk &staged, walked_rows rows, ev_error *error) {
    const walk &work = *staged.work;
    ev_cuda_stream *stream = staged.prediction->stream->cuda;
    size_t cells = work.forest->signature->input_count * rows.stride;
    size_t bytes = staged.sum_bytes();
    rows.count = staged.count;
    return upload(stream, rows.cells, staged.cells, cells * sizeof(double), error) &&
           (work.first_tree == 0 ? zero(stream, rows.sums, bytes, error)
                                 : upload(stream, rows.sums, staged.sums, bytes, error)) &&
           queue_trees(work, stream, rows, error) &&
           download(stream, staged.sums, rows.sums, bytes, error);
}

/* The table is shared evenly among as few chunks as will hold it. */
size_t choose_stride(const walk &work, size_t rows) {
    size_t row_bytes = (work.forest->signature->input_count + work.on_gpu.width) * sizeof(double);
    size_t fitting =
        ev_min_size(half_bytes / row_bytes, most_chunk_visits / ev_max_size(work.depths, 1));
    size_t most =
        std::clamp(fitting / warp_lanes * warp_lanes, size_t{warp_lanes}, most_chunk_rows);
    return groups_of(warp_lanes, groups_of(groups_of(most, rows), rows)) * warp_lanes;
}

bool walk_rows(walk &work, const ev_gpu_prediction &prediction, double deadline, ev_error *error) {
    ev_cuda_stream *stream = prediction.stream->cuda;
    size_t total = prediction.table->rows;
    size_t stride = choose_stride(work, total);
    size_t cells = work.forest->signature->input_count * stride;
    size_t half = cells + work.on_gpu.width * stride;
    layout on_gpu;
    auto received = on_gpu.add<double>(half);
    auto ranks = on_gpu.add<uint32_t>(cells);
    auto leaves = on_gpu.add<uint32_t>(ev_min_size(trees_per_launch, work.on_gpu.count) * stride);
    if (!prepare(stream, 2 * half * sizeof(double), on_gpu.bytes, error)) {
        return false;
    }
    char *gpu = stream->scratch;
    walked_rows rows{
        0, stride, received.in(gpu), ranks.in(gpu), leaves.in(gpu), received.in(gpu) + cells};
    chunk before{};
    bool ok = true;
    for (size_t turn = 0; ok && work.next_row < total; turn++) {
        double *pinned = reinterpret_cast<double *>(stream->pinned) + turn % 2 * half;
        chunk next{&work,  &prediction, work.next_row, ev_min_size(stride, total - work.next_row),
                   stride, pinned,      pinned + cells};
        ok = stage(next, error) && finish(stream, true, error) && queue_chunk(next, rows, error);
        if (ok) {
            collect(before);
        }
        before = next;
        work.next_row += next.count;
        if (ev_clock_seconds() > deadline) {
            break;
        }
    }
    if (!finish(stream, ok, error)) {
        return false;
    }
    collect(before);
    return true;
}

bool advance(walk &work, ev_gpu_prediction &prediction, ev_error *error) {
    ev_cuda_stream *stream = prediction.stream->cuda;
    double deadline = ev_clock_seconds() + call_seconds;
    if (!prepare(stream, 0, 0, error) ||
        (!work.on_gpu.memory && !begin_batch(work, stream, error))) {
        return false;
    }
    if (work.bytes_sent < work.bytes) {
        return send_trees(work, stream, deadline, error);
    }
    if (!walk_rows(work, prediction, deadline, error)) {
        return false;
    }
    if (work.is_last()) {
        prediction.rows_done = work.next_row;
    } else if (work.next_row == prediction.table->rows) {
        release(work.ordinal, work.on_gpu.memory);
        work.first_tree += work.on_gpu.count;
        work.on_gpu = {};
    }
    return true;
}

} // namespace
} // namespace ev

bool ev_forest_advance_on_gpu(const void *model, ev_gpu_prediction *prediction, ev_error *error) {
    if (!prediction->kept) {
        prediction->kept =
            ev::open_walk(static_cast<const ev_forest *>(model), prediction->stream->device, error);
    }
    return prediction->kept &&
           ev::advance(*static_cast<ev::walk *>(prediction->kept), *prediction, error);
}

void ev_forest_release_gpu(void *kept) {
    auto *work = static_cast<ev::walk *>(kept);
    ev::release(work->ordinal, work->on_gpu.memory);
    free(work->columns);
    free(work->trees);
    free(work->segments);
    free(work);
}
