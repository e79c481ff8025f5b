/* The kernels behind ev_formula_sum_predict_on_gpu. */
#ifndef EVOLVD_CUDA_PREDICT_KERNELS_CUH
#define EVOLVD_CUDA_PREDICT_KERNELS_CUH

#include "evolvd/formula_sum.h"
#include "stream.cuh"

namespace ev {

constexpr unsigned predict_threads = 128;

/* Neighbouring rows that share the cost of decoding a node, and whose loads wait together. */
constexpr unsigned thread_rows = 4;

template <typename Cell> struct alignas(16) row_cells { Cell at[thread_rows]; };
using row_values = row_cells<double>;

struct term_entry {
    size_t first_node;
    size_t length;
    size_t first_slot; /* where its value goes; its stack grows from there */
    ev_link link;
};

/* A sum in GPU memory. Its nodes number the chunk's columns and all the sum's lookup entries, and
 * have no EV_LEAF_NUMBER. EV_LEAF_MISSING is left for numbers alone. */
struct gpu_sum {
    size_t count;
    size_t width;
    const term_entry *terms;
    const ev_node *nodes;
    const ev_lookup_entry *entries;
    const double *weights;
    const double *intercepts;
    double hardness;
    bool votes;
};

/* Some rows. Each column and each slot has room for `stride` doubles, a multiple of `thread_rows`;
 * codes use half of it. Cells past the last row may hold anything. */
struct gpu_chunk {
    size_t rows;
    size_t stride;
    const double *columns;
    double *slots;
    double *outputs; /* [row * width + output] */
};

template <typename Function> __device__ row_values each_row(Function value_at) {
    row_values values;
#pragma unroll
    for (unsigned row = 0; row < thread_rows; row++) {
        values.at[row] = value_at(row);
    }
    return values;
}

template <uint32_t Op> __device__ row_values apply(const row_values &a, const row_values &b) {
    return each_row([&](unsigned row) { return ev_op_apply(Op, a.at[row], b.at[row]); });
}

__device__ inline row_values apply(uint32_t op, const row_values &a, const row_values &b) {
    switch (op) {
#define EV_OPERATOR_CASE(id, name, arity, value) \
    case EV_OP_##id:                             \
        return apply<EV_OP_##id>(a, b);
        EV_OPERATOR_LIST(EV_OPERATOR_CASE)
#undef EV_OPERATOR_CASE
    default:
        return a;
    }
}

__device__ inline bool is_binary(uint32_t op) {
#define EV_OPERATOR_BIT(id, name, arity, value) | unsigned((arity) == 2) << unsigned(EV_OP_##id)
    constexpr unsigned binary = 0U EV_OPERATOR_LIST(EV_OPERATOR_BIT);
#undef EV_OPERATOR_BIT
    return (binary >> op & 1U) != 0;
}

/* For the `group`th few rows of the chunk. */
__device__ inline row_values leaf_values(const gpu_sum &sum, const gpu_chunk &chunk,
                                         const ev_node &node, size_t group) {
    if (node.op == EV_OP_CONSTANT) {
        return each_row([&](unsigned) { return node.value; });
    }
    const double *column = chunk.columns + node.column * chunk.stride;
    if (node.op == EV_LEAF_FILLED || node.op == EV_LEAF_MISSING) {
        row_values cells = reinterpret_cast<const row_values *>(column)[group];
        if (node.op == EV_LEAF_MISSING) {
            return each_row([&](unsigned row) { return isnan(cells.at[row]) ? 1 : 0; });
        }
        double fill = node.value;
        return each_row([&](unsigned row) { return isnan(cells.at[row]) ? fill : cells.at[row]; });
    }
    auto codes = reinterpret_cast<const row_cells<int32_t> *>(column)[group];
    if (node.op == EV_LEAF_LEVEL) {
        return each_row([&](unsigned row) { return codes.at[row] == node.level ? 1 : 0; });
    }
    return each_row([&](unsigned row) {
        return ev_look_up(sum.entries + node.first_entry, node.entry_count, codes.at[row]);
    });
}

/* A block has one formula. The top of the stack is in registers, and a leaf that a binary operator
 * follows is never pushed. */
__global__ void evaluate_terms(gpu_sum sum, gpu_chunk chunk) {
    size_t group = size_t{blockIdx.x / unsigned(sum.count)} * predict_threads + threadIdx.x;
    if (group * thread_rows >= chunk.rows) {
        return;
    }
    term_entry term = sum.terms[blockIdx.x % unsigned(sum.count)];
    const ev_node *node = sum.nodes + term.first_node;
    const ev_node *end = node + term.length;
    size_t slot_groups = chunk.stride / thread_rows;
    auto *free_slot =
        reinterpret_cast<row_values *>(chunk.slots) + term.first_slot * slot_groups + group;
    row_values top = leaf_values(sum, chunk, *node, group);
    while (++node < end) {
        row_values a = top;
        row_values b = top;
        if (node->op >= EV_OPERATOR_COUNT) {
            b = leaf_values(sum, chunk, *node, group);
            if (!is_binary(node[1].op)) {
                *free_slot = top;
                free_slot += slot_groups;
                top = b;
                continue;
            }
            node++;
        } else if (is_binary(node->op)) {
            free_slot -= slot_groups;
            a = *free_slot;
        }
        top = apply(node->op, a, b);
    }
    *free_slot = each_row([&](unsigned row) {
        double value = ev_made_finite(top.at[row]);
        return sum.votes ? ev_vote(term.link, sum.hardness, value) : value;
    });
}

/* A block has one output. A thread has one row, and adds its terms in the CPU's order. */
__global__ void add_terms(gpu_sum sum, gpu_chunk chunk) {
    size_t output = blockIdx.x % sum.width;
    size_t row = blockIdx.x / sum.width * predict_threads + threadIdx.x;
    if (row >= chunk.rows) {
        return;
    }
    double score = sum.intercepts[output];
#pragma unroll 16
    for (size_t term = 0; term < sum.count; term++) {
        score += sum.weights[term * sum.width + output] *
                 chunk.slots[sum.terms[term].first_slot * chunk.stride + row];
    }
    chunk.outputs[row * sum.width + output] = ev_made_finite(score);
}

__global__ void take_softmax(size_t width, gpu_chunk chunk) {
    size_t row = size_t{blockIdx.x} * predict_threads + threadIdx.x;
    if (row >= chunk.rows) {
        return;
    }
    double *scores = chunk.outputs + row * width;
    double largest = scores[0];
    for (size_t output = 1; output < width; output++) {
        largest = fmax(largest, scores[output]);
    }
    double total = 0;
    for (size_t output = 0; output < width; output++) {
        scores[output] = exp(scores[output] - largest);
        total += scores[output];
    }
    for (size_t output = 0; output < width; output++) {
        scores[output] /= total;
    }
}

} // namespace ev
#endif
