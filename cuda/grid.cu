/* The GPU's side of grid_kernels.h. A pass is three launches: coefficients are put in their slots,
 * the rows are run, and the sums are put in the points' order. The first and last work directly on
 * pinned memory, which saves two copies' latency. */
#include "grid_streaming.cuh"
#include "grid_subspace.cuh"

#include "evolvd/memory.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace ev {
namespace {

constexpr unsigned slot_threads = 256;

/* The plan's arrays are in `memory`. */
struct gpu_grid : ev_grid_operator {
    char *memory;
    int ordinal;
};

template <typename Real>
__global__ void begin_pass(ev_grid_plan plan, const double *u, Real *coefficients,
                           fixed_sum *sums) {
    size_t point = thread_index();
    if (point >= plan.slots) {
        return;
    }
    sums[point] = 0;
    if (u) {
        uint32_t slot = plan.slot_of[point];
        double value = point < plan.points ? u[point] : 0;
        coefficients[slot] = Real(plan.batches.lifts ? value * plan.batches.lifts[slot] : value);
    }
}

__global__ void end_pass(ev_grid_plan plan, const fixed_sum *by_slot, fixed_sum *by_point) {
    size_t point = thread_index();
    if (point < plan.points) {
        by_point[point] = by_slot[plan.slot_of[point]];
    }
}

/* A small table needs many warps for each tile to fill a GPU. Their number decides how outputs are
 * rounded, so it does not depend on the range. */
template <typename Real>
size_t warps_for(const ev_subspace_tree &tree, size_t table_rows, size_t shared_bytes) {
    constexpr size_t few_rows = 32768;
    constexpr size_t few_subspaces = 100;
    size_t warps = table_rows <= few_rows        ? size_t{EV_GRID_PARTS}
                   : tree.count <= few_subspaces ? 4
                                                 : 8;
    while (warps > 1 && warps * subspace::warp_bytes<Real>(tree) > shared_bytes / 4 * 3) {
        warps /= 2;
    }
    return warps;
}

template <typename Real>
bool run_subspaces(ev_cuda_stream *stream, const ev_grid_plan &plan, const grid_pass<Real> &pass,
                   size_t table_rows, ev_error *error) {
    constexpr size_t most_lines = 25; /* more would leave room for fewer blocks */
    constexpr size_t line_bytes = subspace::line_bytes<Real>;
    auto shared_bytes = size_t(stream->shared_bytes);
    size_t warps = warps_for<Real>(plan.tree, table_rows, shared_bytes);
    size_t walk_bytes = warps * subspace::warp_bytes<Real>(plan.tree);
    size_t lines = std::min({(plan.tree.finest_level - 1) * plan.dimensions, most_lines,
                             (shared_bytes - walk_bytes) / line_bytes});
    auto *kernel =
        plan.basis == EV_GRID_MODIFIED ? subspace::run<Real, true> : subspace::run<Real, false>;
    launch_shape shape{groups_of(subspace::tile_rows, pass.rows), warps * warp_lanes,
                       walk_bytes + lines * line_bytes};
    /* The same for every call, since streams set it while others launch. */
    return EV_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        stream->shared_bytes),
                   error) &&
           launch(stream, kernel, shape, error, pass, plan.tree, unsigned(lines));
}

template <typename Real>
bool run_rows(ev_cuda_stream *stream, const ev_grid_plan &plan, const grid_pass<Real> &pass,
              size_t table_rows, ev_error *error) {
    if (plan.method == EV_GRID_SUBSPACE) {
        return run_subspaces(stream, plan, pass, table_rows, error);
    }
    return launch(stream, streaming::run<Real>, {ev_grid_blocks(pass.rows), streaming::threads},
                  error, pass, plan.batches);
}

