/* A prediction is an E-step at temperature 1. So that a row's answer does not depend on its place,
 * its random numbers come from its cells; every batch has the same size, since BLAS chooses its
 * order of summation by the sizes; and rows with gaps, which take another path, go apart. */
#include "evolvd/dense.h"
#include "evolvd/parallel.h"
#include "evolvd/random.h"
#include "learn/sparse_coding/fitted.h"

#include <stdlib.h>
#include <string.h>

enum {
    BATCH_ROWS = 32,
    /* A fit's rows keep their states from one iteration to the next, but a new row has none. */
    LEAST_GENERATIONS = 24,
};

/* In the model's unit. Within these, no square or ratio overflows a float. */
static const double farthest_cell = 1e9;
static const double least_sigma = 1e-6;

static double unit_of(const ev_dictionary_model *model) {
    const ev_coding_parameters *fitted = &model->parts.parameters;
    double most = model->sigma;
    for (size_t i = 0; i < fitted->causes * fitted->dimensions; i++) {
        most = fmax(most, fabs(fitted->dictionary[i]));
    }
    return ldexp(1, ilogb(most));
}

static ev_coding_parameters for_new_rows(const ev_dictionary_model *model) {
    ev_coding_parameters parameters = model->parts.parameters;
    parameters.temperature = 1;
    parameters.seed = parameters.iteration = 0;
    parameters.generations = ev_max_size(parameters.generations, LEAST_GENERATIONS);
    return parameters;
}

bool ev_dictionary_open_kernels(ev_dictionary_model *model, ev_error *error) {
    ev_coding_parameters scaled = for_new_rows(model);
    size_t cells = scaled.causes * scaled.dimensions;
    double *dictionary = EV_NEW(double, cells, error);
    if (!dictionary) {
        return false;
    }
    model->unit = unit_of(model);
    for (size_t i = 0; i < cells; i++) {
        dictionary[i] = scaled.dictionary[i] / model->unit;
    }
    double sigma = fmax(model->sigma / model->unit, least_sigma);
    scaled.dictionary = dictionary;
    scaled.variance = sigma * sigma;
    ev_cpu_describe(&model->cpu);
    model->kernels = ev_coding_kernels_for(&model->cpu, scaled.superposition);
    model->opened = model->kernels->model_open(&(ev_stream){&model->cpu, NULL}, &scaled, error);
    free(dictionary);
    if (!model->opened && error->code == EV_ERR_INVALID) {
        error->code = EV_ERR_DAMAGED;
    }
    return model->opened != NULL;
}

size_t ev_dictionary_model_block_rows(const void *state, size_t usual) {
    ev_coding_parameters parameters = for_new_rows(state);
    double batches = ceil(EV_CODING_BRIEF_WORK / ev_coding_row_work(&parameters) / BATCH_ROWS);
    return ev_min_size(BATCH_ROWS * (size_t)batches, usual);
}

/* With other priors, a cause's activation is its code, or is always 1. */
static bool gives_activations(const ev_dictionary_model *model) {
    return model->parts.parameters.prior == EV_CODING_SPIKE_AND_SLAB;
}

ev_output_list ev_dictionary_model_list_outputs(const void *state) {
    const ev_dictionary_model *model = state;
    const ev_coding_parameters *fitted = &model->parts.parameters;
    return (ev_output_list){
        {{EV_OUTPUT_NUMBERS, fitted->causes, "codes", "code_", NULL},
         {EV_OUTPUT_BY_INPUT, fitted->dimensions, "reconstruction", "reconstruction_", NULL},
         {EV_OUTPUT_FILLED, fitted->dimensions, "filled", "filled_", NULL},
         {EV_OUTPUT_NUMBER, 1, "squared_errors", "squared_error", "reconstruction_mse"},
         {EV_OUTPUT_NUMBER, 1, "free_energies", "free_energy", "free_energy"},
         {EV_OUTPUT_NUMBERS, gives_activations(model) ? fitted->causes : 0, "activations",
          "activation_", NULL}}};
}

