/* Seeded programs and rows for the kernel tests and the benchmark. */
#ifndef EVOLVD_TESTS_WORKLOAD_H
#define EVOLVD_TESTS_WORKLOAD_H

#include "evolvd/random.h"
#include "reference.h"

typedef struct population {
    ev_program *programs;
    size_t count;
    ev_gene *genes;
    size_t nodes;
} population;

population population_with_room(size_t programs);
void population_free(population *programs);

/* Postfix, such as "x0 2.5 mul tanh". */
void population_add(population *programs, const char *format, ...) EV_PRINTF(2);

/* The same, as a line of the standard output. */
void program_print(ev_program program);

typedef enum program_style {
    STYLE_REFERENCE, /* the reference workload of docs/performance.md */
    STYLE_BOOSTED,   /* what the default learner breeds; rounding errors stay small */
} program_style;

void population_add_random(population *programs, program_style style, size_t nodes, size_t features,
                           ev_random *random);

/* A balanced tree that keeps `slots` values waiting at once, with as few nodes as that takes. */
void population_add_deep(population *programs, unsigned slots, size_t features, ev_random *random);

typedef struct labelled_rows {
    ev_feature_matrix matrix;
    float *values;
} labelled_rows;

/* Standard-normal features, to which each class adds its own means of about `separation`. */
labelled_rows rows_draw(const size_t *class_sizes, size_t class_count, size_t features,
                        double separation);
void rows_free(labelled_rows *rows);

typedef struct drawn_sample {
    size_t count;
    size_t picks[EV_SAMPLE_MAX_ROWS];
    ev_gradient gradients[EV_SAMPLE_MAX_ROWS];
} drawn_sample;

/* Rows with replacement, and gradients as large as the kernels allow. Released with free(). */
drawn_sample *sample_draw(size_t count, size_t rows);

#endif
