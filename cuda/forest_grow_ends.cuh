/* The two ends of a batch: drawing its trees' rows, and writing their stored form. A tree's
 * positions are a whole number of pages. */
#ifndef EVOLVD_CUDA_FOREST_GROW_ENDS_CUH
#define EVOLVD_CUDA_FOREST_GROW_ENDS_CUH

#include "forest_grow_state.cuh"

namespace ev::grow {

constexpr uint32_t page_positions = EV_TREE_ROWS_ROUNDED_UP_TO;

struct answers {
    const int32_t *labels;
    const double *targets, *weights, *class_weights;
    uint32_t rows;
    uint32_t tree_positions;
    bool bootstrap;
};

/* A thread for each cell. */
__global__ void lay_out_by_rows(const uint8_t *by_columns, size_t rows, size_t columns,
                                uint8_t *by_rows) {
    size_t cell = thread_index();
    if (cell < rows * columns) {
        by_rows[cell] = by_columns[cell % columns * rows + cell / columns];
    }
}

/* A thread for each position. The draws are counted in `sizes`, which starts zeroed. */
__global__ void draw_rows(growth work, answers table, const ev_tree_start *trees) {
    auto position = uint32_t(thread_index());
    uint32_t draw = position % table.tree_positions;
    if (draw < table.rows) {
        ev_random bag =
            ev_random_stream(trees[position / table.tree_positions].seed, EV_BAG_STREAM);
        size_t row = table.bootstrap ? ev_drawn_row(bag, draw, table.rows) : draw;
        atomicAdd(&work.sizes[position - draw + row], 1U);
    }
}

/* A thread for each position. It zeroes `sizes` again, and counts each tree's rows. */
__global__ void gather_rows(growth work, answers table, const ev_tree_start *trees,
                            uint32_t *counts) {
    auto position = uint32_t(thread_index());
    uint32_t tree = position / table.tree_positions;
    ev_tree_row one{position % table.tree_positions, work.sizes[position], {}};
    uint32_t drawn = __ballot_sync(all_lanes, one.weight > 0);
    uint32_t start = lane_index() == 0 ? atomicAdd(&counts[tree], uint32_t(__popc(drawn))) : 0;
    start = __shfl_sync(all_lanes, start, 0);
    if (!one.weight) {
        return;
    }
    work.sizes[position] = 0;
    /* Adding zero leaves one kind of zero, so that the least target is the same in any order. */
    one.target = work.classes ? 0 : ldexp(table.targets[one.row], -work.target_exponent) + 0.0;
    if (work.classes) {
        one.label = uint32_t(table.labels[one.row]);
    }
    if (table.weights || table.class_weights) {
        one.weight = ev_whole_weight(ev_asked_weight(&one, table.weights, table.class_weights),
                                     trees[tree].total_weight);
    }
    work.rows[position - one.row + start + __popc(drawn & lanes_below())] = one;
}

/* A block of one thread for each tree. */
__global__ void open_roots(growth work, answers table, const ev_tree_start *trees,
                           const uint32_t *counts) {
    uint32_t tree = blockIdx.x;
    work.enqueue({ev_derive_seed(trees[tree].seed, EV_ROOT_STREAM), 0, tree,
                  tree * table.tree_positions, counts[tree], 0, 0, 0});
}

/* A warp for each page. */
__global__ void size_pages(growth work, uint32_t *page_bytes) {
    uint32_t bytes = 0;
    for (uint32_t i = threadIdx.x; i < page_positions; i += warp_lanes) {
        bytes += work.sizes[size_t{blockIdx.x} * page_positions + i];
    }
    bytes = warp_sum(bytes);
    if (threadIdx.x == 0) {
        page_bytes[blockIdx.x] = bytes;
    }
}

/* A warp for each page. Each of `sizes` becomes where that position's bytes end in its tree. */
__global__ void place_pages(growth work, const uint32_t *page_starts) {
    uint32_t end = page_starts[blockIdx.x];
    for (uint32_t i = threadIdx.x; i < page_positions; i += warp_lanes) {
        uint32_t &size = work.sizes[size_t{blockIdx.x} * page_positions + i];
        uint32_t through = end + warp_scan(size);
        size = through;
        end = __shfl_sync(all_lanes, through, warp_lanes - 1);
    }
}

/* The rows are no longer needed, and take more room than any tree of them. */
__host__ __device__ inline uint8_t *stored_tree(const growth &work, size_t first_position) {
    return reinterpret_cast<uint8_t *>(work.rows + 2 * first_position);
}

/* A thread for each position writes the leaf that begins there, and the split that ends its left
 * side there. */
__global__ void write_nodes(growth work, uint32_t tree_positions) {
    auto position = uint32_t(thread_index());
    uint32_t root = position - position % tree_positions;
    auto start_of = [&](uint32_t first) { return first == root ? 0 : work.sizes[first - 1]; };
    uint32_t end = work.sizes[position];
    if (end == start_of(position)) {
        return;
    }
    uint8_t *out = stored_tree(work, root);
    const auto *size = reinterpret_cast<const uint16_t *>(work.scratch_of(position));
    memcpy(out + end - *size, size + 1, *size);
    if (position != root) {
        split_record split = work.splits_made[position];
        ev_put_pair(out + start_of(split.first) + split.offset, split.tag, split.cut);
    }
}

} // namespace ev::grow
#endif