typedef struct request {
    const ev_dictionary_model *model;
    const ev_table *table;
    size_t first;
    double *outputs;
    const size_t *rows; /* of the table: those with gaps, or those without */
    size_t count;
} request;

/* Its arrays have BATCH_ROWS rows, of which `count` are the table's. */
typedef struct batch {
    const size_t *numbers; /* in the table */
    size_t count;
    uint64_t keys[BATCH_ROWS];
    double evidence[BATCH_ROWS];
    float *cells, *codes, *activity;
    float *superposed; /* the reconstruction, where it is not linear */
    ev_coding_state *states;
    double *wide_codes, *reconstruction;
} batch;

static bool batch_open(const ev_coding_parameters *fitted, batch *rows, ev_error *error) {
    size_t cells = BATCH_ROWS * fitted->dimensions;
    size_t codes = BATCH_ROWS * fitted->causes;
    size_t states = fitted->inference == EV_CODING_EVOLUTION ? BATCH_ROWS * fitted->kept : 0;
    rows->cells = EV_NEW(float, cells, error);
    rows->codes = EV_NEW(float, codes, error);
    rows->activity = EV_NEW(float, codes, error);
    rows->superposed = EV_NEW(float, cells, error);
    rows->states = EV_NEW(ev_coding_state, states, error);
    rows->wide_codes = EV_NEW(double, codes, error);
    rows->reconstruction = EV_NEW(double, cells, error);
    return rows->cells && rows->codes && rows->activity && rows->states && rows->wide_codes &&
           rows->reconstruction && rows->superposed;
}

static void batch_close(batch *rows) {
    free(rows->cells);
    free(rows->codes);
    free(rows->activity);
    free(rows->superposed);
    free(rows->states);
    free(rows->wide_codes);
    free(rows->reconstruction);
}

static double clamped(double value, double most) {
    return fmax(-most, fmin(value, most));
}

static void read_cells(const request *all, batch *rows) {
    size_t width = all->model->parts.parameters.dimensions;
    for (size_t column = 0; column < width; column++) {
        for (size_t row = 0; row < rows->count; row++) {
            double given = all->table->columns[column].numbers[rows->numbers[row]];
            /* Adding zero turns -0 into 0. */
            float cell =
                isnan(given) ? NAN : (float)clamped(given / all->model->unit, farthest_cell) + 0;
            uint32_t bits = 0;
            memcpy(&bits, &cell, sizeof bits);
            rows->cells[row * width + column] = cell;
            rows->keys[row] = ev_derive_seed(rows->keys[row], bits);
        }
    }
}

/* A prior gives codes a scale of 1, so further digits are noise. Without them, most codes are 0 and
 * the answer is a fraction of the length. */
static double rounded(float code) {
    const double steps = 1e7;
    return isfinite(code) ? nearbyint(code * steps) / steps + 0 : 0;
}

static bool infer(const ev_dictionary_model *model, batch *rows, ev_error *error) {
    const ev_coding_parameters *fitted = &model->parts.parameters;
    ev_stream stream = {&model->cpu, NULL};
    ev_coding_matrix matrix = {fitted->dimensions, BATCH_ROWS, rows->cells, rows->keys};
    bool linear = fitted->superposition == EV_CODING_LINEAR;
    ev_coding_pass pass = {.range = {.count = BATCH_ROWS},
                           .states = rows->states,
                           .evidence = rows->evidence,
                           .codes = rows->codes,
                           .reconstruction = linear ? NULL : rows->superposed,
                           .activity = gives_activations(model) ? rows->activity : NULL};
    ev_coding_rows *opened = model->kernels->rows_open(&stream, &matrix, error);
    bool ok = opened && model->kernels->expect(&stream, model->opened, opened, &pass, error);
    model->kernels->rows_close(opened);
    for (size_t i = 0; ok && i < BATCH_ROWS * fitted->causes; i++) {
        rows->wide_codes[i] = rounded(rows->codes[i]);
    }
    for (size_t i = 0; ok && !linear && i < BATCH_ROWS * fitted->dimensions; i++) {
        rows->reconstruction[i] =
            isfinite(rows->superposed[i]) ? rows->superposed[i] * model->unit : 0;
    }
    ev_product shape = {.rows = BATCH_ROWS, .columns = fitted->dimensions, .depth = fitted->causes};
    return ok && (!linear || ev_multiply_doubles(shape, rows->wide_codes, fitted->dictionary,
                                                 rows->reconstruction, error));
}

