/* A pass is cut into parts, by its size alone. Each takes its rows block by block into sums of its
 * own, and the parts' sums are added in order. */
#include "cpu/linear_coding.h"

#include "cpu/coding_rows.h"
#include "evolvd/dense.h"
#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FLOAT_SUM_BLOCKS = 16, /* that are added in floats before they go into doubles */
    ALIGNMENT = EV_MAX_LANES * sizeof(float),
};

struct ev_coding_model {
    ev_coding_plan plan;
};

static void model_close(ev_coding_model *model) {
    if (model) {
        ev_coding_plan_free(&model->plan);
        free(model);
    }
}

static bool make_gram(ev_coding_plan *plan, ev_error *error) {
    ev_product shape = {plan->causes, plan->causes, plan->dimensions, .right_transposed = true};
    plan->gram = EV_NEW(float, shape.rows *shape.columns, error);
    return plan->gram &&
           ev_multiply_floats(shape, plan->dictionary, plan->dictionary, plan->gram, error);
}

static ev_coding_model *model_open(ev_stream *stream, const ev_coding_parameters *parameters,
                                   ev_error *error) {
    (void)stream;
    ev_coding_model *model = EV_NEW(ev_coding_model, 1, error);
    if (!model || !ev_coding_plan_make(parameters, &model->plan, error) ||
        !make_gram(&model->plan, error)) {
        model_close(model);
        return NULL;
    }
    return model;
}

typedef struct parted_pass {
    const ev_coding_plan *plan;
    const ev_coding_rows *rows;
    const ev_coding_pass *pass;
    uint16_t *chosen; /* for a pass that only chooses */
    size_t part_rows;
    ev_part_sums *sums;
} parted_pass;

typedef struct part_memory {
    ev_coding_block block;
    float *cells, *filled; /* the block's rows, and the same with zeros for missing cells */
    float *cross;
    char *start;
    size_t bytes;
} part_memory;

