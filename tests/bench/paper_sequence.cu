/* For each program in turn: interpret its postfix form with a thread for each row and store the
 * outputs; find their range; count what each threshold accepts. To be fair to it, it has the fused
 * kernel's operators, and nothing waits for the GPU until the last program. */
#include "paper_sequence.h"

#include "evolvd/memory.h"
#include "interpret.cuh"

#include <algorithm>
#include <cstdlib>

namespace {
using namespace ev;

struct plain_rows {
    int ordinal;
    ev_feature_matrix matrix;
    char *values;
};

struct tally {
    uint32_t highest;
    uint32_t highest_negated;
    uint32_t accepted[EV_SIDES][EV_PAPER_THRESHOLDS];
};

constexpr unsigned block_threads = 256;

/* NOLINTBEGIN(clang-analyzer-core.*): a well-formed program reads only what it has pushed */
__global__ void evaluate(const ev_gene *genes, unsigned length, const float *values, size_t rows,
                         float *outputs) {
    size_t row = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (row >= rows) {
        return;
    }
    float stack[EV_PROGRAM_MAX_NODES / 2 + 1];
    int top = -1;
    for (unsigned at = 0; at < length; at++) {
        ev_gene gene = genes[at];
#define BINARY(id)                                         \
    case EV_OP_##id:                                       \
        top--;                                             \
        stack[top] = step::id(stack[top], stack[top + 1]); \
        break
#define UNARY(id)                          \
    case EV_OP_##id:                       \
        stack[top] = step::id(stack[top]); \
        break
        switch (gene.op) {
        case EV_OP_FEATURE:
            stack[++top] = values[gene.feature * rows + row];
            break;
        case EV_OP_CONSTANT:
            stack[++top] = gene.constant;
            break;
            BINARY(ADD);
            BINARY(SUB);
            BINARY(MUL);
            BINARY(DIV);
            UNARY(SIN);
            UNARY(COS);
            UNARY(LOG);
            UNARY(SQRT);
        default: /* not in the reference workload */
            stack[top] = NAN;
        }
    }
    outputs[row] = stack[0];
}
/* NOLINTEND(clang-analyzer-core.*) */

__global__ void find_range(const float *outputs, size_t rows, tally *result) {
    float low = INFINITY;
    float high = -INFINITY;
    for (size_t row = blockIdx.x * blockDim.x + threadIdx.x; row < rows;
         row += gridDim.x * blockDim.x) {
        if (isfinite(outputs[row])) {
            low = fminf(low, outputs[row]);
            high = fmaxf(high, outputs[row]);
        }
    }
    low = warp_min(low);
    high = warp_max(high);
    if (lane_index() == 0) {
        atomicMax(&result->highest, to_ordered_bits(high));
        atomicMax(&result->highest_negated, to_ordered_bits(-low));
    }
}

__global__ void count_accepted(const float *outputs, const uint8_t *row_sides, size_t rows,
                               tally *result) {
    __shared__ uint32_t block_counts[EV_SIDES * EV_PAPER_THRESHOLDS];
    if (threadIdx.x < EV_SIDES * EV_PAPER_THRESHOLDS) {
        block_counts[threadIdx.x] = 0;
    }
    __syncthreads();
    float low = -from_ordered_bits(result->highest_negated);
    float span = from_ordered_bits(result->highest) - low;
    uint32_t counts[EV_SIDES * EV_PAPER_THRESHOLDS] = {};
    for (size_t row = blockIdx.x * blockDim.x + threadIdx.x; row < rows;
         row += gridDim.x * blockDim.x) {
        float scaled = fmaxf((outputs[row] - low) / span, 0);
        bool positive = row_sides[row] == EV_POSITIVE;
        EV_EACH_ROW(tenths, EV_PAPER_THRESHOLDS) {
            bool accepted = scaled >= float(tenths) / 10;
            counts[tenths] += accepted && !positive;
            counts[EV_PAPER_THRESHOLDS + tenths] += accepted && positive;
        }
    }
    EV_EACH_ROW(index, EV_SIDES * EV_PAPER_THRESHOLDS) {
        uint32_t count = warp_sum(counts[index]);
        if (lane_index() == 0) {
            atomicAdd(&block_counts[index], count);
        }
    }
    __syncthreads();
    if (threadIdx.x < EV_SIDES * EV_PAPER_THRESHOLDS) {
        atomicAdd(&result->accepted[0][0] + threadIdx.x, block_counts[threadIdx.x]);
    }
}

double sum_trapezoids(const tally &result) {
    const uint32_t *negatives = result.accepted[EV_NEGATIVE];
    const uint32_t *positives = result.accepted[EV_POSITIVE];
    constexpr int last = EV_PAPER_THRESHOLDS - 1;
    double area = double(negatives[last]) * positives[last] / 2;
    for (int at = 0; at < last; at++) {
        area += double(negatives[at] - negatives[at + 1]) * (positives[at] + positives[at + 1]) / 2;
    }
    return area / negatives[0] / positives[0];
}

bool score(ev_stream *caller, const ev_gp_rows *handle, const int8_t *sides, ev_auc_method,
           const ev_program *programs, size_t count, double *aucs, ev_error *error) {
    ev_cuda_stream *stream = caller->cuda;
    const auto &rows = *reinterpret_cast<const plain_rows *>(handle);
    const ev_feature_matrix &matrix = rows.matrix;
    layout sent;
    auto genes = sent.add<ev_gene>(count * EV_PROGRAM_MAX_NODES);
    auto row_sides = sent.add<uint8_t>(matrix.rows);
    auto tallies = sent.add<tally>(count);
    layout on_gpu = sent;
    auto outputs = on_gpu.add<float>(matrix.rows);
    if (!prepare(stream, sent.bytes, on_gpu.bytes, error)) {
        return false;
    }
    char *host = stream->pinned;
    char *gpu = stream->scratch;
    for (size_t label = 0; label < matrix.class_count; label++) {
        std::fill(row_sides.in(host) + matrix.class_starts[label],
                  row_sides.in(host) + matrix.class_starts[label + 1], sides[label] > 0);
    }
    for (size_t index = 0; index < count; index++) {
        std::copy_n(programs[index].genes, programs[index].length,
                    genes.in(host) + index * EV_PROGRAM_MAX_NODES);
        tallies.in(host)[index] = {};
    }
    bool ok = upload(stream, gpu, host, sent.bytes, error);
    launch_shape by_row{groups_of(block_threads, matrix.rows), block_threads};
    launch_shape by_stride{2 * size_t(stream->multiprocessors), block_threads};
    for (size_t index = 0; ok && index < count; index++) {
        tally *result = tallies.in(gpu) + index;
        ok = launch(stream, evaluate, by_row, error, genes.in(gpu) + index * EV_PROGRAM_MAX_NODES,
                    unsigned(programs[index].length), reinterpret_cast<float *>(rows.values),
                    matrix.rows, outputs.in(gpu)) &&
             launch(stream, find_range, by_stride, error, outputs.in(gpu), matrix.rows, result) &&
             launch(stream, count_accepted, by_stride, error, outputs.in(gpu), row_sides.in(gpu),
                    matrix.rows, result);
    }
    ok = ok && EV_CUDA(cudaMemcpyAsync(tallies.in(host), tallies.in(gpu), count * sizeof(tally),
                                       cudaMemcpyDeviceToHost, stream->handle),
                       error);
    if (!finish(stream, ok, error)) {
        return false;
    }
    std::transform(tallies.in(host), tallies.in(host) + count, aucs, sum_trapezoids);
    return true;
}

void close_rows(ev_gp_rows *handle) {
    if (auto *rows = reinterpret_cast<plain_rows *>(handle)) {
        release(rows->ordinal, rows->values);
        free(rows);
    }
}

ev_gp_rows *open_rows(ev_stream *caller, const ev_feature_matrix *matrix, ev_error *error) {
    ev_cuda_stream *stream = caller->cuda;
    plain_rows *rows = EV_NEW(plain_rows, 1, error);
    if (!rows) {
        return nullptr;
    }
    *rows = {stream->ordinal, *matrix, nullptr};
    size_t bytes = matrix->rows * matrix->features * sizeof(float);
    bool queued = prepare(stream, 0, 0, error) && allocate(stream, bytes, &rows->values, error) &&
                  upload(stream, rows->values, matrix->values, bytes, error);
    auto *handle = reinterpret_cast<ev_gp_rows *>(rows);
    if (!finish(stream, queued, error)) {
        close_rows(handle);
        return nullptr;
    }
    return handle;
}

} // namespace

const ev_gp_kernels *paper_sequence_kernels(void) {
    static const ev_gp_kernels kernels = {open_rows, close_rows, score,  nullptr,
                                          nullptr,   nullptr,    nullptr};
    return &kernels;
}
