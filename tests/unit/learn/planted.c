#include "planted.h"

#include "check.h"
#include "evolvd/dense.h"
#include "evolvd/parallel.h"
#include "evolvd/random.h"
#include "fixture.h"
#include "learn/sparse_coding/fitted.h"
#include "learn/sparse_coding/learner.h"

enum { ROWS_AT_ONCE = 64 };

static bool draw_rows(void *context, size_t index, ev_error *error) {
    const planted *table = context;
    planting recipe = table->recipe;
    double *cells = EV_NEW(double, recipe.dimensions, error);
    for (size_t row = index * ROWS_AT_ONCE;
         cells && row < ev_min_size((index + 1) * ROWS_AT_ONCE, recipe.rows); row++) {
        ev_random random = ev_random_stream(2, row);
        for (size_t i = 0; i < recipe.dimensions; i++) {
            bool missing = ev_random_unit(&random) < recipe.missing;
            cells[i] = missing ? NAN : recipe.sigma * ev_random_normal(&random);
        }
        for (size_t cause = 0; cause < recipe.causes; cause++) {
            if (ev_random_unit(&random) * (double)recipe.causes < recipe.active) {
                double code = recipe.slab ? ev_random_normal(&random) : 1;
                for (size_t i = 0; i < recipe.dimensions; i++) {
                    cells[i] += code * table->dictionary[cause * recipe.dimensions + i];
                }
            }
        }
        for (size_t i = 0; i < recipe.dimensions; i++) {
            table->examples.inputs->columns[i].numbers[row] = cells[i];
        }
    }
    bool ok = cells != NULL;
    free(cells);
    return ok;
}

planted *plant(planting recipe) {
    ev_error error;
    planted *table = EV_NEW(planted, 1, &error);
    ev_table *inputs = ev_table_new(recipe.dimensions, &error);
    ev_field *fields = EV_NEW(ev_field, recipe.dimensions, &error);
    float *dictionary = EV_NEW(float, (recipe.causes * recipe.dimensions), &error);
    ASSERT_OK(table && inputs && fields && dictionary, error);
    inputs->rows = recipe.rows;
    for (size_t i = 0; i < recipe.dimensions; i++) {
        inputs->columns[i].numbers = EV_NEW(double, recipe.rows, &error);
        ASSERT_OK(inputs->columns[i].numbers, error);
    }
    ev_random random = {1};
    for (size_t i = 0; i < recipe.causes * recipe.dimensions; i++) {
        dictionary[i] = (float)ev_random_normal(&random);
    }
    *table = (planted){
        .recipe = recipe,
        .dictionary = dictionary,
        .signature = {.task = EV_CODING, .inputs = fields, .input_count = recipe.dimensions},
        .examples = {.inputs = inputs},
        .training = {.signature = &table->signature, .examples = &table->examples, .seed = 1}};
    ASSERT_OK(ev_parallel_for(recipe.rows / ROWS_AT_ONCE + 1, draw_rows, table, &error), error);
    return table;
}

void planted_free(planted *table) {
    json_decref((json_t *)table->training.params);
    ev_table_free(table->examples.inputs);
    free(table->signature.inputs);
    free(table->dictionary);
    free(table);
}

void planted_set_params(planted *table, const char *params) {
    ev_error error;
    json_t *given = fixture_json(params);
    json_object_set_new(given, "causes", json_integer((json_int_t)table->recipe.causes));
    json_decref((json_t *)table->training.params);
    table->training.params =
        ev_params_resolve(&ev_sparse_coding_learner, given, &table->signature, &error);
    ASSERT_OK(table->training.params, error);
    json_decref(given);
}

static void normalise(float *cells, size_t count) {
    double squares = 1e-30;
    for (size_t i = 0; i < count; i++) {
        squares += cells[i] * cells[i];
    }
    for (size_t i = 0; i < count; i++) {
        cells[i] /= (float)sqrt(squares);
    }
}

size_t planted_found(const planted *table, const void *model) {
    ev_error error;
    size_t causes = table->recipe.causes;
    size_t dimensions = table->recipe.dimensions;
    size_t cells = causes * dimensions;
    float *both = EV_NEW(float, 2 * cells + causes * causes, &error);
    ASSERT_OK(both, error);
    for (size_t i = 0; i < cells; i++) {
        both[i] = table->dictionary[i];
        both[cells + i] =
            (float)((const ev_dictionary_model *)model)->parts.parameters.dictionary[i];
    }
    for (size_t cause = 0; cause < 2 * causes; cause++) {
        normalise(both + cause * dimensions, dimensions);
    }
    float *cosines = both + 2 * cells;
    ev_product shape = {causes, causes, dimensions, .right_transposed = true};
    ASSERT_OK(ev_multiply_floats(shape, both, both + cells, cosines, &error), error);
    size_t found = 0;
    for (size_t cause = 0; cause < causes; cause++) {
        float best = 0;
        for (size_t other = 0; other < causes; other++) {
            best = fmaxf(best, fabsf(cosines[cause * causes + other]));
        }
        found += best >= 0.95F;
    }
    free(both);
    return found;
}
