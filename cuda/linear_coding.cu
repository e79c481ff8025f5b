/* The GPU's E-steps for linear sparse coding. A pass goes in chunks of rows: cuBLAS makes their
 * products with the dictionary, a kernel turns those into mean codes in place, and cuBLAS
 * multiplies the codes by the rows again. */
#include "blas.cuh"
#include "coding_rows.cuh"
#include "linear_coding_kernels.cuh"

#include "evolvd/memory.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

namespace ev::coding {
namespace {

/* A row is one thread's long chain of dependent steps, so a chunk should fill the GPU. */
constexpr size_t chunk_rows_per_multiprocessor = 1024;
constexpr size_t chunks_in_memory = 32; /* leaves the rest to tables and other jobs */
constexpr size_t most_pinned_bytes = size_t{64} << 20U; /* for rows; a stream never returns them */
constexpr size_t most_shared_bytes = size_t{32} << 10U; /* more would leave too few warps */
constexpr size_t block_threads = 256;

/* The product over rows has a small result and would occupy few multiprocessors, so it is made in
 * slices of rows, which also keeps its sums of floats short. */
constexpr size_t least_slice_rows = 512;
constexpr size_t most_slice_floats = size_t{8} << 20U;

struct device_model {
    int ordinal;
    char *memory;
    ev_coding_plan plan;
};

void model_close(ev_coding_model *opened) {
    if (auto *model = reinterpret_cast<device_model *>(opened)) {
        release(model->ordinal, model->memory);
        free(model);
    }
}

bool upload_model(ev_cuda_stream *stream, const ev_coding_plan &host, device_model *model,
                  ev_error *error) {
    size_t causes = host.causes;
    size_t dimensions = host.dimensions;
    layout arrays;
    auto dictionary = arrays.add<float>(causes * dimensions);
    auto cause = arrays.add<ev_coding_cause>(causes);
    auto subsets = arrays.add<uint32_t>(host.subset_count);
    size_t sent = arrays.bytes;
    auto gram = arrays.add<float>(causes * causes);
    model->ordinal = stream->ordinal;
    if (!prepare(stream, sent, 0, error) ||
        !allocate(stream, arrays.bytes, &model->memory, error)) {
        return false;
    }
    memcpy(dictionary.in(stream->pinned), host.dictionary, causes * dimensions * sizeof(float));
    memcpy(cause.in(stream->pinned), host.cause, causes * sizeof *host.cause);
    memcpy(subsets.in(stream->pinned), host.subsets, host.subset_count * sizeof *host.subsets);
    ev_coding_plan &plan = model->plan = host;
    plan.dictionary = dictionary.in(model->memory);
    plan.cause = cause.in(model->memory);
    plan.subsets = subsets.in(model->memory);
    plan.gram = gram.in(model->memory);
    bool queued =
        upload(stream, model->memory, stream->pinned, sent, error) &&
        multiply(stream, {causes, causes, dimensions, true}, {plan.dictionary, dimensions},
                 {plan.dictionary, dimensions}, {plan.gram, causes}, error);
    return finish(stream, queued, error);
}

ev_coding_model *model_open(ev_stream *stream, const ev_coding_parameters *parameters,
                            ev_error *error) {
    ev_coding_plan host = {};
    auto *model = EV_NEW(device_model, 1, error);
    auto *opened = reinterpret_cast<ev_coding_model *>(model);
    bool ok = model && ev_coding_plan_make(parameters, &host, error) &&
              upload_model(stream->cuda, host, model, error);
    ev_coding_plan_free(&host);
    if (!ok) {
        model_close(opened);
    }
    return ok ? opened : nullptr;
}

/* A pass's arrays, for chunks of `rows`. Those before `mirrored` lie in both the stream's
 * pinned buffer and the workspace, and the rest only in the workspace. */
struct pass_layout {
    size_t rows, slices;
    size_t shared_bytes; /* for a warp's work, or 0 if that is in `work` */
    region<size_t> list;
    region<uint32_t> group_of, leaders;
    region<uint16_t> chosen;
    region<ev_coding_state> states;
    region<float> weights, evidence, codes, activity, cells, products, work, table, factors, cross;
    region<double> sums;
    region<unsigned long long> integers;
    size_t mirrored, bytes;
};

pass_layout lay_out(const ev_coding_plan &plan, const ev_coding_pass &pass, size_t rows) {
    size_t causes = plan.causes;
    size_t cells = causes * plan.dimensions;
    size_t work_bytes = ev_coding_work_count(&plan) * warp_lanes * sizeof(float);
    pass_layout at = {};
    at.rows = rows;
    at.slices = ev_max_size(1, ev_min_size(rows / least_slice_rows, most_slice_floats / cells));
    at.shared_bytes = work_bytes <= most_shared_bytes ? work_bytes : 0;
    layout arrays;
    at.list = arrays.add<size_t>(rows);
    at.group_of = arrays.add<uint32_t>(rows);
    at.leaders = arrays.add<uint32_t>(rows);
    at.chosen = arrays.add<uint16_t>(rows * plan.candidates);
    at.states = arrays.add<ev_coding_state>(rows * plan.kept);
    at.weights = arrays.add<float>(rows);
    at.evidence = arrays.add<float>(rows);
    at.codes = arrays.add<float>(pass.codes ? rows * causes : 0);
    at.activity = arrays.add<float>(pass.activity ? rows * causes : 0);
    at.sums = arrays.add<double>(pass.sums ? plan.sums.count : 0);
    /* What follows is whole cache lines for each warp, and should start on one. */
    at.mirrored = arrays.bytes = groups_of(256, arrays.bytes) * 256;
    at.cells = arrays.add<float>(pass.range.list ? rows * plan.dimensions : 0);
    at.products = arrays.add<float>(rows * causes);
    at.work = arrays.add<float>(at.shared_bytes ? 0 : rows * ev_coding_work_count(&plan));
    at.table = arrays.add<float>(rows * ev_coding_table_count(&plan));
    at.factors = arrays.add<float>(rows * plan.factor_count);
    at.cross = arrays.add<float>(pass.sums ? at.slices * cells : 0);
    at.integers = arrays.add<unsigned long long>(pass.sums ? 2 * plan.sums.count : 0);
    at.bytes = arrays.bytes;
    return at;
}

/* Chunks are of even size, in whole warps. A row adds to a sum once for each state in evolution. */
size_t chunk_rows(const ev_stream &stream, const ev_coding_plan &plan, const ev_coding_pass &pass) {
    constexpr size_t probe = least_slice_rows / 2;
    const pass_layout none = lay_out(plan, pass, 0);
    const pass_layout some = lay_out(plan, pass, probe);
    size_t row_bytes = (some.bytes - none.bytes) / probe;
    size_t pinned_row_bytes = (some.mirrored - none.mirrored) / probe;
    size_t most = std::min({size_t{stream.device->memory_bytes} / chunks_in_memory / row_bytes,
                            EV_CODING_PASS_BYTES / row_bytes, most_pinned_bytes / pinned_row_bytes,
                            chunk_rows_per_multiprocessor * size_t(stream.cuda->multiprocessors),
                            most_additions / (2 + plan.kept)});
    size_t count = ev_max_size(pass.range.count, 1);
    size_t chunks = groups_of(ev_max_size(most, warp_lanes), count);
    return groups_of(warp_lanes, groups_of(chunks, count)) * warp_lanes;
}

struct running_pass {
    ev_cuda_stream *stream;
    const ev_coding_plan &plan;
    const device_rows &matrix;
    const ev_coding_pass &pass;
    uint16_t *chosen; /* for a pass that only chooses */
    pass_layout at;
    char *memory;
    ev_error *error;

