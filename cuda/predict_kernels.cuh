/* The kernels behind ev_formula_sum_predict_on_gpu. In all of them a thread has one row. */
#ifndef EVOLVD_CUDA_PREDICT_KERNELS_CUH
#define EVOLVD_CUDA_PREDICT_KERNELS_CUH

#include "evolvd/formula_sum.h"
#include "stream.cuh"

namespace ev {

constexpr unsigned predict_threads = 128;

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

/* Some rows. Each column and each slot has room for `stride` doubles; codes use half of it. */
struct gpu_chunk {
    size_t rows;
    size_t stride;
    const double *columns;
    double *slots;
    double *outputs; /* [row * width + output] */
};

__device__ inline double apply(uint32_t op, double a, double b) {
    switch (op) {
#define EV_OPERATOR_CASE(id, name, arity, value) \
    case EV_OP_##id:                             \
        return value;
        EV_OPERATOR_LIST(EV_OPERATOR_CASE)
#undef EV_OPERATOR_CASE
    default:
        return NAN;
    }
}

__device__ inline bool is_binary(uint32_t op) {
#define EV_OPERATOR_BIT(id, name, arity, value) | unsigned((arity) == 2) << unsigned(EV_OP_##id)
    constexpr unsigned binary = 0U EV_OPERATOR_LIST(EV_OPERATOR_BIT);
#undef EV_OPERATOR_BIT
    return (binary >> op & 1U) != 0;
}

__device__ inline double leaf_value(const gpu_sum &sum, const gpu_chunk &chunk, const ev_node &node,
                                    size_t row) {
    if (node.op == EV_OP_CONSTANT) {
        return node.value;
    }
    const double *numbers = chunk.columns + node.column * chunk.stride;
    if (node.op == EV_LEAF_FILLED) {
        return isnan(numbers[row]) ? node.value : numbers[row];
    }
    if (node.op == EV_LEAF_MISSING) {
        return isnan(numbers[row]) ? 1 : 0;
    }
    int32_t code = reinterpret_cast<const int32_t *>(numbers)[row];
    if (node.op == EV_LEAF_LEVEL) {
        return code == node.level ? 1 : 0;
    }
    return ev_look_up(sum.entries + node.first_entry, node.entry_count, code);
}

/* A block has one formula. The top of the stack is in a register, and a leaf that a binary operator
 * follows is never pushed. */
__global__ void evaluate_terms(gpu_sum sum, gpu_chunk chunk) {
    size_t row = size_t{blockIdx.x / unsigned(sum.count)} * predict_threads + threadIdx.x;
    if (row >= chunk.rows) {
        return;
    }
    term_entry term = sum.terms[blockIdx.x % unsigned(sum.count)];
    const ev_node *node = sum.nodes + term.first_node;
    const ev_node *end = node + term.length;
    double *free_slot = chunk.slots + term.first_slot * chunk.stride + row;
    double top = leaf_value(sum, chunk, *node, row);
    while (++node < end) {
        double a = top;
        double b = top;
        if (node->op >= EV_OPERATOR_COUNT) {
            b = leaf_value(sum, chunk, *node, row);
            if (!is_binary(node[1].op)) {
                *free_slot = top;
                free_slot += chunk.stride;
                top = b;
                continue;
            }
            node++;
        } else if (is_binary(node->op)) {
            free_slot -= chunk.stride;
            a = *free_slot;
        }
        top = apply(node->op, a, b);
    }
    top = ev_made_finite(top);
    *free_slot = sum.votes ? ev_vote(term.link, sum.hardness, top) : top;
}

/* A block has one output, and adds its terms in the CPU's order. */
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
