/* Runs the tiles of scoring/coding_tile.h on a CPU's vectors. */
#include "cpu/linear_coding.h"
#include "cpu/vector_math.h"
#include "evolvd/memory.h"

#define EV_LANE(vector, lane) (vector)[lane]
#define EV_APART 1
#define EV_UNROLL(times)
#define EV_OUTLINE static __attribute__((noinline)) /* one huge function is slow to compile */

EV_INLINE bool ev_any(ev_ints mask) {
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)mask) != 0;
#elif defined(EV_INTRINSIC)
    return EV_INTRINSIC(movemask)((ev_floats)mask) != 0;
#else
    return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
#endif
}

EV_INLINE ev_ints ev_select_ints(ev_ints mask, ev_ints yes, ev_ints no) {
    return (mask & yes) | (~mask & no);
}

EV_INLINE ev_floats ev_to_floats(ev_bits small) {
    return __builtin_convertvector((ev_ints)small, ev_floats);
}

EV_INLINE unsigned ev_lowest_bit(uint32_t bits) {
    return (unsigned)__builtin_ctz(bits);
}

EV_INLINE unsigned ev_highest_bit(uint32_t bits) {
    return 31 - (unsigned)__builtin_clz(bits);
}

EV_INLINE unsigned ev_count_bits(uint32_t bits) {
    return (unsigned)__builtin_popcount(bits);
}

typedef struct ev_coding_sink {
    double *sums;  /* or NULL */
    float *causes; /* this tile's lanes of [(2 * cause + moment) * EV_MAX_LANES + lane] */
} ev_coding_sink;

EV_INLINE void ev_sink_add(const ev_coding_sink *sink, size_t index, float value) {
    if (sink->sums) {
        sink->sums[index] += value;
    }
}

EV_INLINE void ev_sink_add_cause(const ev_coding_sink *sink, const ev_coding_plan *plan,
                                 size_t cause, ev_floats active, ev_floats square) {
    (void)plan;
    float *lanes = sink->causes + 2 * cause * EV_MAX_LANES;
    ev_store(lanes, ev_load(lanes) + active);
    ev_store(lanes + EV_MAX_LANES, ev_load(lanes + EV_MAX_LANES) + square);
}

#include "scoring/coding_evolution.h"
#include "scoring/coding_sampling.h"
#include "scoring/coding_truncation.h"

static void empty_causes(const ev_coding_plan *plan, float *lanes, double *sums) {
    for (size_t cause = 0; cause < plan->causes; cause++, lanes += 2 * EV_MAX_LANES) {
        double active = 0;
        double square = 0;
        for (size_t lane = 0; lane < EV_MAX_LANES; lane++) {
            active += lanes[lane];
            square += lanes[EV_MAX_LANES + lane];
        }
        sums[plan->sums.active + cause] += active;
        sums[plan->sums.second + cause * (plan->causes + 1)] += square;
        memset(lanes, 0, sizeof *lanes * 2 * EV_MAX_LANES);
    }
}

static void measure_diagonal(const ev_coding_plan *plan, const ev_tile *tile, ev_floats *diagonal) {
    for (unsigned cause = 0; cause < plan->causes; cause++) {
        for (unsigned lane = 0; lane < EV_LANES; lane++) {
            diagonal[cause][lane] =
                lane < tile->rows ? ev_tile_gram(plan, tile, lane, cause, cause) : 1;
        }
    }
}

static ev_tile tile_at(const ev_coding_plan *plan, const ev_coding_block *block, size_t first) {
    ev_floats *work = (ev_floats *)(block->work + 2 * EV_MAX_LANES * (size_t)plan->causes);
    ev_tile tile = {
        .rows = (unsigned)ev_min_size(EV_LANES, block->rows - first),
        .products = (ev_floats *)(block->products + first),
        .stride = EV_CODING_BLOCK_STRIDE / EV_LANES,
        .sink = {block->sums, block->work + first % EV_MAX_LANES},
        .chosen = block->chosen + first * plan->candidates,
        .states = block->states + first * plan->kept,
        .codes = block->codes ? block->codes + first * plan->causes : NULL,
        .activity = block->activity ? block->activity + first * plan->causes : NULL,
        .table = work + plan->causes + ev_coding_work_count(plan),
    };
    tile.factors = tile.table + ev_coding_table_count(plan);
    ev_tile_place(plan, &tile, work + plan->causes);
    for (unsigned lane = 0; lane < tile.rows; lane++) {
        tile.weight[lane] = block->weights ? block->weights[first + lane] : 1;
        tile.key[lane] = block->keys[first + lane];
    }
    if (block->cells) {
        tile.cells = block->cells + first * plan->dimensions;
        measure_diagonal(plan, &tile, work);
        tile.diagonal = work;
    }
    return tile;
}

/* Lanes factorise side by side, so only a tile that repeats the one before it saves anything. */
static ev_floats truncate_tile(const ev_coding_plan *plan, const ev_tile *tile, bool may_share) {
    size_t count = (size_t)tile->rows * plan->candidates;
    if (plan->factor_count &&
        (!may_share || memcmp(tile->chosen, tile->chosen - (size_t)EV_LANES * plan->candidates,
                              count * sizeof *tile->chosen) != 0)) {
        ev_tile_factorise(plan, tile);
    }
    return ev_tile_truncate(plan, tile);
}

void EV_SIMD(ev_code_block)(const ev_coding_plan *plan, const ev_coding_block *block) {
    const ev_coding_plan own = *plan; /* which no store can alias */
    unsigned subnormals = ev_flush_subnormals();
    for (size_t first = 0; first < block->rows; first += EV_LANES) {
        const ev_tile tile = tile_at(&own, block, first);
        if (block->choose) {
            ev_tile_choose(&own, &tile);
        }
        if (!block->expect) {
            continue;
        }
        bool may_share = block->share_factors && first > 0 && !block->cells;
        ev_store(block->evidence + first,
                 own.inference == EV_CODING_TRUNCATION ? truncate_tile(&own, &tile, may_share)
                 : own.inference == EV_CODING_SAMPLING ? ev_tile_sample(&own, &tile)
                                                       : ev_tile_evolve(&own, &tile));
    }
    if (block->sums && own.inference == EV_CODING_TRUNCATION) {
        empty_causes(&own, block->work, block->sums);
    }
    ev_restore_subnormals(subnormals);
}
