/* The GPU's side of mixture_kernels.h. A cycle of a whole batch of tries is two or three launches:
 * the pass, the sum of its chunks, and the update. Many cycles are queued at once, and the blocks
 * of a try that is done return, so the host waits only at the end. */
#include "mixture_pass.cuh"

#include "evolvd/memory.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

struct ev_mixture_rows {
    ev_mixture mixture; /* its arrays, like the items, are in `memory` */
    const ev::mixture::item *items;
    unsigned item_count;
    char *memory;
    int ordinal;
};

namespace ev::mixture {
namespace {

constexpr unsigned update_threads = 256;
constexpr size_t most_batch_bytes = size_t{256} << 20U;

/* Calls step(class, term) for each pair, and then whole(class) for each class. */
template <typename Step, typename Whole>
__device__ void each_part(const ev_mixture_cycle &cycle, Step step, Whole whole) {
    unsigned classes = cycle.attempt->classes;
    for (unsigned i = threadIdx.x; i < classes * cycle.mixture->term_count; i += update_threads) {
        step(i % classes, i / classes);
    }
    __syncthreads();
    for (unsigned index = threadIdx.x; index < classes; index += update_threads) {
        whole(index);
    }
    __syncthreads();
}

/* A block ends one try's cycle, if `passed`, and begins its next. */
__global__ void __launch_bounds__(update_threads)
    update(const __grid_constant__ pass work, bool passed) {
    const place where = work.places[blockIdx.x];
    if (__syncthreads_or(int(where.attempt->done))) {
        return;
    }
    ev_mixture_cycle cycle = ev_cycle_in(where.cycle, &work.mixture, where.attempt);
    if (passed) {
        if (threadIdx.x == 0) {
            ev_cycle_cull(&cycle, where.sums);
        }
        __syncthreads();
        each_part(
            cycle,
            [&](size_t index, size_t at) { ev_cycle_absorb_term(&cycle, where.sums, index, at); },
            [&](size_t index) { ev_cycle_absorb_class(&cycle, index); });
        if (threadIdx.x == 0) {
            ev_cycle_conclude(&cycle);
        }
    } else {
        /* Classes are read in pairs, so there may be one too many. */
        for (size_t i = threadIdx.x; i < size_t{work.mixture.coefficients} * cycle.stride;
             i += update_threads) {
            cycle.coefficients[i] = 0;
        }
    }
    __syncthreads();
    each_part(
        cycle, [&](size_t index, size_t at) { ev_cycle_express_term(&cycle, index, at); },
        [&](size_t index) { ev_cycle_express_class(&cycle, index); });
}

/* Tries that fit in memory together. The pinned buffer and the scratch memory both begin with
 * their places, then the tries themselves, and then their sums. */
class batch {
  public:
    /* Takes as many of the tries as fit, and at least one. */
    batch(ev_stream *on, const ev_mixture_rows *rows, size_t first_row, size_t row_count,
          ev_mixture_try *const *offered, size_t offered_count)
        : stream(on->cuda), tries(offered) {
        work = {rows->mixture,
                rows->items,
                rows->item_count,
                nullptr,
                first_row / tile_rows,
                ev_mixture_tiles(first_row + row_count),
                0,
                0};
        choose_chunks();
        for (; count < offered_count && (count == 0 || bytes() < most_batch_bytes); count++) {
            uint32_t room = tries[count]->room;
            most_classes = std::max(most_classes, room);
            try_bytes += ev_mixture_try_bytes(&work.mixture, room);
            sum_count += ev_cycle_sum_count(&work.mixture, room);
            cycle_bytes += ev_cycle_bytes(&work.mixture, room);
        }
    }

    size_t size() const {
        return count;
    }

    bool advance(size_t cycles, ev_error *error) {
        bool queued = begin(error);
        for (size_t cycle = 0; queued && cycle < cycles; cycle++) {
            queued =
                run(error) && launch(stream, update, {count, update_threads}, error, work, true);
        }
        if (!finish(stream, queued && download(packed.offset, try_bytes, error), error)) {
            return false;
        }
        const char *from = packed.in(stream->pinned);
        for (size_t i = 0; i < count; i++) {
            size_t size = ev_mixture_try_bytes(&work.mixture, tries[i]->room);
            memcpy(tries[i], from, size);
            from += size;
        }
        return true;
    }