    template <typename Item> bool send(region<Item> array, size_t count) const {
        return upload(stream, array.in(memory), array.in(stream->pinned), count * sizeof(Item),
                      error);
    }

    template <typename Item>
    bool send(region<Item> array, ev_coding_range range, size_t each, const Item *by_row) const {
        if (!by_row || !each) {
            return true;
        }
        ev_coding_pack(range, each * sizeof(Item), by_row, array.in(stream->pinned));
        return send(array, range.count * each);
    }

    template <typename Item> bool fetch(region<Item> array, bool wanted, size_t count) const {
        return !wanted || download(stream, array.in(stream->pinned), array.in(memory),
                                   count * sizeof(Item), error);
    }

    template <typename Item>
    void deliver(region<Item> array, ev_coding_range range, size_t each, Item *by_row) const {
        if (by_row && each) {
            ev_coding_unpack(range, each * sizeof(Item), array.in(stream->pinned), by_row);
        }
    }

    template <typename Item> Item *on_gpu(region<Item> array, bool wanted = true) const {
        return wanted ? array.in(memory) : nullptr;
    }
};

chunk chunk_of(const running_pass &run, ev_coding_range range) {
    const pass_layout &at = run.at;
    chunk rows = {};
    rows.rows = rows.groups = range.count;
    rows.first = range.first;
    rows.list = run.on_gpu(at.list, range.list);
    rows.keys = run.matrix.keys;
    rows.products = run.on_gpu(at.products);
    rows.stride = at.rows;
    rows.weights = run.on_gpu(at.weights, run.pass.weights);
    rows.chosen = run.on_gpu(at.chosen);
    rows.states = run.on_gpu(at.states);
    rows.evidence = run.on_gpu(at.evidence);
    rows.codes = run.on_gpu(at.codes, run.pass.codes);
    rows.activity = run.on_gpu(at.activity, run.pass.activity);
    rows.sink.fine = run.on_gpu(at.integers, run.pass.sums);
    rows.sink.coarse = rows.sink.fine ? rows.sink.fine + run.plan.sums.count : nullptr;
    rows.sink.scale = 1;
    rows.work = run.on_gpu(at.work, !at.shared_bytes);
    rows.table = run.on_gpu(at.table);
    rows.factors = run.on_gpu(at.factors);
    return rows;
}

bool send_groups(const running_pass &run, chunk *rows) {
    size_t each = run.plan.candidates;
    const uint16_t *chosen = run.at.chosen.in(run.stream->pinned);
    uint32_t *group_of = run.at.group_of.in(run.stream->pinned);
    uint32_t *leaders = run.at.leaders.in(run.stream->pinned);
    rows->groups = 0;
    for (size_t row = 0; row < rows->rows; row++, chosen += each) {
        if (row == 0 || memcmp(chosen, chosen - each, each * sizeof *chosen) != 0) {
            leaders[rows->groups++] = uint32_t(row);
        }
        group_of[row] = uint32_t(rows->groups - 1);
    }
    rows->group_of = run.on_gpu(run.at.group_of);
    rows->leaders = run.on_gpu(run.at.leaders);
    return run.send(run.at.group_of, rows->rows) && run.send(run.at.leaders, rows->groups);
}

/* A power of two, so that it rounds nothing. */
float weight_scale(const float *weights, size_t count) {
    float largest = 1e-30F;
    for (size_t row = 0; row < count; row++) {
        largest = weights[row] > largest ? weights[row] : largest;
    }
    return std::ldexp(1.0F, -std::ilogb(std::fmin(largest, 1e30F)));
}

bool send_inputs(const running_pass &run, ev_coding_range range, chunk *rows) {
    const ev_coding_pass &pass = run.pass;
    if (!run.send(run.at.weights, range, 1, pass.weights) ||
        !run.send(run.at.chosen, range, run.plan.candidates, pass.candidates) ||
        !run.send(run.at.states, range, run.plan.kept, pass.states)) {
        return false;
    }
    if (pass.weights) {
        rows->sink.scale = weight_scale(run.at.weights.in(run.stream->pinned), range.count);
    }
    return !pass.candidates || !run.plan.factor_count || send_groups(run, rows);
}

template <bool in_shared> row_kernel expecting_kernel(const ev_coding_plan &plan) {
    if (plan.inference == EV_CODING_TRUNCATION) {
        return plan.factor_count ? truncate_rows<EV_CODING_SPIKE_AND_SLAB, in_shared>
                                 : truncate_rows<EV_CODING_BERNOULLI, in_shared>;
    }
    return plan.inference == EV_CODING_SAMPLING ? sample_rows<in_shared> : evolve_rows;
}

bool queue_rows(const running_pass &run, const chunk &rows) {
    const ev_coding_plan &plan = run.plan;
    size_t shared = run.at.shared_bytes;
    auto each_of = [&](size_t count, row_kernel kernel, size_t shared_bytes) {
        return launch(run.stream, kernel, {groups_of(warp_lanes, count), warp_lanes, shared_bytes},
                      run.error, plan, rows);
    };
    bool slab = plan.prior == EV_CODING_SPIKE_AND_SLAB;
    if (!run.pass.candidates && !plan.kept &&
        !each_of(rows.rows, slab ? choose_candidates<true> : choose_candidates<false>, 0)) {
        return false;
    }
    return run.chosen ||
           ((!plan.factor_count ||
             each_of(rows.groups, shared ? factorise_groups<true> : factorise_groups<false>,
                     shared)) &&
            each_of(rows.rows,
                    shared ? expecting_kernel<true>(plan) : expecting_kernel<false>(plan), shared));
}

bool queue_sums(const running_pass &run, const chunk &rows, const float *cells, bool add) {
    size_t causes = run.plan.causes;
    size_t dimensions = run.plan.dimensions;
    size_t slice = groups_of(warp_lanes, groups_of(run.at.slices, rows.rows)) * warp_lanes;
    size_t whole = rows.rows / slice;
    float *cross = run.on_gpu(run.at.cross);
    auto multiply_slices = [&](size_t first, size_t count, size_t depth) {
        return !count || !depth ||
               multiply(run.stream, {causes, dimensions, depth, false, count},
                        {rows.products + first * slice, rows.stride, slice},
                        {cells + first * slice * dimensions, dimensions, slice * dimensions},
                        {cross + first * causes * dimensions, dimensions, causes * dimensions},
                        run.error);
    };
    double *sums = run.on_gpu(run.at.sums);
    return multiply_slices(0, whole, slice) && multiply_slices(whole, 1, rows.rows % slice) &&
           launch(run.stream, collect_sums,
                  {groups_of(block_threads, run.plan.sums.count), block_threads}, run.error,
                  run.plan, rows.sink, cross, groups_of(slice, rows.rows), add ? sums : nullptr,
                  sums);
}

/* The last warp's threads past the last row read products too, which cuBLAS has not written. */
bool zero_spare_products(const running_pass &run, const chunk &rows) {
    size_t spare = groups_of(warp_lanes, rows.rows) * warp_lanes - rows.rows;
    return !spare ||
           EV_CUDA(cudaMemset2DAsync(rows.products + rows.rows, rows.stride * sizeof(float), 0,
                                     spare * sizeof(float), run.plan.causes, run.stream->handle),
                   run.error);
}

bool queue_chunk(const running_pass &run, ev_coding_range range, bool first, bool last) {
    const ev_coding_plan &plan = run.plan;
    const ev_coding_pass &pass = run.pass;
    const pass_layout &at = run.at;
    size_t dimensions = plan.dimensions;
    chunk rows = chunk_of(run, range);
    const float *cells =
        range.list ? run.on_gpu(at.cells) : run.matrix.values + range.first * dimensions;
    if (range.list && !(run.send(at.list, {nullptr, range.first, range.count}, 1, range.list) &&
                        launch(run.stream, gather_rows, {range.count, 2 * warp_lanes}, run.error,
                               run.matrix.values, rows.list, dimensions, run.on_gpu(at.cells)))) {
        return false;
    }
    /* The product goes first, so that the host packs the other inputs meanwhile. */
    return multiply(run.stream, {plan.causes, range.count, dimensions, true},
                    {plan.dictionary, dimensions}, {cells, dimensions},
                    {rows.products, rows.stride}, run.error) &&
           zero_spare_products(run, rows) &&
           (!pass.sums || zero(run.stream, rows.sink.fine,
                               2 * plan.sums.count * sizeof *rows.sink.fine, run.error)) &&
           send_inputs(run, range, &rows) && queue_rows(run, rows) &&
           (!pass.sums || queue_sums(run, rows, cells, !first)) &&
           run.fetch(at.chosen, run.chosen, range.count * plan.candidates) &&
           run.fetch(at.states, plan.kept, range.count * plan.kept) &&
           run.fetch(at.evidence, pass.evidence, range.count) &&
           run.fetch(at.codes, pass.codes, range.count * plan.causes) &&
           run.fetch(at.activity, pass.activity, range.count * plan.causes) &&
           run.fetch(at.sums, pass.sums && last, plan.sums.count);
}

void deliver_chunk(const running_pass &run, ev_coding_range range) {
    const ev_coding_pass &pass = run.pass;
    const float *evidence = run.at.evidence.in(run.stream->pinned);
    for (size_t index = 0; pass.evidence && index < range.count; index++) {
        pass.evidence[ev_coding_row_at(range, index)] += evidence[index];
    }
    run.deliver(run.at.chosen, range, run.plan.candidates, run.chosen);
    run.deliver(run.at.states, range, run.plan.kept, pass.states);
    run.deliver(run.at.codes, range, run.plan.causes, pass.codes);
    run.deliver(run.at.activity, range, run.plan.causes, pass.activity);
}

bool run_chunks(const running_pass &run) {
    const ev_coding_plan &plan = run.plan;
    const ev_coding_pass &pass = run.pass;
    const pass_layout &at = run.at;
    size_t count = pass.range.count;
    if (pass.sums) {
        memset(pass.sums, 0, (count ? plan.sums.active : plan.sums.count) * sizeof *pass.sums);
    }
    for (size_t first = 0; first < count; first += at.rows) {
        ev_coding_range range = ev_coding_part_of(pass.range, first, at.rows);
        bool queued = queue_chunk(run, range, first == 0, first + at.rows >= count);
        ev_coding_begin_rows(&plan, &run.matrix.lengths, &pass, range, pass.sums);
        if (!finish(run.stream, queued, run.error)) {
            return false;
        }
        deliver_chunk(run, range);
    }
    if (pass.sums && count) {
        memcpy(pass.sums + plan.sums.active, at.sums.in(run.stream->pinned) + plan.sums.active,
               (plan.sums.count - plan.sums.active) * sizeof *pass.sums);
    }
    return true;
}

bool run_pass(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
              const ev_coding_pass &pass, uint16_t *chosen, ev_error *error) {
    const ev_coding_plan &plan = reinterpret_cast<const device_model *>(model)->plan;
    const auto &matrix = *reinterpret_cast<const device_rows *>(rows);
    const pass_layout at = lay_out(plan, pass, chunk_rows(*stream, plan, pass));
    auto run_in = [&](char *memory) {
        return run_chunks({stream->cuda, plan, matrix, pass, chosen, at, memory, error});
    };
    return ev_coding_check_pass(&plan, &matrix.lengths, &pass, chosen, error) &&
           with_workspace(stream->cuda, matrix, at.mirrored, at.bytes, run_in, error);
}

bool choose(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
            ev_coding_range range, uint16_t *chosen, ev_error *error) {
    ev_coding_pass pass = {};
    pass.range = range;
    return run_pass(stream, model, rows, pass, chosen, error);
}

bool expect(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
            const ev_coding_pass *pass, ev_error *error) {
    return run_pass(stream, model, rows, *pass, nullptr, error);
}

} // namespace
} // namespace ev::coding

const ev_coding_kernels *ev_cuda_linear_coding_kernels(void) {
    using namespace ev::coding;
    static const ev_coding_kernels kernels = {rows_open,   rows_close, model_open,
                                              model_close, choose,     expect};
    return &kernels;
}
