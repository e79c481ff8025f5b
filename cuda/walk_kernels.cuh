/* The kernels behind ev_forest_advance_on_gpu. Finding leaves is apart from adding them, so that a
 * few rows still fill the device, and a row's sums are still made in the order of the trees. */
#ifndef EVOLVD_CUDA_WALK_KERNELS_CUH
#define EVOLVD_CUDA_WALK_KERNELS_CUH

#include "stream.cuh"

#include "evolvd/tree_walk.h"

namespace ev {
namespace {

constexpr unsigned walk_threads = 256;

/* A category's cell has this bit and its level's place among a tree's ranks, or else is missing. */
constexpr uint32_t level_bit = 1U << 31U;

struct walked_column {
    region<double> cuts;
    uint32_t count; /* of cuts, or of levels */
    uint32_t first_level;
    bool is_category;
};

struct walked_tree {
    region<uint8_t> levels;
    region<ev_tree_split> splits;
    region<ev_leaf_part> parts;
    uint32_t root;
};

/* Some trees, whose regions and whose columns' are in `memory`. */
struct walked_trees {
    char *memory;
    const walked_column *columns;
    const walked_tree *trees;
    size_t count;
    size_t classes;
    size_t width;
};

struct walked_rows {
    size_t count;
    size_t stride;
    double *cells;    /* [column * stride + row]; a category's codes fill half of its part */
    uint32_t *ranks;  /* the same */
    uint32_t *leaves; /* [tree * stride + row] */
    double *sums;     /* [row * width + output] */
};

/* Blocks take tiles of rows, first for one column or tree and then for the next. */
struct tile_place {
    size_t item;
    size_t row;
};

__device__ inline tile_place place_in(const walked_rows &rows) {
    auto tiles = unsigned(groups_of(walk_threads, rows.count));
    return {blockIdx.x / tiles, size_t{blockIdx.x % tiles} * walk_threads + threadIdx.x};
}

__global__ void rank_cells(walked_trees forest, walked_rows rows) {
    auto [index, row] = place_in(rows);
    if (row >= rows.count) {
        return;
    }
    walked_column column = forest.columns[index];
    const double *cells = rows.cells + index * rows.stride;
    uint32_t rank = 0;
    if (column.is_category) {
        uint32_t code = reinterpret_cast<const uint32_t *>(cells)[row];
        rank = code < column.count ? level_bit + column.first_level + code : EV_MISSING_RANK;
    } else {
        const auto *cuts = reinterpret_cast<const double *>(forest.memory + column.cuts.offset);
        rank = ev_rank_of(cuts, column.count, cells[row]);
    }
    rows.ranks[index * rows.stride + row] = rank;
}

/* The blocks that run together are in the same few trees, which so stay in the L2 cache. A split
 * is one load. */
__global__ void find_leaves(walked_trees forest, walked_rows rows) {
    static_assert(sizeof(ev_tree_split) == sizeof(uint4));
    auto [index, row] = place_in(rows);
    if (row >= rows.count) {
        return;
    }
    walked_tree tree = forest.trees[index];
    const auto *splits = reinterpret_cast<const uint4 *>(forest.memory + tree.splits.offset);
    const auto *levels = reinterpret_cast<const uint8_t *>(forest.memory + tree.levels.offset);
    const uint32_t *ranks = rows.ranks + row;
    auto stride = uint32_t(rows.stride);
    uint32_t link = tree.root;
    while (link < EV_LEAF) {
        uint4 split = __ldg(&splits[link]);
        uint32_t column = split.x & ~(1U << 31U);
        uint32_t missing_left = split.x >> 31U;
        uint32_t rank = __ldg(&ranks[size_t{column} * stride]);
        if (rank >= level_bit && rank != EV_MISSING_RANK) {
            rank = ev_rank_of_level(levels[rank - level_bit]);
        }
        link = rank + missing_left > split.y ? split.w : split.z;
    }
    rows.leaves[index * rows.stride + row] = link;
}

/* A thread has a row. `divisor` is 1 until the forest's last trees. */
__global__ void add_leaves(walked_trees forest, walked_rows rows, double divisor) {
    size_t row = place_in(rows).row;
    if (row >= rows.count) {
        return;
    }
    double *sums = rows.sums + row * forest.width;
    for (size_t index = 0; index < forest.count; index++) {
        const char *parts = forest.memory + forest.trees[index].parts.offset;
        ev_add_leaf(reinterpret_cast<const ev_leaf_part *>(parts), forest.classes,
                    __ldg(&rows.leaves[index * rows.stride + row]), sums);
    }
    for (size_t output = 0; divisor != 1 && output < forest.width; output++) {
        sums[output] /= divisor;
    }
}

} // namespace
} // namespace ev
#endif