    /* Moves `out` past what it writes. */
    bool sum(double *&out, ev_error *error) {
        size_t size = sum_count * sizeof(double);
        bool queued = begin(error) && run(error) && download(sums.offset, size, error);
        if (!finish(stream, queued, error)) {
            return false;
        }
        memcpy(out, sums.in(stream->pinned), size);
        out += sum_count;
        return true;
    }

  private:
    ev_cuda_stream *stream;
    ev_mixture_try *const *tries;
    size_t count = 0;
    uint32_t most_classes = 0;
    size_t try_bytes = 0, sum_count = 0, cycle_bytes = 0;
    pass work{};
    region<char> packed{};
    region<double> sums{};

    /* Chunks decide how sums are rounded, so they depend on neither the batch nor the GPU. */
    void choose_chunks() {
        constexpr size_t least_tiles = 4;
        constexpr size_t most_chunks = 1024;
        constexpr size_t most_partials_of_a_class = size_t{1} << 19U;
        size_t tiles = work.end_tile - work.first_tile;
        size_t most =
            std::min(most_chunks, groups_of(work.mixture.statistics, most_partials_of_a_class));
        work.chunk_tiles = unsigned(std::max(least_tiles, groups_of(most, tiles)));
        work.chunks = unsigned(groups_of(work.chunk_tiles, tiles));
    }

    size_t partial_count() const {
        return work.chunks > 1 ? work.chunks * sum_count : 0;
    }

    size_t bytes() const {
        return try_bytes + cycle_bytes + (sum_count + partial_count()) * sizeof(double);
    }

    bool download(size_t offset, size_t size, ev_error *error) {
        return EV_CUDA(cudaMemcpyAsync(stream->pinned + offset, stream->scratch + offset, size,
                                       cudaMemcpyDeviceToHost, stream->handle),
                       error);
    }

    bool begin(ev_error *error) {
        layout buffer;
        auto places = buffer.add<place>(count);
        packed = buffer.add<char>(try_bytes);
        sums = buffer.add<double>(sum_count);
        size_t pinned_bytes = buffer.bytes;
        auto cycles = buffer.add<char>(cycle_bytes);
        auto partials = buffer.add<double>(partial_count());
        if (!prepare(stream, pinned_bytes, buffer.bytes, error)) {
            return false;
        }
        size_t try_at = 0;
        size_t sum_at = 0;
        char *cycle = cycles.in(stream->scratch);
        for (size_t i = 0; i < count; i++) {
            uint32_t room = tries[i]->room;
            double *own = sums.in(stream->scratch) + sum_at;
            places.in(stream->pinned)[i] = {
                reinterpret_cast<ev_mixture_try *>(packed.in(stream->scratch) + try_at), cycle,
                work.chunks > 1 ? partials.in(stream->scratch) + sum_at * work.chunks : own, own};
            size_t size = ev_mixture_try_bytes(&work.mixture, room);
            memcpy(packed.in(stream->pinned) + try_at, tries[i], size);
            try_at += size;
            sum_at += ev_cycle_sum_count(&work.mixture, room);
            cycle += ev_cycle_bytes(&work.mixture, room);
        }
        work.places = places.in(stream->scratch);
        return EV_CUDA(cudaFuncSetAttribute(run_pass, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                            int(share_bytes(EV_MIXTURE_MOST_CLASSES))),
                       error) &&
               upload(stream, stream->scratch, stream->pinned, packed.offset + try_bytes, error) &&
               launch(stream, update, {count, update_threads}, error, work, false);
    }

