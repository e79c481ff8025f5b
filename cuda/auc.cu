/* Plans and launches the kernels of auc_kernels.cuh. */
#include "auc_kernels.cuh"

#include "evolvd/memory.h"

#include <algorithm>
#include <cstdlib>

namespace ev {
namespace {

void add_rows(tile_part &part, size_t first, size_t end) {
    part.rows += uint32_t(end - first);
    while (first < end) {
        size_t bits = ev_min_size(32 - first % 32, end - first);
        part.mask[first / 32] |= UINT32_MAX >> (32 - bits) << (first % 32);
        first += bits;
    }
}

/* One part for each tile that has rows on the side, however many classes they belong to. */
uint32_t list_parts(const ev_sides &sides, unsigned side, tile_part *parts) {
    uint32_t count = 0;
    for (const ev_row_run *run = sides.runs; run < sides.runs + sides.run_count; run++) {
        for (size_t row = run->first; run->side == side && row < run->end;) {
            size_t tile = row / tile_rows;
            size_t end = ev_min_size(run->end, (tile + 1) * tile_rows);
            if (count == 0 || parts[count - 1].tile != tile) {
                parts[count++] = {uint32_t(tile), 0, {}};
            }
            add_rows(parts[count - 1], row - tile * tile_rows, end - tile * tile_rows);
            row = end;
        }
    }
    return count;
}

constexpr size_t histogram_bytes = EV_AUC_BINS * sizeof(uint32_t);

/* A short sweep gains more from small blocks, which start and end apart, than from sharing. */
size_t warps_in_sweep(const ev_cuda_stream *stream, size_t programs, size_t parts) {
    constexpr size_t short_sweep = 400000;
    return ev_min_size(programs * parts < short_sweep ? sweep_warps / 4 : sweep_warps,
                       size_t(stream->shared_bytes) / histogram_bytes);
}

/* Lists every side's parts, and divides them among the blocks. */
sweep_plan plan_sweep(const ev_cuda_stream *stream, const ev_sides &sides, size_t programs,
                      tile_part *parts, part_run *runs) {
    /* Enough work that the last blocks to finish keep few multiprocessors waiting. */
    constexpr size_t warps_each = size_t{16} * sweep_warps;
    constexpr size_t most_parts = 32;
    uint32_t starts[EV_PAIRS_MAX_CLASSES + 1] = {};
    for (unsigned side = 0; side < sides.count; side++) {
        starts[side + 1] = starts[side] + list_parts(sides, side, parts + starts[side]);
    }
    size_t warps = warps_in_sweep(stream, programs, starts[sides.count]);
    size_t pieces = groups_of(warps, programs) * warps * starts[sides.count];
    auto length = uint32_t(
        ev_min_size(most_parts, groups_of(warps_each * size_t(stream->multiprocessors), pieces)));
    uint32_t count = 0;
    for (unsigned side = 0; side < sides.count; side++) {
        for (uint32_t first = starts[side]; first < starts[side + 1]; first += length) {
            runs[count++] = {first, std::min(first + length, starts[side + 1]), side};
        }
    }
    return {count, uint32_t(warps)};
}

template <typename Collector>
bool launch_sweep(ev_cuda_stream *stream, const auc_work &work, ev_error *error) {
    size_t warps = work.plan.warps;
    launch_shape shape{groups_of(warps, work.programs) * work.plan.runs, warps * warp_lanes,
                       warps * histogram_bytes};
    /* The same for every call, since streams set it while others launch. */
    size_t most_shared = ev_min_size(sweep_warps * histogram_bytes, size_t(stream->shared_bytes));
    return EV_CUDA(cudaFuncSetAttribute(sweep<Collector>,
                                        cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        int(most_shared)),
                   error) &&
           launch(stream, sweep<Collector>, shape, error, work);
}

launch_shape small_blocks(size_t warps) {
    return {groups_of(small_block_warps, warps), small_block_warps * warp_lanes};
}

bool count_fine(ev_cuda_stream *stream, const auc_work &work, const uint32_t *picks,
                tiled_rows probes, ev_error *error) {
    return gather(stream, work.rows, picks, EV_AUC_PROBES, probes, error) &&
           launch(stream, find_fine_bins, small_blocks(work.programs), error, work, probes) &&
           launch_sweep<fine_collector>(stream, work, error);
}

bool count_paper(ev_cuda_stream *stream, const auc_work &work, ev_error *error) {
    return launch_sweep<range_collector>(stream, work, error) &&
           launch_sweep<paper_collector>(stream, work, error);
}

/* One number a program goes straight to the host; more are quicker to copy together. */
bool compare_sides(ev_cuda_stream *stream, const auc_work &work, uint64_t *on_gpu,
                   uint64_t *on_host, ev_error *error) {
    size_t pairs = ev_pair_count(work.sides);
    return launch(stream, count_half_wins, small_blocks(size_t{work.programs} * (work.sides - 1)),
                  error, work, pairs == 1 ? on_host : on_gpu) &&
           (pairs == 1 ||
            download(stream, on_host, on_gpu, work.programs * pairs * sizeof *on_gpu, error));
}

bool score_batch(ev_cuda_stream *stream, const gpu_rows &rows, const ev_sides &sides,
                 ev_auc_method method, const ev_program *programs, size_t count, double *aucs,
                 ev_error *error) {
    size_t features = rows.tiles.features;
    layout sent;
    program_batch batch(programs, count, sent);
    auto picks = sent.add<uint32_t>(EV_AUC_PROBES);
    size_t tiles = groups_of(tile_rows, rows.matrix.rows);
    size_t most_parts = tiles + sides.run_count;
    size_t pairs = ev_pair_count(sides.count);
    auto parts = sent.add<tile_part>(most_parts);
    auto runs = sent.add<part_run>(most_parts);
    layout on_host = sent;
    auto half_wins = on_host.add<uint64_t>(count * pairs);
    layout on_gpu = sent;
    auto probes = on_gpu.add<float>(tiled_size(EV_AUC_PROBES, features));
    auto staged_wins = on_gpu.add<uint64_t>(count * pairs);
    auto totals = on_gpu.add<program_totals>(count);
    auto counts = on_gpu.add<uint32_t>(count * sides.count * EV_AUC_BINS);
    if (!prepare(stream, on_host.bytes, on_gpu.bytes, error) ||
        !batch.compile(features, stream->pinned, error)) {
        return false;
    }

    char *host = stream->pinned;
    char *gpu = stream->scratch;
    std::copy_n(sides.probes, EV_AUC_PROBES, picks.in(host));
    sweep_plan plan = plan_sweep(stream, sides, count, parts.in(host), runs.in(host));
    auc_work work{rows.tiles,     parts.in(gpu),   runs.in(gpu),          plan,
                  sides.count,    uint32_t(count), batch.entries.in(gpu), batch.code.in(gpu),
                  totals.in(gpu), counts.in(gpu)};
    bool queued = upload(stream, gpu, host, sent.bytes, error) &&
                  zero(stream, work.totals, on_gpu.bytes - totals.offset, error) &&
                  (method == EV_AUC_PAPER ? count_paper(stream, work, error)
                                          : count_fine(stream, work, picks.in(gpu),
                                                       {probes.in(gpu), features}, error)) &&
                  compare_sides(stream, work, staged_wins.in(gpu), half_wins.in(host), error);
    if (!finish(stream, queued, error)) {
        return false;
    }
    for (size_t index = 0; index < count; index++) {
        ev_sides_aucs(&sides, half_wins.in(host) + index * pairs, aucs + index * pairs);
    }
    return true;
}

/* Releases the sides. */
bool score_sides(ev_cuda_stream *stream, const gpu_rows &rows, const ev_sides &sides,
                 ev_auc_method method, const ev_program *programs, size_t count, double *aucs,
                 ev_error *error) {
    constexpr size_t most_histograms = 10240; /* 40 MB of a stream's scratch memory */
    size_t at_once = ev_min_size(batch_programs, most_histograms / sides.count);
    bool ok = true;
    if (!ev_sides_settle_empty(&sides, aucs, count)) {
        for (size_t first = 0; ok && first < count; first += at_once) {
            ok = score_batch(stream, rows, sides, method, programs + first,
                             ev_min_size(at_once, count - first),
                             aucs + first * ev_pair_count(sides.count), error);
        }
    }
    free(sides.runs);
    return ok;
}

} // namespace

bool score_auc(ev_stream *stream, const ev_gp_rows *handle, const int8_t *class_sides,
               ev_auc_method method, const ev_program *programs, size_t count, double *aucs,
               ev_error *error) {
    const auto &rows = *reinterpret_cast<const gpu_rows *>(handle);
    ev_sides sides;
    return ev_sides_find(&rows.matrix, class_sides, &sides, error) &&
           score_sides(stream->cuda, rows, sides, method, programs, count, aucs, error);
}

bool score_pairs(ev_stream *stream, const ev_gp_rows *handle, ev_auc_method method,
                 const ev_program *programs, size_t count, double *aucs, ev_error *error) {
    const auto &rows = *reinterpret_cast<const gpu_rows *>(handle);
    ev_sides sides;
    return ev_sides_of_classes(&rows.matrix, &sides, error) &&
           score_sides(stream->cuda, rows, sides, method, programs, count, aucs, error);
}

} // namespace ev
