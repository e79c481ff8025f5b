#include "workload.h"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

population population_with_room(size_t programs) {
    return (population){.programs = must_allocate(programs, sizeof(ev_program)),
                        .genes = must_allocate(programs * EV_PROGRAM_MAX_NODES, sizeof(ev_gene))};
}

void population_free(population *programs) {
    free(programs->programs);
    free(programs->genes);
}

static void begin(population *programs) {
    programs->programs[programs->count++] = (ev_program){programs->genes + programs->nodes, 0};
}

static void push(population *programs, ev_gene gene) {
    programs->genes[programs->nodes++] = gene;
    programs->programs[programs->count - 1].length++;
}

#define OPERATOR_NAME(id, name, arity, value) name,
static const char *const names[] = {EV_OPERATOR_LIST(OPERATOR_NAME)};

void program_print(ev_program program) {
    for (const ev_gene *gene = program.genes; gene < program.genes + program.length; gene++) {
        if (gene->op == EV_OP_FEATURE) {
            printf("x%u ", gene->feature);
        } else if (gene->op == EV_OP_CONSTANT) {
            printf("%.9g ", gene->constant);
        } else {
            printf("%s ", names[gene->op]);
        }
    }
    printf("\n");
}

static ev_gene parse_gene(const char *word) {
    for (uint32_t op = 0; op < EV_OPERATOR_COUNT; op++) {
        if (strcmp(word, names[op]) == 0) {
            return (ev_gene){.op = op};
        }
    }
    if (word[0] == 'x') {
        return (ev_gene){.op = EV_OP_FEATURE, .feature = (uint32_t)strtoul(word + 1, NULL, 10)};
    }
    return (ev_gene){.op = EV_OP_CONSTANT, .constant = strtof(word, NULL)};
}

void population_add(population *programs, const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    begin(programs);
    char *rest = NULL;
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        push(programs, parse_gene(word));
    }
}

typedef struct grower {
    population *programs;
    program_style style;
    size_t features;
    ev_random *random;
} grower;

static bool one_in(const grower *tree, size_t chances) {
    return ev_random_below(tree->random, chances) == 0;
}

static void push_leaf(const grower *tree, bool constant) {
    ev_gene leaf = {.op = constant ? EV_OP_CONSTANT : EV_OP_FEATURE};
    if (constant) {
        leaf.constant = (float)ev_random_normal(tree->random);
    } else {
        leaf.feature = (uint32_t)ev_random_below(tree->random, tree->features);
    }
    push(tree->programs, leaf);
}

static void push_operator(const grower *tree, unsigned arity) {
    static const uint32_t choices[2][2][4] = {
        [STYLE_REFERENCE] = {{EV_OP_SIN, EV_OP_COS, EV_OP_LOG, EV_OP_SQRT},
                             {EV_OP_ADD, EV_OP_SUB, EV_OP_MUL, EV_OP_DIV}},
        [STYLE_BOOSTED] = {{EV_OP_ABS, EV_OP_SQUARE, EV_OP_TANH, EV_OP_TANH},
                           {EV_OP_ADD, EV_OP_SUB, EV_OP_MIN, EV_OP_MAX}}};
    uint32_t op = choices[tree->style][arity - 1][ev_random_below(tree->random, 4)];
    push(tree->programs, (ev_gene){.op = op});
}

static void grow(const grower *tree, size_t nodes) {
    if (nodes == 1) {
        push_leaf(tree, tree->style == STYLE_REFERENCE && one_in(tree, 5));
    } else if (nodes == 2 || one_in(tree, 6)) {
        grow(tree, nodes - 1);
        push_operator(tree, 1);
    } else if (tree->style == STYLE_BOOSTED && one_in(tree, 2)) {
        grow(tree, nodes - 2);
        push_leaf(tree, true);
        push(tree->programs, (ev_gene){.op = one_in(tree, 2) ? EV_OP_ADD : EV_OP_MUL});
    } else {
        size_t left = 1 + ev_random_below(tree->random, nodes - 2);
        grow(tree, left);
        grow(tree, nodes - 1 - left);
        push_operator(tree, 2);
    }
}

void population_add_random(population *programs, program_style style, size_t nodes, size_t features,
                           ev_random *random) {
    begin(programs);
    grow(&(grower){programs, style, features, random}, nodes);
}

void population_add_deep(population *programs, unsigned slots, size_t features, ev_random *random) {
    grower tree = {programs, STYLE_BOOSTED, features, random};
    begin(programs);
    for (size_t twig = 1; twig <= (size_t)1 << slots; twig++) {
        grow(&tree, 2);
        for (size_t joined = twig; joined % 2 == 0; joined /= 2) {
            push(programs, (ev_gene){.op = one_in(&tree, 2) ? EV_OP_ADD : EV_OP_SUB});
        }
    }
}

typedef struct row_drawing {
    labelled_rows rows;
    double separation;
} row_drawing;

/* A mean or a value takes two steps of one random stream, which each column joins at its place. */
static bool draw_column(void *context, size_t feature, ev_error *error) {
    (void)error;
    const row_drawing *drawing = context;
    const ev_feature_matrix *matrix = &drawing->rows.matrix;
    ev_random random = ev_random_stream(1, matrix->rows);
    ev_random step = {0};
    (void)ev_random_bits(&step);
    random.state += step.state * 2 * feature * (matrix->class_count + matrix->rows);
    float *column = drawing->rows.values + feature * matrix->rows;
    for (size_t label = 0; label < matrix->class_count; label++) {
        double mean = drawing->separation * ev_random_normal(&random);
        for (size_t row = matrix->class_starts[label]; row < matrix->class_starts[label + 1];
             row++) {
            column[row] = (float)(mean + ev_random_normal(&random));
        }
    }
    return true;
}

labelled_rows rows_draw(const size_t *class_sizes, size_t class_count, size_t features,
                        double separation) {
    size_t *starts = must_allocate(class_count + 1, sizeof *starts);
    for (size_t label = 0; label < class_count; label++) {
        starts[label + 1] = starts[label] + class_sizes[label];
    }
    size_t rows = starts[class_count];
    float *values = must_allocate(rows * features, sizeof *values);
    ev_prefer_huge_pages(values, rows * features * sizeof *values);
    row_drawing drawing = {{{values, rows, features, starts, class_count}, values}, separation};
    ev_error never;
    (void)ev_parallel_for(features, draw_column, &drawing, &never);
    return drawing.rows;
}

void rows_free(labelled_rows *rows) {
    free(rows->values);
    free((void *)rows->matrix.class_starts);
}

drawn_sample *sample_draw(size_t count, size_t rows) {
    drawn_sample *sample = must_allocate(1, sizeof *sample);
    sample->count = count;
    ev_random random = ev_random_stream(2, count);
    size_t largest = INT32_MAX / ev_max_size(count, 1);
    for (size_t index = 0; index < count; index++) {
        sample->picks[index] = ev_random_below(&random, rows);
        int32_t size = (int32_t)ev_random_below(&random, largest);
        sample->gradients[index].gradient = ev_random_below(&random, 3) == 0 ? size : -size;
        sample->gradients[index].hessian = (int32_t)(largest - ev_random_below(&random, 100));
    }
    return sample;
}
