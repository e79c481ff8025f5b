/* The GPU's side of formula_sum.h. Only the columns that the formulas use are sent, a chunk of rows
 * at a time, so memory does not grow with the table. The pinned buffer has two halves: while the
 * GPU has one, the host's threads take the outputs from the other and put the next columns there.
 */
#include "predict_kernels.cuh"

#include "evolvd/parallel.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace ev {
namespace {

constexpr size_t chunk_pinned_bytes = size_t{8} << 20U;
constexpr size_t chunk_slot_bytes = size_t{128} << 20U;
constexpr size_t copied_together_bytes = size_t{128} << 10U;

struct prediction {
    ev_cuda_stream *stream;
    const ev_formula_sum *sum;
    const ev_table *table;
    size_t first;
    size_t count;
    double *outputs;

    size_t *places;  /* for each of the table's columns, 1 + its place in a chunk, or 0 */
    size_t *sources; /* for each of a chunk's columns, its place in the table */
    size_t columns;
    size_t nodes;
    size_t entries;
    size_t slots;

    size_t stride; /* the rows of a full chunk */
    gpu_sum on_gpu;
    double *halves[2]; /* a chunk's columns, and then its outputs */
    double *received;  /* the same in GPU memory */
    double *stacks;

    size_t rows_in(size_t chunk) const {
        return ev_min_size(stride, count - chunk * stride);
    }
};

bool reads_column(const ev_node &node) {
    return node.op > EV_OP_CONSTANT && (node.op != EV_LEAF_LOOKUP || node.entry_count > 0);
}

bool measure(prediction &work, ev_error *error) {
    for (size_t term = 0; term < work.sum->count; term++) {
        const ev_formula &formula = work.sum->formulas[term];
        size_t depth = ev_formula_depth(&formula);
        if (depth == 0) {
            return EV_FAIL(error, EV_ERR_INTERNAL, "a formula is not well formed");
        }
        work.slots += ev_max_size(depth - 1, 1);
        work.nodes += formula.length;
        work.entries += formula.entry_count;
        for (const ev_node *node = formula.nodes; node < formula.nodes + formula.length; node++) {
            if (reads_column(*node) && work.places[node->column] == 0) {
                work.sources[work.columns++] = node->column;
                work.places[node->column] = work.columns;
            }
        }
    }
    size_t fitting = ev_min_size(chunk_pinned_bytes / (work.columns + work.sum->width),
                                 chunk_slot_bytes / ev_max_size(work.slots, 1)) /
                     sizeof(double);
    work.stride = groups_of(warp_lanes, std::clamp(fitting, size_t{1}, work.count)) * warp_lanes;
    return work.entries <= UINT32_MAX ||
           EV_FAIL(error, EV_ERR_TOO_LARGE, "the model's lookups are too long for a GPU");
}

/* See gpu_sum. */
ev_node translate(const prediction &work, ev_node node, size_t entries_before) {
    if (!reads_column(node)) {
        return node.op == EV_LEAF_LOOKUP ? ev_node{EV_OP_CONSTANT, 0, 0, 0, 0, 0} : node;
    }
    if (node.op == EV_LEAF_NUMBER) {
        node.op = EV_LEAF_FILLED;
        node.value = work.sum->fills[node.column];
    } else if (node.op == EV_LEAF_MISSING &&
               work.table->columns[node.column].field.type == EV_CATEGORY) {
        node.op = EV_LEAF_LEVEL;
        node.level = EV_MISSING_CODE;
    }
    node.first_entry += uint32_t(entries_before);
    node.column = uint32_t(work.places[node.column] - 1);
    return node;
}

void write_terms(const prediction &work, term_entry *terms, ev_node *nodes,
                 ev_lookup_entry *entries) {
    const ev_formula_sum &sum = *work.sum;
    size_t nodes_before = 0;
    size_t entries_before = 0;
    size_t slots_before = 0;
    for (size_t term = 0; term < sum.count; term++) {
        const ev_formula &formula = sum.formulas[term];
        terms[term] = {nodes_before, formula.length, slots_before,
                       sum.links ? sum.links[term] : ev_link{}};
        for (size_t at = 0; at < formula.length; at++) {
            nodes[nodes_before++] = translate(work, formula.nodes[at], entries_before);
        }
        std::copy_n(formula.entries, formula.entry_count, entries + entries_before);
        entries_before += formula.entry_count;
        slots_before += ev_max_size(ev_formula_depth(&formula) - 1, 1);
    }
}

/* Lays out both buffers, and queues the copy of the sum. */
bool send_sum(prediction &work, ev_error *error) {
    const ev_formula_sum &sum = *work.sum;
    layout sent;
    auto terms = sent.add<term_entry>(sum.count);
    auto nodes = sent.add<ev_node>(work.nodes);
    auto entries = sent.add<ev_lookup_entry>(work.entries);
    auto weights = sent.add<double>(sum.count * sum.width);
    auto intercepts = sent.add<double>(sum.width);
    size_t chunk_doubles = (work.columns + sum.width) * work.stride;
    layout on_host = sent;
    auto halves = on_host.add<double>(2 * chunk_doubles);
    layout on_gpu = sent;
    auto received = on_gpu.add<double>(chunk_doubles);
    auto stacks = on_gpu.add<double>(work.slots * work.stride);
    if (!prepare(work.stream, on_host.bytes, on_gpu.bytes, error)) {
        return false;
    }
    char *host = work.stream->pinned;
    char *gpu = work.stream->scratch;
    write_terms(work, terms.in(host), nodes.in(host), entries.in(host));
    std::copy_n(sum.weights, sum.count * sum.width, weights.in(host));
    std::copy_n(sum.intercepts, sum.width, intercepts.in(host));
    work.on_gpu = {sum.count,          sum.width,       terms.in(gpu),
                   nodes.in(gpu),      entries.in(gpu), weights.in(gpu),
                   intercepts.in(gpu), sum.hardness,    sum.links != nullptr};
    work.halves[0] = halves.in(host);
    work.halves[1] = halves.in(host) + chunk_doubles;
    work.received = received.in(gpu);
    work.stacks = stacks.in(gpu);
    return upload(work.stream, gpu, host, sent.bytes, error);
}

struct transfer {
    const prediction *work;
    size_t chunk;
    size_t piece_rows;
    size_t column_pieces;
};

bool stage_piece(void *context, size_t index, ev_error *) {
    const auto &[work, chunk, piece_rows, column_pieces] = *static_cast<const transfer *>(context);
    size_t place = index / column_pieces;
    size_t row = index % column_pieces * piece_rows;
    size_t rows = ev_min_size(piece_rows, work->rows_in(chunk) - row);
    size_t first = work->first + chunk * work->stride + row;
    const ev_column &column = work->table->columns[work->sources[place]];
    double *to = work->halves[chunk % 2] + place * work->stride;
    if (column.field.type == EV_CATEGORY) {
        memcpy(reinterpret_cast<int32_t *>(to) + row, column.codes + first, rows * sizeof(int32_t));
    } else {
        memcpy(to + row, column.numbers + first, rows * sizeof(double));
    }
    return true;
}

bool stage(const prediction &work, size_t chunk, ev_error *error) {
    size_t piece_rows = copied_together_bytes / sizeof(double);
    transfer all{&work, chunk, piece_rows, groups_of(piece_rows, work.rows_in(chunk))};
    return ev_parallel_for(work.columns * all.column_pieces, stage_piece, &all, error);
}

bool collect_piece(void *context, size_t index, ev_error *) {
    const auto &all = *static_cast<const transfer *>(context);
    const prediction &work = *all.work;
    size_t width = work.sum->width;
    size_t row = index * all.piece_rows;
    size_t rows = ev_min_size(all.piece_rows, work.rows_in(all.chunk) - row);
    std::copy_n(work.halves[all.chunk % 2] + work.columns * work.stride + row * width, rows * width,
                work.outputs + (all.chunk * work.stride + row) * width);
    return true;
}

bool collect(const prediction &work, size_t chunk, ev_error *error) {
    size_t piece_rows = groups_of(work.sum->width * sizeof(double), copied_together_bytes);
    transfer all{&work, chunk, piece_rows, 0};
    return ev_parallel_for(groups_of(piece_rows, work.rows_in(chunk)), collect_piece, &all, error);
}

bool queue_chunk(const prediction &work, size_t index, ev_error *error) {
    ev_cuda_stream *stream = work.stream;
    const gpu_sum &sum = work.on_gpu;
    size_t cells = work.columns * work.stride;
    double *half = work.halves[index % 2];
    gpu_chunk chunk{work.rows_in(index), work.stride, work.received, work.stacks,
                    work.received + cells};
    size_t tiles = groups_of(predict_threads, chunk.rows);
    size_t term_blocks = groups_of(thread_rows, tiles) * sum.count;
    return upload(stream, work.received, half, cells * sizeof(double), error) &&
           (sum.count == 0 ||
            launch(stream, evaluate_terms, {term_blocks, predict_threads}, error, sum, chunk)) &&
           launch(stream, add_terms, {tiles * sum.width, predict_threads}, error, sum, chunk) &&
           (!work.sum->softmax ||
            launch(stream, take_softmax, {tiles, predict_threads}, error, sum.width, chunk)) &&
           download(stream, half + cells, chunk.outputs, chunk.rows * sum.width * sizeof(double),
                    error);
}

bool predict_chunks(prediction &work, ev_error *error) {
    size_t chunks = groups_of(work.stride, work.count);
    bool ok = finish(work.stream, send_sum(work, error) && stage(work, 0, error), error);
    for (size_t chunk = 0; ok && chunk < chunks; chunk++) {
        ok = queue_chunk(work, chunk, error) && (chunk == 0 || collect(work, chunk - 1, error)) &&
             (chunk + 1 == chunks || stage(work, chunk + 1, error));
        ok = finish(work.stream, ok, error);
    }
    return ok && collect(work, chunks - 1, error);
}

} // namespace
} // namespace ev

bool ev_formula_sum_predict_on_gpu(ev_stream *stream, const ev_formula_sum *sum,
                                   const ev_table *table, size_t first, size_t count,
                                   double *outputs, ev_error *error) {
    if (count == 0) {
        return true;
    }
    ev::prediction work{};
    work.stream = stream->cuda;
    work.sum = sum;
    work.table = table;
    work.first = first;
    work.count = count;
    work.outputs = outputs;
    work.places = EV_NEW(size_t, table->column_count, error);
    work.sources = EV_NEW(size_t, table->column_count, error);
    bool ok = work.places && work.sources && measure(work, error) && predict_chunks(work, error);
    free(work.places);
    free(work.sources);
    return ok;
}
