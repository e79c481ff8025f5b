/* The GPU's E-steps for maximum and occlusion. A pass goes in chunks of rows. */
#include "coding_rows.cuh"
#include "layered_coding_kernels.cuh"

#include "evolvd/memory.h"

#include <cmath>
#include <cstdlib>
#include <cstring>

namespace ev::layered {
namespace {

using coding::device_rows;

constexpr size_t chunk_bytes = size_t{256} << 20U;
constexpr size_t blocks_per_multiprocessor = 12;

struct device_model {
    int ordinal;
    char *memory;
    ev_layered_plan plan;
};

void model_close(ev_coding_model *opened) {
    if (auto *model = reinterpret_cast<device_model *>(opened)) {
        release(model->ordinal, model->memory);
        free(model);
    }
}

ev_coding_model *model_open(ev_stream *stream, const ev_coding_parameters *parameters,
                            ev_error *error) {
    ev_layered_plan host = {};
    auto *model = EV_NEW(device_model, 1, error);
    bool ok = model && ev_layered_plan_make(parameters, &host, error);
    if (ok) {
        *model = {stream->cuda->ordinal, nullptr, host};
        auto each_array = [&](auto visit) {
            size_t cells = parameters->causes * parameters->dimensions;
            visit(model->plan.base.dictionary, cells);
            visit(model->plan.base.cause, parameters->causes);
            visit(model->plan.claims, cells);
            visit(model->plan.yields, cells);
            visit(model->plan.states, host.state_count);
        };
        ok = upload_arrays(stream->cuda, each_array, &model->memory, error);
    }
    ev_layered_plan_free(&host);
    if (!ok) {
        model_close(reinterpret_cast<ev_coding_model *>(model));
    }
    return ok ? reinterpret_cast<ev_coding_model *>(model) : nullptr;
}

/* All but `work` lie in both the stream's pinned buffer and the workspace: first what is sent,
 * then what comes back. */
struct pass_layout {
    size_t rows, blocks;
    region<size_t> list;
    region<float> weights, evidence, gains, activity, reconstruction, work;
    region<uint16_t> chosen;
    region<unsigned long long> sums;
    size_t bytes;
};

pass_layout lay_out(const ev_cuda_stream *stream, const ev_layered_plan &plan,
                    const ev_coding_pass &pass) {
    size_t causes = pass.codes || pass.activity ? plan.base.causes : 0;
    size_t cells = pass.reconstruction ? plan.base.dimensions : 0;
    pass_layout at = {};
    at.rows = ev_min_size(pass.range.count,
                          chunk_bytes / sizeof(float) / (causes + cells + warp_lanes) + 1);
    at.blocks = ev_min_size(at.rows, blocks_per_multiprocessor * stream->multiprocessors);
    layout arrays;
    at.list = arrays.add<size_t>(at.rows);
    at.weights = arrays.add<float>(at.rows);
    at.chosen = arrays.add<uint16_t>(at.rows * plan.base.candidates);
    at.evidence = arrays.add<float>(at.rows);
    at.gains = arrays.add<float>(at.rows);
    at.activity = arrays.add<float>(at.rows * causes);
    at.reconstruction = arrays.add<float>(at.rows * cells);
    at.sums = arrays.add<unsigned long long>(pass.sums ? plan.base.sums.count : 0);
    at.work = arrays.add<float>(at.blocks * work_floats(plan));
    at.bytes = arrays.bytes;
    return at;
}

/* Fills the pinned inputs, and scales the sums so that they fill their integers. */
chunk pack_chunk(ev_cuda_stream *stream, const ev_coding_plan &base, const device_rows &matrix,
                 const ev_coding_pass &pass, const pass_layout &at, char *gpu) {
    double weight = 1e-30;
    double squares = 1e-60;
    for (size_t index = 0; index < pass.range.count; index++) {
        size_t row = at.list.in(stream->pinned)[index] = ev_coding_row_at(pass.range, index);
        weight += at.weights.in(stream->pinned)[index] = pass.weights ? pass.weights[row] : 1;
        squares = std::fmax(squares, matrix.lengths.squares[row]);
    }
    if (pass.candidates) {
        ev_coding_pack(pass.range, base.candidates * sizeof(uint16_t), pass.candidates,
                       at.chosen.in(stream->pinned));
    }
    chunk rows = {};
    rows.rows = pass.range.count;
    rows.values = matrix.values;
    rows.list = at.list.in(gpu);
    rows.weights = at.weights.in(gpu);
    rows.chosen = at.chosen.in(gpu);
    rows.choose = !pass.candidates;
    rows.evidence = at.evidence.in(gpu);
    rows.gains = at.gains.in(gpu);
    rows.activity = pass.codes || pass.activity ? at.activity.in(gpu) : nullptr;
    rows.reconstruction = pass.reconstruction ? at.reconstruction.in(gpu) : nullptr;
    rows.sums = pass.sums ? at.sums.in(gpu) : nullptr;
    rows.share_scale = std::ldexp(1, 61) / weight;
    rows.cell_scale = 1 / std::sqrt(squares);
    rows.work = at.work.in(gpu);
    return rows;
}

void deliver(char *pinned, const ev_coding_plan &base, const ev_coding_pass &pass,
             const pass_layout &at, const chunk &rows) {
    for (size_t index = 0; index < rows.rows; index++) {
        if (pass.evidence) {
            pass.evidence[at.list.in(pinned)[index]] += at.evidence.in(pinned)[index];
        }
        if (pass.sums) {
            pass.sums[base.sums.squares] -=
                double{at.weights.in(pinned)[index]} * at.gains.in(pinned)[index];
        }
    }
    for (size_t place = base.sums.active; pass.sums && place < base.sums.count; place++) {
        bool of_cells = place >= base.sums.cross && place < base.sums.second;
        pass.sums[place] += double(static_cast<long long>(at.sums.in(pinned)[place])) /
                            (rows.share_scale * (of_cells ? rows.cell_scale : 1));
    }
    auto unpack = [&](region<float> packed, size_t each, float *by_row) {
        if (by_row) {
            ev_coding_unpack(pass.range, each * sizeof(float), packed.in(pinned), by_row);
        }
    };
    unpack(at.activity, base.causes, pass.codes);
    unpack(at.activity, base.causes, pass.activity);
    unpack(at.reconstruction, base.dimensions, pass.reconstruction);
}

bool run_chunk(ev_cuda_stream *stream, const ev_layered_plan &plan, const device_rows &matrix,
               const ev_coding_pass &pass, const pass_layout &at, char *gpu, uint16_t *chosen,
               ev_error *error) {
    chunk rows = pack_chunk(stream, plan.base, matrix, pass, at, gpu);
    rows.expect = !chosen;
    size_t results = at.evidence.offset;
    size_t fetched = chosen ? at.chosen.offset : results;
    size_t shared_bytes = (plan.base.causes + plan.state_count) * sizeof(uint16_t);
    bool queued =
        upload(stream, gpu, stream->pinned, results, error) &&
        zero(stream, gpu + results, at.work.offset - results, error) &&
        launch(stream, code_rows, {at.blocks, block_threads, shared_bytes}, error, plan, rows) &&
        download(stream, stream->pinned + fetched, gpu + fetched, at.work.offset - fetched, error);
    ev_coding_begin_rows(&plan.base, &matrix.lengths, &pass, pass.range, pass.sums);
    if (!finish(stream, queued, error)) {
        return false;
    }
    if (chosen) {
        ev_coding_unpack(pass.range, plan.base.candidates * sizeof *chosen,
                         at.chosen.in(stream->pinned), chosen);
    }
    deliver(stream->pinned, plan.base, pass, at, rows);
    return true;
}

bool run_pass(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
              const ev_coding_pass &pass, uint16_t *chosen, ev_error *error) {
    const ev_layered_plan &plan = reinterpret_cast<const device_model *>(model)->plan;
    const auto &matrix = *reinterpret_cast<const device_rows *>(rows);
    const pass_layout at = lay_out(stream->cuda, plan, pass);
    auto run_in = [&](char *memory) {
        bool ok = true;
        for (size_t first = 0; ok && first < pass.range.count; first += at.rows) {
            ev_coding_pass part = pass;
            part.range = ev_coding_part_of(pass.range, first, at.rows);
            ok = run_chunk(stream->cuda, plan, matrix, part, at, memory, chosen, error);
        }
        return ok;
    };
    if (pass.sums) {
        memset(pass.sums, 0, plan.base.sums.count * sizeof *pass.sums);
    }
    return ev_coding_check_pass(&plan.base, &matrix.lengths, &pass, chosen, error) &&
           coding::with_workspace(stream->cuda, matrix, at.work.offset, at.bytes, run_in, error);
}

bool choose_only(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
                 ev_coding_range range, uint16_t *chosen, ev_error *error) {
    ev_coding_pass pass = {};
    pass.range = range;
    return run_pass(stream, model, rows, pass, chosen, error);
}

bool expect_all(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
                const ev_coding_pass *pass, ev_error *error) {
    return run_pass(stream, model, rows, *pass, nullptr, error);
}

} // namespace
} // namespace ev::layered

const ev_coding_kernels *ev_cuda_layered_coding_kernels(void) {
    using namespace ev::layered;
    static const ev_coding_kernels kernels = {ev::coding::rows_open,
                                              ev::coding::rows_close,
                                              model_open,
                                              model_close,
                                              choose_only,
                                              expect_all};
    return &kernels;
}
