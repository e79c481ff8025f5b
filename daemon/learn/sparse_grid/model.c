#include "learn/sparse_grid/model.h"

#include "learn/sparse_grid/importances.h"
#include "learn/sparse_grid/predict.h"

#include <stdlib.h>
#include <string.h>

const char *const ev_grid_basis_names[] = {
    [EV_GRID_LINEAR] = "linear", [EV_GRID_MODIFIED] = "modified", NULL};

void ev_grid_model_free(void *state) {
    ev_grid_model *model = state;
    if (!model) {
        return;
    }
    for (size_t i = 0; i < model->grid_count; i++) {
        ev_grid_close_on_cpu(model->operators[i]);
        free((void *)model->grids[i].levels);
        free((void *)model->grids[i].indices);
    }
    for (size_t i = 0; model->functions && i < model->function_count; i++) {
        free(model->functions[i].coefficients);
    }
    ev_scaling_free(model->scaling);
    ev_grid_decoder_free(model->decoder);
    free(model->grids);
    free((void *)model->operators);
    free(model->functions);
    free(model->curve);
    free(model->importances);
    free(model);
}

ev_grid_model *ev_grid_model_bare(size_t functions, ev_error *error) {
    ev_grid_model *model = EV_NEW(ev_grid_model, 1, error);
    if (!model) {
        return NULL;
    }
    *model = (ev_grid_model){.function_count = functions,
                             .grids = EV_NEW(ev_grid, functions, error),
                             .operators = EV_NEW(ev_grid_operator *, functions, error),
                             .functions = EV_NEW(ev_grid_sum, functions, error)};
    if (!model->grids || !model->operators || !model->functions) {
        ev_grid_model_free(model);
        return NULL;
    }
    return model;
}

ev_grid_model *ev_grid_model_begin(const ev_signature *signature, ev_scaling *scaling,
                                   ev_grid_decoder *decoder, ev_error *error) {
    bool whole = scaling && (decoder || signature->task == EV_REGRESSION);
    ev_grid_model *model =
        whole ? ev_grid_model_bare(decoder ? decoder->code.members : 1, error) : NULL;
    if (!model) {
        ev_scaling_free(scaling);
        ev_grid_decoder_free(decoder);
        return NULL;
    }
    model->signature = signature;
    model->scaling = scaling;
    model->decoder = decoder;
    model->importances = EV_NEW(double, signature->input_count, error);
    if (!model->importances) {
        ev_grid_model_free(model);
        return NULL;
    }
    return model;
}

bool ev_grid_model_add_grid(ev_grid_model *model, const ev_grid *grid, ev_error *error) {
    size_t cells = grid->points * grid->dimensions;
    size_t at = model->grid_count++;
    ev_grid *copy = &model->grids[at];
    *copy = *grid;
    copy->levels = ev_duplicate(grid->levels, cells, sizeof *grid->levels, error);
    copy->indices = ev_duplicate(grid->indices, cells, sizeof *grid->indices, error);
    model->operators[at] = copy->levels && copy->indices ? ev_grid_open_on_cpu(copy, error) : NULL;
    return model->operators[at] != NULL;
}

static bool are_equal(const ev_grid *a, const ev_grid *b) {
    size_t cells = a->points * a->dimensions;
    return a->points == b->points && memcmp(a->levels, b->levels, cells) == 0 &&
           memcmp(a->indices, b->indices, cells * sizeof *a->indices) == 0;
}

static bool add_function(ev_grid_model *model, const ev_grid_function *given, ev_grid_sum *sum,
                         ev_error *error) {
    while (sum->grid < model->grid_count && !are_equal(&model->grids[sum->grid], &given->grid)) {
        sum->grid++;
    }
    sum->offset = ev_made_finite(given->offset);
    sum->coefficients = EV_NEW(double, given->grid.points, error);
    for (size_t i = 0; sum->coefficients && i < given->grid.points; i++) {
        sum->coefficients[i] = ev_made_finite(given->coefficients[i]);
    }
    return sum->coefficients &&
           (sum->grid < model->grid_count || ev_grid_model_add_grid(model, &given->grid, error));
}

ev_grid_model *ev_grid_model_new(const ev_grid_parts *parts, ev_error *error) {
    ev_grid_model *model = ev_grid_model_begin(
        parts->signature, ev_scaling_copy(parts->scaling, error),
        parts->decoder ? ev_grid_decoder_copy(parts->decoder, error) : NULL, error);
    if (!model) {
        return NULL;
    }
    model->level = parts->level;
    model->lambda = parts->lambda;
    model->curve = ev_duplicate(parts->curve, parts->curve_length, sizeof *parts->curve, error);
    model->curve_length = parts->curve_length;
    bool ok = model->curve != NULL;
    for (size_t i = 0; ok && i < model->function_count; i++) {
        ok = add_function(model, &parts->functions[i], &model->functions[i], error);
    }
    if (!ok || (parts->inputs && !ev_grid_measure_importances(model, parts->inputs, error))) {
        ev_grid_model_free(model);
        return NULL;
    }
    return model;
}

size_t ev_grid_model_points(const ev_grid_model *model) {
    size_t points = 0;
    for (size_t i = 0; i < model->grid_count; i++) {
        points += model->grids[i].points;
    }
    return points;
}

size_t ev_grid_model_coefficients(const ev_grid_model *model) {
    size_t count = 0;
    for (size_t i = 0; i < model->function_count; i++) {
        count += model->grids[model->functions[i].grid].points;
    }
    return count;
}

const ev_grid_model *ev_grid_model_itself(const void *model) {
    return model;
}