template <typename Real>
bool run_pass(ev_stream *on, const ev_grid_operator *grid, const ev_grid_pass *pass,
              ev_error *error) {
    ev_cuda_stream *stream = on->cuda;
    const ev_grid_plan &plan = grid->plan;
    auto [first, count] = pass->range;
    layout pinned;
    auto u = pinned.add<double>(pass->u ? plan.points : 0);
    auto outputs = pinned.add<double>(pass->outputs ? count : 0);
    auto by_point = pinned.add<fixed_sum>(pass->sums ? plan.points : 0);
    layout scratch;
    auto coefficients = scratch.add<Real>(plan.slots);
    auto v = scratch.add<double>(pass->v ? count : 0);
    auto by_slot = scratch.add<fixed_sum>(plan.slots);
    if (!prepare(stream, pinned.bytes, scratch.bytes, error)) {
        return false;
    }
    if (pass->u) {
        memcpy(u.in(stream->pinned), pass->u, plan.points * sizeof(double));
    }
    grid_pass<Real> on_gpu{pass->rows->blocks +
                               first / EV_GRID_BLOCK_ROWS * ev_grid_block_floats(plan.dimensions),
                           unsigned(plan.dimensions),
                           count,
                           pass->scale,
                           pass->u ? coefficients.in(stream->scratch) : nullptr,
                           pass->v ? v.in(stream->scratch) : nullptr,
                           pass->outputs ? outputs.in(stream->pinned) : nullptr,
                           by_slot.in(stream->scratch)};
    launch_shape slots{groups_of(slot_threads, plan.slots), slot_threads};
    bool queued = (!pass->v || upload(stream, v.in(stream->scratch), pass->v + first,
                                      count * sizeof(double), error)) &&
                  launch(stream, begin_pass<Real>, slots, error, plan,
                         pass->u ? u.in(stream->pinned) : nullptr, coefficients.in(stream->scratch),
                         on_gpu.sums) &&
                  run_rows(stream, plan, on_gpu, pass->rows->count, error) &&
                  (!pass->sums || launch(stream, end_pass, slots, error, plan, on_gpu.sums,
                                         by_point.in(stream->pinned)));
    if (!finish(stream, queued, error)) {
        return false;
    }
    if (pass->sums) {
        memcpy(pass->sums, by_point.in(stream->pinned), plan.points * sizeof(fixed_sum));
    } else if (pass->outputs) {
        memcpy(pass->outputs + first, outputs.in(stream->pinned), count * sizeof(double));
    }
    return true;
}

/* Calls visit(array, count) for each array that the plan has. */
template <typename Visit> void each_array(ev_grid_plan &plan, Visit visit) {
    visit(plan.slot_of, plan.slots);
    if (plan.method == EV_GRID_STREAMING) {
        visit(plan.batches.factors, plan.batches.starts[plan.batches.count]);
        visit(plan.batches.starts, plan.batches.count + 1);
        visit(plan.batches.lifts, plan.slots);
    } else {
        visit(plan.tree.subspaces, plan.tree.count);
        visit(plan.tree.children, plan.tree.child_count);
    }
}

void grid_close(ev_grid_operator *opened) {
    if (opened) {
        auto *grid = static_cast<gpu_grid *>(opened);
        release(grid->ordinal, grid->memory);
        free(grid);
    }
}

ev_grid_operator *grid_open(ev_stream *stream, const ev_grid *grid, ev_grid_method method,
                            ev_grid_precision precision, ev_error *error) {
    gpu_grid *opened = EV_NEW(gpu_grid, 1, error);
    if (!opened) {
        return nullptr;
    }
    opened->ordinal = stream->cuda->ordinal;
    opened->run = precision == EV_GRID_DOUBLE ? run_pass<double> : run_pass<float>;
    bool ok = ev_grid_plan_make(grid, method, precision, &opened->plan, error);
    ev_grid_plan on_host = opened->plan;
    auto arrays = [&](auto visit) { each_array(opened->plan, visit); };
    ok = ok && upload_arrays(stream->cuda, arrays, &opened->memory, error);
    ev_grid_plan_free(&on_host);
    if (!ok) {
        grid_close(opened);
        return nullptr;
    }
    return opened;
}

void rows_close(ev_grid_rows *rows) {
    if (rows) {
        release(rows->ordinal, rows->blocks);
        free(rows);
    }
}

ev_grid_rows *rows_open(ev_stream *on, const ev_grid_matrix *matrix, ev_error *error) {
    ev_cuda_stream *stream = on->cuda;
    ev_grid_rows *rows = ev_grid_rows_pack(on, matrix, error);
    if (!rows) {
        return nullptr;
    }
    size_t bytes =
        ev_grid_blocks(rows->count) * ev_grid_block_floats(rows->dimensions) * sizeof(float);
    char *copy = nullptr;
    bool queued = prepare(stream, 0, 0, error) && allocate(stream, bytes, &copy, error) &&
                  upload(stream, copy, rows->blocks, bytes, error);
    bool ok = finish(stream, queued, error);
    free(rows->blocks);
    rows->blocks = reinterpret_cast<float *>(copy);
    rows->ordinal = stream->ordinal;
    if (!ok) {
        rows_close(rows);
        return nullptr;
    }
    return rows;
}

} // namespace
} // namespace ev

const ev_grid_kernels *ev_cuda_grid_kernels(void) {
    static const ev_grid_kernels kernels = {
        ev::rows_open,           ev::rows_close,        ev::grid_open,
        ev::grid_close,          ev_grid_method_of,     ev_grid_pass_evaluate,
        ev_grid_pass_transposed, ev_grid_pass_diagonal, ev_grid_pass_product};
    return &kernels;
}
