#include "made_table.h"

#include "check.h"
#include "evolvd/parallel.h"
#include "evolvd/random.h"
#include "must_allocate.h"

enum { TELLING_COLUMNS = 12 };
enum { PLAIN, GAPPY, FEW_VALUES, FEW_LEVELS, CONSTANT, MANY_LEVELS, RARE, EMPTY, KINDS };

typedef struct maker {
    table_recipe recipe;
    made_table *table;
} maker;

static double unit_at(size_t column, size_t row) {
    ev_random random = ev_random_after(ev_random_stream(5, column), row);
    return ev_random_unit(&random);
}

static double number_of(size_t kind, double unit, bool gap) {
    const double numbers[KINDS] = {[PLAIN] = unit,
                                   [GAPPY] = gap ? NAN : unit * unit,
                                   [FEW_VALUES] = floor(5 * unit),
                                   [RARE] = unit > 0.98,
                                   [EMPTY] = NAN};
    return numbers[kind];
}

static bool fill_column(void *context, size_t index, ev_error *error) {
    (void)error;
    const maker *work = context;
    size_t rows = work->recipe.rows;
    size_t kind = work->recipe.awkward ? index % KINDS : PLAIN;
    size_t levels = kind == FEW_LEVELS ? 6 : kind == MANY_LEVELS ? 300 : 0;
    ev_column *column = &work->table->inputs.columns[index];
    column->field = (ev_field){.name = "x",
                               .type = levels ? EV_CATEGORY : EV_NUMBER,
                               .levels = levels ? must_allocate(levels, sizeof(char *)) : NULL,
                               .level_count = levels};
    for (size_t level = 0; level < levels; level++) {
        column->field.levels[level] = "level";
    }
    work->table->signature.inputs[index] = column->field;
    column->codes = levels ? must_allocate(rows, sizeof(int32_t)) : NULL;
    column->numbers = levels ? NULL : must_allocate(rows, sizeof(double));
    for (size_t row = 0; row < rows; row++) {
        double unit = unit_at(index, row);
        bool gap = (row + index) % 7 == 0;
        if (levels) {
            column->codes[row] = gap ? EV_MISSING_CODE : (int32_t)(unit * (double)levels);
        } else {
            column->numbers[row] = number_of(kind, unit, gap);
        }
    }
    return true;
}

/* From 0 up to 1. */
static double answer_at(table_recipe recipe, size_t row) {
    size_t telling = ev_min_size(recipe.columns, TELLING_COLUMNS);
    double sum = 0.05 * unit_at(recipe.columns, row);
    for (size_t column = 0; column < telling; column++) {
        sum += unit_at(column, row) / (double)((column + 1) * (column + 2));
    }
    return sum / (1.05 - 1.0 / (double)(telling + 1));
}

made_table *make_table(table_recipe recipe) {
    made_table *table = must_allocate(1, sizeof *table);
    size_t rows = recipe.rows;
    table->signature = (ev_signature){.task = recipe.classes ? EV_CLASSIFICATION : EV_REGRESSION,
                                      .inputs = must_allocate(recipe.columns, sizeof(ev_field)),
                                      .input_count = recipe.columns,
                                      .class_count = recipe.classes};
    table->inputs = (ev_table){.rows = rows,
                               .column_count = recipe.columns,
                               .columns = must_allocate(recipe.columns, sizeof(ev_column))};
    ev_error error;
    ASSERT_OK(ev_parallel_for(recipe.columns, fill_column, &(maker){recipe, table}, &error), error);
    ev_examples *examples = &table->examples;
    *examples =
        (ev_examples){.inputs = &table->inputs,
                      .labels = recipe.classes ? must_allocate(rows, sizeof(int32_t)) : NULL,
                      .targets = recipe.classes ? NULL : must_allocate(rows, sizeof(double)),
                      .weights = recipe.weighted ? must_allocate(rows, sizeof(double)) : NULL};
    for (size_t row = 0; row < rows; row++) {
        if (recipe.classes) {
            examples->labels[row] = (int32_t)(answer_at(recipe, row) * (double)recipe.classes);
        } else {
            examples->targets[row] = answer_at(recipe, row) - 0.5;
        }
        if (recipe.weighted) {
            examples->weights[row] = 0.1 + unit_at(recipe.columns + 1, row);
        }
    }
    for (size_t label = 0; label < recipe.classes; label++) {
        table->class_weights[label] = 1 + (double)(label % 3) / 3;
    }
    table->training = (ev_training){
        .signature = &table->signature,
        .examples = examples,
        .class_weights = recipe.weighted && recipe.classes ? table->class_weights : NULL,
        .seed = 1};
    return table;
}

void made_table_free(made_table *table) {
    for (size_t i = 0; i < table->inputs.column_count; i++) {
        free(table->inputs.columns[i].numbers);
        free(table->inputs.columns[i].codes);
        free(table->inputs.columns[i].field.levels);
    }
    free(table->inputs.columns);
    free(table->signature.inputs);
    free(table->examples.labels);
    free(table->examples.targets);
    free(table->examples.weights);
    free(table);
}
