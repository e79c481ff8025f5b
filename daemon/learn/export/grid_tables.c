#include "learn/export/grid_tables.h"

#include "learn/export/number_list.h"

static void list_sizes(ev_number_list *items, const size_t *sizes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ev_list_integer(items, (int64_t)sizes[i]);
    }
}

static void list_reals(ev_number_list *items, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ev_list_real(items, values[i]);
    }
}

static size_t knot_count(const ev_axis *axis) {
    return axis->kind == EV_AXIS_NUMBER ? axis->count : 0;
}

static void write_basis(const ev_source_code *code) {
    ev_print(code, "%d", code->plan->grids.model->grids[0].basis == EV_GRID_MODIFIED);
}

static void write_axes(const ev_source_code *code) {
    const ev_scaling *scaling = code->plan->grids.model->scaling;
    ev_number_list items = {code->out, 0};
    size_t start = 0;
    for (const ev_axis *axis = scaling->axes; axis < scaling->axes + scaling->dimensions; axis++) {
        size_t entry[] = {code->plan->reading.places[axis->column], axis->kind, axis->count, start};
        list_sizes(&items, entry, EV_COUNT_OF(entry));
        start += 2 + axis->count + knot_count(axis);
    }
}

static void write_axis_numbers(const ev_source_code *code) {
    const ev_scaling *scaling = code->plan->grids.model->scaling;
    ev_number_list items = {code->out, 0};
    for (const ev_axis *axis = scaling->axes; axis < scaling->axes + scaling->dimensions; axis++) {
        ev_list_real(&items, axis->missing);
        ev_list_real(&items, axis->unseen);
        list_reals(&items, axis->places, axis->count);
        list_reals(&items, axis->knots, knot_count(axis));
    }
}

static void write_points(const ev_source_code *code) {
    const ev_grid_model *model = code->plan->grids.model;
    const ev_listed_point *listed = code->plan->grids.points;
    ev_number_list items = {code->out, 0};
    for (const ev_grid *grid = model->grids; grid < model->grids + model->grid_count; grid++) {
        for (size_t i = 0; i < grid->points; i++, listed++) {
            size_t cell = listed->point * grid->dimensions + listed->dimension;
            size_t entry[] = {listed->dimension, 1U << (grid->levels[cell] - 1U),
                              grid->indices[cell] / 2, listed->depth, listed->skip};
            list_sizes(&items, entry, EV_COUNT_OF(entry));
        }
    }
}

static void write_functions(const ev_source_code *code) {
    const ev_grids *grids = &code->plan->grids;
    ev_number_list items = {code->out, 0};
    size_t start = 0;
    for (size_t i = 0; i < grids->model->function_count; i++) {
        size_t grid = grids->model->functions[i].grid;
        size_t entry[] = {grids->starts[grid], start};
        list_sizes(&items, entry, EV_COUNT_OF(entry));
        start += grids->model->grids[grid].points + 1;
    }
}

static void write_coefficients(const ev_source_code *code) {
    const ev_grids *grids = &code->plan->grids;
    ev_number_list items = {code->out, 0};
    for (size_t i = 0; i < grids->model->function_count; i++) {
        const ev_grid_sum *function = &grids->model->functions[i];
        const ev_listed_point *listed = grids->points + grids->starts[function->grid];
        for (size_t at = 0; at < grids->model->grids[function->grid].points; at++) {
            ev_list_real(&items, function->coefficients[listed[at].point]);
        }
        ev_list_real(&items, function->offset);
    }
}

static void write_decoder(const ev_source_code *code) {
    const ev_grid_decoder *decoder = code->plan->grids.model->decoder;
    size_t classes = code->plan->signature->class_count;
    ev_number_list items = {code->out, 0};
    if (!decoder) {
        return;
    }
    list_reals(&items, decoder->intercepts, classes);
    for (size_t i = 0; i < decoder->code.members; i++) {
        ev_list_real(&items, decoder->links[i].centre);
        ev_list_real(&items, decoder->links[i].scale);
        list_reals(&items, decoder->weights + i * classes, classes);
    }
}

void ev_print_grid_tables(const ev_source_code *code, const char *name) {
    static ev_source_part *const parts[] = {write_basis,  write_axes,      write_axis_numbers,
                                            write_points, write_functions, write_coefficients,
                                            write_decoder};
    ev_print_around(code, name, parts);
}
