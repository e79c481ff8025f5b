#include "cpu/grid.h"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Less work than this many steps of one row is not worth waking a thread for. */
enum { STEPS_PER_THREAD = 100000, CACHE_LINE = 64 };

typedef struct shared_pass {
    ev_grid_work work; /* its sums are the total */
    ev_grid_block_kernel *kernel;
    atomic_size_t next_block;
    size_t end_block;
    pthread_mutex_t lock;
} shared_pass;

static size_t real_size(const ev_grid_plan *plan) {
    return plan->precision == EV_GRID_DOUBLE ? sizeof(double) : sizeof(float);
}

static void *coefficients_of(const ev_grid_plan *plan, const double *u, ev_error *error) {
    void *coefficients = ev_allocate(plan->slots + EV_GRID_PADDING, real_size(plan), error);
    for (size_t point = 0; coefficients && point < plan->points; point++) {
        uint32_t slot = plan->slot_of[point];
        double value = plan->batches.lifts ? u[point] * plan->batches.lifts[slot] : u[point];
        if (plan->precision == EV_GRID_DOUBLE) {
            ((double *)coefficients)[slot] = value;
        } else {
            ((float *)coefficients)[slot] = (float)value;
        }
    }
    return coefficients;
}

static bool take_blocks(void *context, size_t index, ev_error *error) {
    (void)index;
    shared_pass *shared = context;
    size_t block = shared->next_block++;
    if (block >= shared->end_block) {
        return true;
    }
    ev_grid_work work = shared->work;
    const ev_grid_plan *plan = work.plan;
    size_t slots = work.pass->sums ? plan->slots : 0;
    size_t step_bytes = EV_GRID_TILE_ROWS * (sizeof(uint32_t) + real_size(plan));
    work.sums = EV_NEW(uint64_t, slots, error);
    work.trail = aligned_alloc(CACHE_LINE, (plan->tree.count + 1) * step_bytes);
    bool ok = (work.sums && work.trail) || EV_OUT_OF_MEMORY(error);
    if (ok) {
        for (; block < shared->end_block; block = shared->next_block++) {
            shared->kernel(&work, block);
        }
        pthread_mutex_lock(&shared->lock);
        for (size_t slot = 0; slot < slots; slot++) {
            shared->work.sums[slot] += work.sums[slot];
        }
        pthread_mutex_unlock(&shared->lock);
    }
    free(work.sums);
    free(work.trail);
    return ok;
}

static size_t threads_for(const ev_grid_plan *plan, size_t rows) {
    size_t steps = rows * (plan->tree.count + plan->batches.count);
    return ev_min_size(ev_min_size(ev_parallel_threads(), ev_grid_blocks(rows)),
                       1 + steps / STEPS_PER_THREAD);
}

static bool run_pass(ev_stream *stream, const ev_grid_operator *grid, const ev_grid_pass *pass,
                     ev_error *error) {
    (void)stream;
    const ev_grid_plan *plan = &grid->plan;
    void *coefficients = pass->u ? coefficients_of(plan, pass->u, error) : NULL;
    uint64_t *sums = EV_NEW(uint64_t, pass->sums ? plan->slots : 0, error);
    shared_pass shared = {.work = {plan, pass, coefficients, sums, NULL},
                          .kernel = plan->precision == EV_GRID_DOUBLE
                                        ? EV_SIMD_PICK(ev_grid_block_double)
                                        : EV_SIMD_PICK(ev_grid_block_single),
                          .next_block = pass->range.first / EV_GRID_BLOCK_ROWS,
                          .end_block = ev_grid_blocks(pass->range.first + pass->range.count),
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    bool ok = sums && (coefficients || !pass->u) &&
              ev_parallel_for(threads_for(plan, pass->range.count), take_blocks, &shared, error);
    for (size_t point = 0; ok && pass->sums && point < plan->points; point++) {
        pass->sums[point] = (int64_t)sums[plan->slot_of[point]];
    }
    free(coefficients);
    free(sums);
    return ok;
}

static void grid_close(ev_grid_operator *grid) {
    if (grid) {
        ev_grid_plan_free(&grid->plan);
        free(grid);
    }
}

static ev_grid_operator *grid_open(ev_stream *stream, const ev_grid *grid, ev_grid_method method,
                                   ev_grid_precision precision, ev_error *error) {
    (void)stream;
    ev_grid_operator *opened = EV_NEW(ev_grid_operator, 1, error);
    if (!opened || !ev_grid_plan_make(grid, method, precision, &opened->plan, error)) {
        grid_close(opened);
        return NULL;
    }
    opened->run = run_pass;
    return opened;
}

const ev_grid_kernels ev_cpu_grid_kernels = {
    .rows_open = ev_grid_rows_pack,
    .rows_close = ev_grid_rows_free,
    .grid_open = grid_open,
    .grid_close = grid_close,
    .method_of = ev_grid_method_of,
    .evaluate = ev_grid_pass_evaluate,
    .transposed = ev_grid_pass_transposed,
    .diagonal = ev_grid_pass_diagonal,
    .product = ev_grid_pass_product,
};