    bool run(ev_error *error) {
        constexpr size_t chunks_per_warp = 16;
        size_t adders = groups_of(warp_lanes, ev_cycle_sum_count(&work.mixture, most_classes));
        size_t warps = std::min(groups_of(chunks_per_warp, work.chunks), size_t{most_adding_warps});
        return launch(stream, run_pass,
                      {count * work.chunks, pass_threads, share_bytes(most_classes)}, error,
                      work) &&
               (work.chunks == 1 || launch(stream, add_chunks, {count * adders, warps * warp_lanes},
                                           error, work, unsigned(adders)));
    }
};

bool advance(ev_stream *on, const ev_mixture_rows *rows, ev_mixture_try *const *tries, size_t count,
             size_t cycles, ev_error *error) {
    bool ok = true;
    for (size_t done = 0; ok && done < count;) {
        batch some(on, rows, 0, rows->mixture.rows, tries + done, count - done);
        ok = some.advance(cycles, error);
        done += some.size();
    }
    return ok;
}

bool pass_each(ev_stream *on, const ev_mixture_rows *rows, size_t first_row, size_t row_count,
               ev_mixture_try *const *tries, size_t count, double *sums, ev_error *error) {
    bool ok = true;
    for (size_t done = 0; ok && done < count;) {
        batch some(on, rows, first_row, row_count, tries + done, count - done);
        ok = some.sum(sums, error);
        done += some.size();
    }
    return ok;
}

/* Items of a kind stay together, since a warp runs its kinds in turn. */
item *list_block(const ev_mixture_term &term, item *next) {
    for (uint32_t i = 0; i < term.size; i++) {
        *next++ = {item_kind::linear,
                   term.statistic + i,
                   term.column + i,
                   term.coefficient + i,
                   0,
                   0,
                   0,
                   0};
    }
    uint32_t statistic = term.statistic + term.size;
    for (uint32_t i = 0; i < term.size; i++) {
        for (uint32_t j = 0; j <= i; j++) {
            *next++ = {item_kind::product,
                       statistic++,
                       term.column + i,
                       term.coefficient + i,
                       term.column + j,
                       term.coefficient + j,
                       0,
                       0};
        }
    }
    return next;
}

item *list_term(const ev_mixture_term &term, item *next) {
    if (term.kind == EV_MIXTURE_BLOCK) {
        return list_block(term, next);
    }
    if (term.kind == EV_MIXTURE_LEVELS && term.size <= most_compared_levels) {
        for (uint32_t level = 0; level < term.size; level += levels_per_item) {
            *next++ = {item_kind::levels, term.statistic + level, term.column, 0, 0, 0, level,
                       term.size - level};
        }
        return next;
    }
    item_kind kind = term.kind == EV_MIXTURE_LEVELS   ? item_kind::many_levels
                     : term.kind == EV_MIXTURE_GAPPED ? item_kind::gapped
                                                      : item_kind::normal;
    *next = {kind, term.statistic, term.column, term.coefficient + EV_CENTRE, 0, 0, 0, 0};
    return next + 1;
}

/* Calls visit(array, count) for each array that the rows have. */
template <typename Visit> void each_array(ev_mixture_rows &rows, Visit visit) {
    ev_mixture &mixture = rows.mixture;
    visit(mixture.cells, ev_mixture_cell_count(&mixture));
    visit(mixture.terms, mixture.term_count);
    visit(mixture.errors, mixture.columns);
    visit(rows.items, rows.item_count);
}

void rows_close(ev_mixture_rows *rows) {
    if (rows) {
        release(rows->ordinal, rows->memory);
        free(rows);
    }
}

ev_mixture_rows *rows_open(ev_stream *on, const ev_mixture *mixture, ev_error *error) {
    item *items = EV_NEW(item, mixture->statistics, error);
    ev_mixture_rows *rows = items ? EV_NEW(ev_mixture_rows, 1, error) : nullptr;
    bool ok = rows != nullptr;
    if (ok) {
        item *next = items;
        for (size_t at = 0; at < mixture->term_count; at++) {
            next = list_term(mixture->terms[at], next);
        }
        (next++)->kind = item_kind::weight;
        *rows = {*mixture, items, unsigned(next - items), nullptr, on->cuda->ordinal};
        auto arrays = [&](auto visit) { each_array(*rows, visit); };
        ok = upload_arrays(on->cuda, arrays, &rows->memory, error);
    }
    free(items);
    if (!ok) {
        rows_close(rows);
        return nullptr;
    }
    return rows;
}

} // namespace
} // namespace ev::mixture

const ev_mixture_kernels *ev_cuda_mixture_kernels(void) {
    using namespace ev::mixture;
    static const ev_mixture_kernels kernels = {rows_open, rows_close, advance, pass_each};
    return &kernels;
}
