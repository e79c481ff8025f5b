/* A pass is cut into parts by its size alone, and the parts' sums are added in order. */
#include "cpu/layered_coding.h"

#include "cpu/coding_rows.h"
#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <stdlib.h>

enum {
    LEAST_PART_ROWS = 128,
    ALIGNMENT = EV_MAX_LANES * sizeof(float),
};

static void model_close(ev_coding_model *opened) {
    if (opened) {
        ev_layered_plan_free((ev_layered_plan *)opened);
        free(opened);
    }
}

static ev_coding_model *model_open(ev_stream *stream, const ev_coding_parameters *parameters,
                                   ev_error *error) {
    (void)stream;
    ev_layered_plan *plan = EV_NEW(ev_layered_plan, 1, error);
    if (plan && !ev_layered_plan_make(parameters, plan, error)) {
        model_close((ev_coding_model *)plan);
        return NULL;
    }
    return (ev_coding_model *)plan;
}

typedef struct parted_pass {
    ev_layered_part whole;
    const ev_coding_lengths *lengths;
    size_t part_rows;
    ev_part_sums *sums;
} parted_pass;

static bool run_part(void *context, size_t index, ev_error *error) {
    const parted_pass *work = context;
    const ev_coding_plan *base = &work->whole.plan->base;
    ev_coding_pass pass = *work->whole.pass;
    pass.range = ev_coding_part_of(pass.range, index * work->part_rows, work->part_rows);
    pass.sums = pass.sums ? ev_part_sums_begin(work->sums, index) : NULL;
    ev_layered_part part = work->whole;
    part.pass = &pass;
    part.work = aligned_alloc(ALIGNMENT, ev_layered_work(part.plan) * sizeof(float));
    if (!part.work) {
        return EV_OUT_OF_MEMORY(error);
    }
    ev_coding_begin_rows(base, work->lengths, &pass, pass.range, pass.sums);
    EV_SIMD_PICK(ev_code_layers)(&part);
    free(part.work);
    return true;
}

static bool run_pass(const ev_coding_model *model, const ev_coding_rows *rows,
                     const ev_coding_pass *pass, uint16_t *chosen, ev_error *error) {
    const ev_layered_plan *plan = (const ev_layered_plan *)model;
    size_t count = pass->sums ? plan->base.sums.count : 0;
    size_t part_rows = ev_coding_part_rows(&plan->base, pass, LEAST_PART_ROWS);
    size_t parts = (pass->range.count + part_rows - 1) / part_rows;
    ev_part_sums *sums = ev_part_sums_borrow(rows, parts, count, error);
    if (!sums) {
        return false;
    }
    parted_pass work = {
        {plan, rows->matrix.values, pass, NULL, NULL}, &rows->lengths, part_rows, sums};
    work.whole.chosen = chosen;
    bool ok = ev_coding_check_pass(&plan->base, &rows->lengths, pass, chosen, error) &&
              ev_parallel_for(parts, run_part, &work, error);
    if (ok && pass->sums) {
        ev_part_sums_add(sums, 0, count, pass->sums);
    }
    ev_part_sums_return(rows, sums);
    return ok;
}

static bool choose(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
                   ev_coding_range range, uint16_t *chosen, ev_error *error) {
    (void)stream;
    return run_pass(model, rows, &(ev_coding_pass){.range = range}, chosen, error);
}

static bool expect(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
                   const ev_coding_pass *pass, ev_error *error) {
    (void)stream;
    return run_pass(model, rows, pass, NULL, error);
}

const ev_coding_kernels ev_cpu_layered_coding_kernels = {
    ev_cpu_coding_rows_open, ev_cpu_coding_rows_close, model_open, model_close, choose, expect};