static void write_row(const request *all, const batch *rows, size_t row, double *out) {
    const double most = 1e300;
    const ev_dictionary_model *model = all->model;
    size_t causes = model->parts.parameters.causes;
    size_t width = model->parts.parameters.dimensions;
    const double *reconstruction = rows->reconstruction + row * width;
    memcpy(out, rows->wide_codes + row * causes, causes * sizeof *out);
    out += causes;
    double squares = 0;
    double known = 0;
    for (size_t i = 0; i < width; i++) {
        double miss = all->table->columns[i].numbers[rows->numbers[row]] - reconstruction[i];
        out[i] = out[width + i] = reconstruction[i];
        squares += isnan(miss) ? 0 : miss * miss;
        known += !isnan(miss);
    }
    out += 2 * width;
    *out++ = fmin(squares / fmax(known, 1), most);
    *out++ = fmin(fmax(rows->evidence[row] - known * log(model->unit), -most), most);
    for (size_t i = 0; gives_activations(model) && i < causes; i++) {
        *out++ = fmin(fmax(rounded(rows->activity[row * causes + i]), 0), 1);
    }
}

static size_t output_width(const ev_dictionary_model *model) {
    ev_output_list list = ev_dictionary_model_list_outputs(model);
    size_t width = 0;
    for (size_t i = 0; i < EV_MAX_OUTPUTS; i++) {
        width += list.parts[i].count;
    }
    return width;
}

static bool predict_batch(void *context, size_t index, ev_error *error) {
    const request *all = context;
    size_t start = index * BATCH_ROWS;
    batch rows = {.numbers = all->rows + start,
                  .count = ev_min_size(BATCH_ROWS, all->count - start)};
    bool ok = batch_open(&all->model->parts.parameters, &rows, error);
    if (ok) {
        read_cells(all, &rows);
    }
    ok = ok && infer(all->model, &rows, error);
    size_t width = output_width(all->model);
    for (size_t row = 0; ok && row < rows.count; row++) {
        write_row(all, &rows, row, all->outputs + (rows.numbers[row] - all->first) * width);
    }
    batch_close(&rows);
    return ok;
}

static bool has_gap(const ev_table *table, size_t columns, size_t row) {
    for (size_t i = 0; i < columns; i++) {
        if (ev_cell_is_missing(&table->columns[i], row)) {
            return true;
        }
    }
    return false;
}

static bool predict_rows(request all, const size_t *rows, size_t count, ev_error *error) {
    all.rows = rows;
    all.count = count;
    return ev_parallel_for((count + BATCH_ROWS - 1) / BATCH_ROWS, predict_batch, &all, error);
}

bool ev_dictionary_model_predict(const void *state, const ev_table *table, size_t first,
                                 size_t count, double *outputs, ev_error *error) {
    request all = {.model = state, .table = table, .first = first};
    all.outputs = outputs;
    size_t *rows = EV_NEW(size_t, count, error);
    size_t whole = 0;
    for (size_t row = first, last = count; rows && row < first + count; row++) {
        rows[has_gap(table, all.model->parts.parameters.dimensions, row) ? --last : whole++] = row;
    }
    bool ok = rows && predict_rows(all, rows, whole, error) &&
              predict_rows(all, rows + whole, count - whole, error);
    free(rows);
    return ok;
}
