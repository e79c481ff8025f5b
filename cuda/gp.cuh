/* The GPU's side of gp_kernels.h: rows and programs as the kernels read them. */
#ifndef EVOLVD_CUDA_GP_CUH
#define EVOLVD_CUDA_GP_CUH

#include "scoring/machine.h"
#include "scoring/sides.h"
#include "stream.cuh"

namespace ev {

/* A warp evaluates a tile at a time. Its lanes read a column four rows each, several times over. */
constexpr unsigned lane_rows = 16;
constexpr unsigned tile_rows = lane_rows * warp_lanes;

/* Where in its tile this lane's `index`th row is. */
__device__ inline unsigned row_in_tile(unsigned index) {
    return index / 4 * 4 * warp_lanes + 4 * lane_index() + index % 4;
}

/* values[tile][feature][row in the tile]. The last tile is padded with finite values. */
struct tiled_rows {
    float *values;
    size_t features;

    __host__ __device__ float *tile(size_t index) const {
        return values + index * features * tile_rows;
    }
};

inline size_t tiled_size(size_t rows, size_t features) {
    return groups_of(tile_rows, rows) * features * tile_rows;
}

struct gpu_rows {
    int ordinal;
    ev_feature_matrix matrix;
    tiled_rows tiles;
};

/* Padding repeats the first row, without its gradient. */
struct gpu_sample {
    int ordinal;
    size_t rows;
    tiled_rows tiles; /* the start of the sample's one allocation */
    const ev_gradient *gradients;
};

/* Queues a copy of the rows that `picks` lists in GPU memory, padded with the first of them. */
bool gather(ev_cuda_stream *stream, tiled_rows from, const uint32_t *picks, size_t count,
            tiled_rows to, ev_error *error);

struct alignas(16) program_entry {
    uint32_t first; /* its first instruction */
    uint32_t length;
    uint32_t index; /* its place among the caller's programs */
};

/* Larger calls are split, to bound a stream's buffers. */
constexpr size_t batch_programs = 2048;

/* Programs on their way through a stream's pinned buffer. */
struct program_batch {
    const ev_program *programs;
    size_t count;
    region<program_entry> entries; /* the longest first, so that neighbours take about as long */
    region<ev_instruction> code;

    program_batch(const ev_program *first, size_t size, layout &buffer);
    bool compile(size_t features, char *buffer, ev_error *error) const;
};

bool score_auc(ev_stream *stream, const ev_gp_rows *handle, const int8_t *class_sides,
               ev_auc_method method, const ev_program *programs, size_t count, double *aucs,
               ev_error *error);

bool score_pairs(ev_stream *stream, const ev_gp_rows *handle, ev_auc_method method,
                 const ev_program *programs, size_t count, double *aucs, ev_error *error);

bool score_gradients(ev_stream *stream, ev_gp_sample *sample, const ev_program *programs,
                     size_t count, ev_gradient_histogram *histograms, ev_error *error);

} // namespace ev
#endif
