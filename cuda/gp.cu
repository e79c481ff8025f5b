/* Moves rows, samples and programs to the GPU. */
#include "gp.cuh"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <algorithm>
#include <cstdlib>

namespace ev {
namespace {

/* A block copies one column of one tile. Neighbouring blocks take the same column, so that picks
 * that share a cache line fetch it once. */
__global__ void gather_rows(tiled_rows from, const uint32_t *picks, size_t count, tiled_rows to) {
    auto tiles = unsigned(groups_of(tile_rows, count));
    size_t feature = blockIdx.x / tiles;
    size_t tile = blockIdx.x % tiles;
    size_t row = tile * tile_rows + threadIdx.x;
    uint32_t pick = picks[row < count ? row : 0];
    to.tile(tile)[feature * tile_rows + threadIdx.x] =
        from.tile(pick / tile_rows)[feature * tile_rows + pick % tile_rows];
}

struct staging {
    const ev_feature_matrix *matrix;
    size_t first_tile;
    tiled_rows to;
};

constexpr size_t staged_features = 8;

bool stage_features(void *context, size_t group, ev_error *) {
    const auto &work = *static_cast<const staging *>(context);
    const ev_feature_matrix &matrix = *work.matrix;
    size_t groups = groups_of(staged_features, matrix.features);
    size_t tile = group / groups;
    size_t first = (work.first_tile + tile) * tile_rows;
    size_t rows = ev_min_size(tile_rows, matrix.rows - first);
    size_t end = ev_min_size(matrix.features, (group % groups + 1) * staged_features);
    for (size_t feature = group % groups * staged_features; feature < end; feature++) {
        float *to = work.to.tile(tile) + feature * tile_rows;
        std::copy_n(matrix.values + feature * matrix.rows + first, rows, to);
        std::fill(to + rows, to + tile_rows, 0.0F);
    }
    return true;
}

/* The host's threads fill one half of the pinned buffer while the other crosses the bus. */
bool upload_tiles(ev_cuda_stream *stream, const gpu_rows &rows, ev_error *error) {
    constexpr size_t staged_bytes = size_t{2} << 20U;
    size_t features = rows.matrix.features;
    size_t tiles = groups_of(tile_rows, rows.matrix.rows);
    size_t tile_bytes = features * tile_rows * sizeof(float);
    size_t at_once = ev_max_size(1, ev_min_size(tiles, staged_bytes / ev_max_size(tile_bytes, 1)));
    bool ok = prepare(stream, 2 * at_once * tile_bytes, 0, error);
    tiled_rows halves{reinterpret_cast<float *>(stream->pinned), features};
    for (size_t first = 0; ok && tile_bytes > 0 && first < tiles; first += at_once) {
        size_t count = ev_min_size(at_once, tiles - first);
        staging work{&rows.matrix, first, {halves.tile(first % (2 * at_once)), features}};
        ok = ev_parallel_for(count * groups_of(staged_features, features), stage_features, &work,
                             error) &&
             finish(stream, true, error) &&
             upload(stream, rows.tiles.tile(first), work.to.values, count * tile_bytes, error);
    }
    return finish(stream, ok, error);
}

template <typename Owner, typename Handle> void close(Handle *handle) {
    if (auto *owner = reinterpret_cast<Owner *>(handle)) {
        release(owner->ordinal, owner->tiles.values);
        free(owner);
    }
}

bool could_hold(const ev_device *device, size_t bytes, ev_error *error) {
    return bytes <= device->memory_bytes ||
           EV_FAIL(error, EV_ERR_NO_MEMORY, "the rows need %.1f GB, and %s has %.1f GB",
                   double(bytes) / 1e9, device->name, double(device->memory_bytes) / 1e9);
}

ev_gp_rows *rows_open(ev_stream *caller, const ev_feature_matrix *matrix, ev_error *error) {
    ev_cuda_stream *stream = caller->cuda;
    gpu_rows *rows = ev_check_matrix(matrix, error) ? EV_NEW(gpu_rows, 1, error) : nullptr;
    if (!rows) {
        return nullptr;
    }
    char *memory = nullptr;
    size_t bytes = tiled_size(matrix->rows, matrix->features) * sizeof(float);
    bool ok = could_hold(caller->device, bytes, error) && prepare(stream, 0, 0, error) &&
              allocate(stream, bytes, &memory, error);
    *rows = {stream->ordinal, *matrix, {reinterpret_cast<float *>(memory), matrix->features}};
    if (!ok || !upload_tiles(stream, *rows, error)) {
        close<gpu_rows>(rows);
        return nullptr;
    }
    return reinterpret_cast<ev_gp_rows *>(rows);
}

bool fill_sample(ev_cuda_stream *stream, const gpu_rows &rows, const size_t *picks,
                 const ev_gradient *gradients, gpu_sample *sample, ev_error *error) {
    size_t count = sample->rows;
    size_t padded = groups_of(tile_rows, count) * tile_rows;
    size_t tile_bytes = padded * rows.tiles.features * sizeof(float);
    layout sent;
    auto sent_gradients = sent.add<ev_gradient>(padded);
    auto sent_picks = sent.add<uint32_t>(count);
    char *memory = nullptr;
    if (!prepare(stream, sent.bytes, 0, error) ||
        !allocate(stream, tile_bytes + sent.bytes, &memory, error)) {
        return false;
    }
    char *received = memory + tile_bytes;
    sample->tiles = {reinterpret_cast<float *>(memory), rows.tiles.features};
    sample->gradients = sent_gradients.in(received);
    std::fill_n(std::copy_n(gradients, count, sent_gradients.in(stream->pinned)), padded - count,
                ev_gradient{});
    std::copy_n(picks, count, sent_picks.in(stream->pinned));
    bool queued = upload(stream, received, stream->pinned, sent.bytes, error) &&
                  gather(stream, rows.tiles, sent_picks.in(received), count, sample->tiles, error);
    return finish(stream, queued, error);
}

ev_gp_sample *sample_open(ev_stream *caller, const ev_gp_rows *handle, const size_t *picks,
                          const ev_gradient *gradients, size_t count, ev_error *error) {
    const auto &rows = *reinterpret_cast<const gpu_rows *>(handle);
    gpu_sample *sample =
        ev_check_picks(&rows.matrix, picks, count, error) ? EV_NEW(gpu_sample, 1, error) : nullptr;
    if (!sample) {
        return nullptr;
    }
    sample->ordinal = rows.ordinal;
    sample->rows = count;
    if (!fill_sample(caller->cuda, rows, picks, gradients, sample, error)) {
        close<gpu_sample>(sample);
        return nullptr;
    }
    return reinterpret_cast<ev_gp_sample *>(sample);
}

struct compilation {
    const program_batch *batch;
    size_t features;
    program_entry *entries;
    ev_instruction *code;
    size_t group_size;
};

/* Small calls come from many streams at once, which would only queue for the helper threads. */
size_t compiled_together(size_t programs) {
    constexpr size_t small_call = 512;
    return programs > small_call ? 64 : small_call;
}

bool compile_group(void *context, size_t group, ev_error *error) {
    const auto &work = *static_cast<const compilation *>(context);
    size_t end = ev_min_size(work.batch->count, (group + 1) * work.group_size);
    for (size_t index = group * work.group_size; index < end; index++) {
        program_entry &entry = work.entries[index];
        entry.length = uint32_t(ev_machine_compile(work.batch->programs[index], work.features,
                                                   work.code + entry.first, error));
        if (entry.length == 0) {
            return false;
        }
    }
    return true;
}

void sort_longest_first(const program_entry *entries, size_t count, program_entry *sorted) {
    uint32_t places[EV_PROGRAM_MAX_NODES + 1] = {};
    for (size_t index = 0; index < count; index++) {
        places[entries[index].length - 1]++;
    }
    for (size_t length = EV_PROGRAM_MAX_NODES; length > 0; length--) {
        places[length - 1] += places[length];
    }
    for (size_t index = 0; index < count; index++) {
        sorted[places[entries[index].length]++] = entries[index];
    }
}

} // namespace

bool gather(ev_cuda_stream *stream, tiled_rows from, const uint32_t *picks, size_t count,
            tiled_rows to, ev_error *error) {
    size_t blocks = groups_of(tile_rows, count) * from.features;
    return blocks == 0 ||
           launch(stream, gather_rows, {blocks, tile_rows}, error, from, picks, count, to);
}

program_batch::program_batch(const ev_program *first, size_t size, layout &buffer)
    : programs(first), count(size), entries(buffer.add<program_entry>(size)) {
    size_t nodes = 0;
    for (size_t index = 0; index < count; index++) {
        nodes += programs[index].length;
    }
    /* The interpreter fetches one instruction ahead. */
    code = buffer.add<ev_instruction>(nodes + 1);
}

bool program_batch::compile(size_t features, char *buffer, ev_error *error) const {
    program_entry in_order[batch_programs];
    uint32_t first = 0;
    for (uint32_t index = 0; index < count; index++) {
        in_order[index] = {first, 0, index};
        first += uint32_t(programs[index].length);
    }
    compilation work{this, features, in_order, code.in(buffer), compiled_together(count)};
    if (!ev_parallel_for(groups_of(work.group_size, count), compile_group, &work, error)) {
        return false;
    }
    sort_longest_first(in_order, count, entries.in(buffer));
    return true;
}

} // namespace ev

const ev_gp_kernels *ev_cuda_gp_kernels(void) {
    using namespace ev;
    static const ev_gp_kernels kernels = {
        rows_open,   ev::close<gpu_rows, ev_gp_rows>,     score_auc,      score_pairs,
        sample_open, ev::close<gpu_sample, ev_gp_sample>, score_gradients};
    return &kernels;
}
