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

template <typename Collector>
bool launch_sweep(ev_cuda_stream *stream, auc_work work, ev_error *error) {
    constexpr size_t histogram_bytes = EV_AUC_BINS * sizeof(uint32_t);
    /* Enough blocks that the last to finish keep few multiprocessors waiting. */
    constexpr size_t blocks_each = 16;
    constexpr size_t most_parts = 32;
    size_t warps = ev_min_size(sweep_warps, size_t(stream->shared_bytes) / histogram_bytes);
    size_t groups = groups_of(warps, work.programs);
    size_t parts = size_t{work.part_count[EV_NEGATIVE]} + work.part_count[EV_POSITIVE];
    work.block_parts = uint32_t(ev_min_size(
        most_parts, groups_of(blocks_each * size_t(stream->multiprocessors), groups * parts)));
    size_t chunks = groups_of(work.block_parts, work.part_count[EV_NEGATIVE]) +
                    groups_of(work.block_parts, work.part_count[EV_POSITIVE]);
    launch_shape shape{groups * chunks, warps * warp_lanes, warps * histogram_bytes};
    return EV_CUDA(cudaFuncSetAttribute(sweep<Collector>,
                                        cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        int(shape.shared_bytes)),
                   error) &&
           launch(stream, sweep<Collector>, shape, error, work);
}

launch_shape warp_per_program(const auc_work &work) {
    return {groups_of(small_block_warps, work.programs), small_block_warps * warp_lanes};
}

bool count_fine(ev_cuda_stream *stream, const auc_work &work, const uint32_t *picks,
                tiled_rows probes, ev_error *error) {
    return gather(stream, work.rows, picks, EV_AUC_PROBES, probes, error) &&
           launch(stream, find_fine_bins, warp_per_program(work), error, work, probes) &&
           launch_sweep<fine_collector>(stream, work, error);
}

bool count_paper(ev_cuda_stream *stream, const auc_work &work, ev_error *error) {
    return launch_sweep<range_collector>(stream, work, error) &&
           launch_sweep<paper_collector>(stream, work, error);
}

bool score_batch(ev_cuda_stream *stream, const gpu_rows &rows, const ev_sides &sides,
                 ev_auc_method method, const ev_program *programs, size_t count, double *aucs,
                 ev_error *error) {
    size_t features = rows.tiles.features;
    layout sent;
    program_batch batch(programs, count, sent);
    auto picks = sent.add<uint32_t>(EV_AUC_PROBES);
    size_t tiles = groups_of(tile_rows, rows.matrix.rows);
    auto parts = sent.add<tile_part>(tiles + ev_min_size(tiles, sides.run_count));
    layout on_host = sent;
    auto half_wins = on_host.add<uint64_t>(count);
    layout on_gpu = sent;
    auto probes = on_gpu.add<float>(tiled_size(EV_AUC_PROBES, features));
    auto totals = on_gpu.add<program_totals>(count);
    if (!prepare(stream, on_host.bytes, on_gpu.bytes, error) ||
        !batch.compile(features, stream->pinned, error)) {
        return false;
    }

    char *host = stream->pinned;
    char *gpu = stream->scratch;
    std::copy_n(sides.probes, EV_AUC_PROBES, picks.in(host));
    uint32_t negatives = list_parts(sides, EV_NEGATIVE, parts.in(host));
    uint32_t positives = list_parts(sides, EV_POSITIVE, parts.in(host) + negatives);
    auc_work work{rows.tiles,      parts.in(gpu),         {negatives, positives}, 0,
                  uint32_t(count), batch.entries.in(gpu), batch.code.in(gpu),     totals.in(gpu)};
    bool queued =
        upload(stream, gpu, host, sent.bytes, error) &&
        EV_CUDA(cudaMemsetAsync(work.totals, 0, count * sizeof *work.totals, stream->handle),
                error) &&
        (method == EV_AUC_PAPER
             ? count_paper(stream, work, error)
             : count_fine(stream, work, picks.in(gpu), {probes.in(gpu), features}, error)) &&
        launch(stream, count_half_wins, warp_per_program(work), error, work, half_wins.in(host));
    if (!finish(stream, queued, error)) {
        return false;
    }
    for (size_t index = 0; index < count; index++) {
        aucs[index] = ev_sides_auc(&sides, half_wins.in(host)[index]);
    }
    return true;
}

} // namespace

bool score_auc(ev_stream *stream, const ev_gp_rows *handle, const int8_t *class_sides,
               ev_auc_method method, const ev_program *programs, size_t count, double *aucs,
               ev_error *error) {
    const auto &rows = *reinterpret_cast<const gpu_rows *>(handle);
    ev_sides sides;
    bool ok = ev_sides_find(&rows.matrix, class_sides, &sides, error);
    if (ok && !ev_sides_settle_empty(&sides, aucs, count)) {
        for (size_t first = 0; ok && first < count; first += batch_programs) {
            ok = score_batch(stream->cuda, rows, sides, method, programs + first,
                             ev_min_size(batch_programs, count - first), aucs + first, error);
        }
    }
    free(sides.runs);
    return ok;
}

} // namespace ev