/* While `start` is NULL, this only measures. */
static void *take(part_memory *memory, bool wanted, size_t count, size_t item_size) {
    size_t offset = memory->bytes;
    memory->bytes += wanted ? (count * item_size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : 0;
    return wanted && memory->start ? memory->start + offset : NULL;
}

static void lay_out(const parted_pass *work, part_memory *memory) {
    const ev_coding_plan *plan = work->plan;
    const ev_coding_pass *pass = work->pass;
    ev_coding_block *block = &memory->block;
    size_t rows = ev_min_size(EV_CODING_BLOCK_ROWS, pass->range.count);
    size_t causes = plan->causes;
    memory->bytes = 0;
    memory->cells = take(memory, pass->range.list, rows * plan->dimensions, sizeof(float));
    memory->filled =
        take(memory, work->rows->lengths.observed, rows * plan->dimensions, sizeof(float));
    memory->cross = take(memory, pass->sums, causes * plan->dimensions, sizeof(float));
    block->products = take(memory, true, causes * EV_CODING_BLOCK_STRIDE, sizeof(float));
    block->weights = take(memory, pass->weights, rows, sizeof(float));
    block->keys = take(memory, true, rows, sizeof(uint64_t));
    block->chosen = take(memory, true, rows * plan->candidates, sizeof(uint16_t));
    block->states = take(memory, true, rows * plan->kept, sizeof(ev_coding_state));
    block->evidence = take(memory, true, EV_CODING_BLOCK_ROWS, sizeof(float));
    block->codes = take(memory, pass->codes, rows * causes, sizeof(float));
    block->activity = take(memory, pass->activity, rows * causes, sizeof(float));
    block->work = take(memory, true, ev_coding_block_work(plan), sizeof(float));
}

/* Returns the block's cells, with zeros for missing ones. */
static const float *pack_block(const parted_pass *work, ev_coding_range range,
                               part_memory *memory) {
    const ev_coding_plan *plan = work->plan;
    const ev_coding_pass *pass = work->pass;
    const ev_coding_matrix *matrix = &work->rows->matrix;
    ev_coding_block *block = &memory->block;
    block->rows = range.count;
    for (size_t index = 0; index < range.count; index++) {
        size_t row = ev_coding_row_at(range, index);
        block->keys[index] = matrix->keys ? matrix->keys[row] : row;
    }
    if (pass->weights) {
        ev_coding_pack(range, sizeof(float), pass->weights, block->weights);
    }
    if (plan->kept) {
        ev_coding_pack(range, plan->kept * sizeof(ev_coding_state), pass->states, block->states);
    } else if (pass->candidates) {
        ev_coding_pack(range, plan->candidates * sizeof(uint16_t), pass->candidates, block->chosen);
    }
    if (range.list) {
        ev_coding_pack(range, plan->dimensions * sizeof(float), matrix->values, memory->cells);
    }
    const float *cells =
        range.list ? memory->cells : matrix->values + range.first * plan->dimensions;
    if (!memory->filled) {
        return cells;
    }
    block->cells = NULL;
    for (size_t at = 0; at < range.count * plan->dimensions; at++) {
        memory->filled[at] = isnan(cells[at]) ? 0 : cells[at];
        block->cells = isnan(cells[at]) ? cells : block->cells;
    }
    return memory->filled;
}

static void unpack_block(const parted_pass *work, ev_coding_range range,
                         const ev_coding_block *block) {
    const ev_coding_plan *plan = work->plan;
    const ev_coding_pass *pass = work->pass;
    ev_coding_begin_rows(plan, &work->rows->lengths, pass, range, block->sums);
    for (size_t index = 0; pass->evidence && index < range.count; index++) {
        pass->evidence[ev_coding_row_at(range, index)] += block->evidence[index];
    }
    if (work->chosen) {
        ev_coding_unpack(range, plan->candidates * sizeof(uint16_t), block->chosen, work->chosen);
    }
    if (plan->kept) {
        ev_coding_unpack(range, plan->kept * sizeof(ev_coding_state), block->states, pass->states);
    }
    if (pass->codes) {
        ev_coding_unpack(range, plan->causes * sizeof(float), block->codes, pass->codes);
    }
    if (pass->activity) {
        ev_coding_unpack(range, plan->causes * sizeof(float), block->activity, pass->activity);
    }
}

static bool run_block(const parted_pass *work, ev_coding_range range, bool add, part_memory *memory,
                      ev_error *error) {
    const ev_coding_plan *plan = work->plan;
    const ev_coding_block *block = &memory->block;
    const float *cells = pack_block(work, range, memory);
    ev_product products = {plan->causes, range.count, plan->dimensions, .right_transposed = true,
                           .out_stride = EV_CODING_BLOCK_STRIDE};
    ev_product cross = {plan->causes, plan->dimensions, range.count, .add = add,
                        .left_stride = EV_CODING_BLOCK_STRIDE};
    if (!ev_multiply_floats(products, plan->dictionary, cells, block->products, error)) {
        return false;
    }
    EV_SIMD_PICK(ev_code_block)(plan, block);
    unpack_block(work, range, block);
    return !block->sums || ev_multiply_floats(cross, block->products, cells, memory->cross, error);
}

static bool run_part(void *context, size_t part, ev_error *error) {
    parted_pass *work = context;
    const ev_coding_plan *plan = work->plan;
    const ev_coding_pass *pass = work->pass;
    ev_coding_range range = ev_coding_part_of(pass->range, part * work->part_rows, work->part_rows);
    double *sums = pass->sums ? ev_part_sums_begin(work->sums, part) : NULL;
    part_memory memory = {.block = {.choose = !pass->candidates && !plan->kept,
                                    .expect = !work->chosen,
                                    .share_factors = pass->candidates != NULL,
                                    .sums = sums}};
    lay_out(work, &memory);
    char *allocated = EV_NEW(char, memory.bytes + ALIGNMENT, error);
    if (!allocated) {
        return false;
    }
    memory.start = allocated + (ALIGNMENT - (uintptr_t)allocated % ALIGNMENT);
    lay_out(work, &memory);
    bool ok = true;
    size_t pending = 0;
    for (size_t first = 0; ok && first < range.count; first += EV_CODING_BLOCK_ROWS) {
        ok = run_block(work, ev_coding_part_of(range, first, EV_CODING_BLOCK_ROWS), pending++ > 0,
                       &memory, error);
        if (memory.cross &&
            (pending == FLOAT_SUM_BLOCKS || first + EV_CODING_BLOCK_ROWS >= range.count)) {
            for (size_t at = 0; at < plan->sums.second - plan->sums.cross; at++) {
                memory.block.sums[plan->sums.cross + at] += memory.cross[at];
            }
            pending = 0;
        }
    }
    free(allocated);
    return ok;
}

static bool add_parts_of_cause(void *context, size_t cause, ev_error *error) {
    (void)error;
    const parted_pass *work = context;
    const ev_coding_plan *plan = work->plan;
    double *totals = work->pass->sums;
    size_t dimensions = plan->dimensions;
    ev_part_sums_add(work->sums, plan->sums.cross + cause * dimensions, dimensions, totals);
    ev_part_sums_add(work->sums, plan->sums.second + cause * plan->causes, cause + 1, totals);
    double *second = totals + plan->sums.second;
    for (size_t other = 0; other < cause; other++) {
        second[other * plan->causes + cause] = second[cause * plan->causes + other];
    }
    return true;
}

static bool run_pass(parted_pass work, ev_error *error) {
    const ev_coding_plan *plan = work.plan;
    const ev_coding_pass *pass = work.pass;
    if (!ev_coding_check_pass(plan, &work.rows->lengths, pass, work.chosen, error)) {
        return false;
    }
    work.part_rows = ev_coding_part_rows(plan, pass, EV_CODING_BLOCK_ROWS);
    size_t parts = (pass->range.count + work.part_rows - 1) / work.part_rows;
    work.sums = ev_part_sums_borrow(work.rows, parts, pass->sums ? plan->sums.count : 0, error);
    if (!work.sums) {
        return false;
    }
    bool ok = ev_parallel_for(parts, run_part, &work, error);
    if (ok && pass->sums) {
        ev_part_sums_add(work.sums, 0, plan->sums.cross, pass->sums);
        ok = ev_parallel_for(plan->causes, add_parts_of_cause, &work, error);
    }
    ev_part_sums_return(work.rows, work.sums);
    return ok;
}

static bool choose(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
                   ev_coding_range range, uint16_t *chosen, ev_error *error) {
    (void)stream;
    ev_coding_pass pass = {.range = range};
    return run_pass((parted_pass){&model->plan, rows, &pass, .chosen = chosen}, error);
}

static bool expect(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
                   const ev_coding_pass *pass, ev_error *error) {
    (void)stream;
    return run_pass((parted_pass){&model->plan, rows, .pass = pass}, error);
}

const ev_coding_kernels ev_cpu_linear_coding_kernels = {
    ev_cpu_coding_rows_open, ev_cpu_coding_rows_close, model_open, model_close, choose, expect};
