/* Times the sparse grid kernels, as whole calls, in the modified basis on ordered uniform rows.
 * Usage: bench_grid cpu|cuda [THREADS [CASE]]      The CPU has one thread unless told otherwise. */
#include "grid_reference.h"
#include "reference.h"
#include "timing.h"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct bench_case {
    const char *name;
    size_t dimensions;
    unsigned level;
    size_t refined_points;
    size_t gpu_rows, cpu_rows;
} bench_case;

static const bench_case cases[] = {
    {"level6", 5, 6, 0, 1U << 18U, 1U << 15U},
    {"level8", 5, 8, 0, 1U << 18U, 1U << 15U},
    {"adaptive", 5, 5, 100000, 1U << 18U, 1U << 15U},
    {"level2", 5, 2, 0, 1U << 18U, 1U << 15U},
    {"level3", 5, 3, 0, 1U << 18U, 1U << 15U},
    {"level4", 5, 4, 0, 1U << 18U, 1U << 15U},
    {"small2", 2, 7, 0, 2000, 2000},
    {"small5", 5, 5, 0, 15000, 15000},
    {"small8", 8, 3, 3000, 15000, 15000},
    {"small10", 10, 4, 0, 15000, 15000},
    {"wide", 100, 2, 3000, 15000, 15000},
};

static const double scale = 0x1p24;

typedef struct bench {
    const ev_grid_kernels *kernels;
    ev_stream stream;
    linked_grid linked;
    ev_grid_matrix matrix;
    ev_grid_rows *rows;
    ev_grid_operator *grid;
    ev_grid_method method;
    ev_grid_precision precision;
    double *u, *outputs, *recursive_outputs, *recursive_sums;
    int64_t *sums;
} bench;

static void open_grid(void *context) {
    bench *it = context;
    it->kernels->grid_close(it->grid);
    it->grid = it->kernels->grid_open(&it->stream, &it->linked.grid, it->method, it->precision,
                                      &bench_error);
    require(it->grid != NULL);
}

static void evaluate(void *context) {
    bench *it = context;
    require(it->kernels->evaluate(&it->stream, it->grid, it->rows,
                                  (ev_grid_range){0, it->matrix.rows}, it->u, it->outputs,
                                  &bench_error));
}

static void multiply(void *context) {
    bench *it = context;
    require(it->kernels->product(&it->stream, it->grid, it->rows,
                                 (ev_grid_range){0, it->matrix.rows}, it->u, scale, it->sums,
                                 &bench_error));
}

static void transpose(void *context) {
    bench *it = context;
    require(it->kernels->transposed(&it->stream, it->grid, it->rows,
                                    (ev_grid_range){0, it->matrix.rows}, it->outputs, scale,
                                    it->sums, &bench_error));
}

static void evaluate_recursively(void *context) {
    bench *it = context;
    recursive_evaluate(&it->linked, &it->matrix, it->u, it->recursive_outputs);
}

static void transpose_recursively(void *context) {
    bench *it = context;
    recursive_transposed(&it->linked, &it->matrix, it->recursive_outputs, false,
                         it->recursive_sums);
}

/* One row in 64 is checked against the recursion, and the sums against u.BB'u = |B'u|^2. */
static void check_answers(bench *it) {
    evaluate(it);
    multiply(it);
    double squares = 0;
    for (size_t row = 0; row < it->matrix.rows; row++) {
        squares += it->outputs[row] * it->outputs[row];
    }
    double by_points = 0;
    for (size_t point = 0; point < it->linked.grid.points; point++) {
        by_points += it->u[point] * (double)it->sums[point] / scale;
    }
    bool ok = fabs(by_points - squares) <= 1e-5 * squares;
    for (size_t row = 0; row < it->matrix.rows; row += 64) {
        ev_grid_matrix one = it->matrix;
        one.values += row;
        one.rows = 1;
        double expected = 0;
        recursive_evaluate(&it->linked, &one, it->u, &expected);
        ok &= fabs(it->outputs[row] - expected) <= 1e-4 * sqrt(squares / (double)it->matrix.rows);
    }
    require(ok || EV_FAIL(&bench_error, EV_ERR_INTERNAL, "the kernel's answers are wrong"));
}

/* In each of a product's two halves, three instructions for each row and each function that is not
 * constant: the distance from its centre, the hat, and the multiplication. */
static double useful_instructions(const bench *it) {
    double factors = 0;
    for (size_t cell = 0; cell < it->linked.grid.points * it->matrix.dimensions; cell++) {
        factors += it->linked.levels[cell] > 1;
    }
    return 2 * 3 * factors * (double)it->matrix.rows;
}

static void time_method(bench *it, ev_grid_method method, bool chosen) {
    it->method = method;
    for (it->precision = EV_GRID_SINGLE; it->precision <= EV_GRID_DOUBLE; it->precision++) {
        double opening = median_seconds(open_grid, it);
        check_answers(it);
        double evaluation = median_seconds(evaluate, it);
        double transposed = median_seconds(transpose, it);
        double product = median_seconds(multiply, it);
        printf("  %-9s%c %s  open %7.3f  evaluate %8.3f  transposed %8.3f  product %8.3f",
               method == EV_GRID_STREAMING ? "streaming" : "subspace", chosen ? '*' : ' ',
               it->precision == EV_GRID_SINGLE ? "single" : "double", 1e3 * opening,
               1e3 * evaluation, 1e3 * transposed, 1e3 * product);
        if (method == EV_GRID_STREAMING) {
            printf("  %.3g useful instructions/s", useful_instructions(it) / product);
        }
        printf("\n");
    }
}

static void time_case(bench *it, const bench_case *shape) {
    bool on_cpu = it->stream.device->kind == EV_DEVICE_CPU;
    size_t rows = on_cpu ? shape->cpu_rows : shape->gpu_rows;
    ev_random random = ev_random_stream(1, 0);
    it->linked = regular_grid(EV_GRID_MODIFIED, shape->dimensions, shape->level);
    refine_near_steps(&it->linked, shape->refined_points, &random);
    size_t points = it->linked.grid.points;
    it->matrix = uniform_matrix(shape->dimensions, rows, true, &random);
    it->rows = it->kernels->rows_open(&it->stream, &it->matrix, &bench_error);
    require(it->rows != NULL);
    it->u = must_allocate(points, sizeof *it->u);
    it->outputs = must_allocate(rows, sizeof *it->outputs);
    it->recursive_outputs = must_allocate(rows, sizeof *it->recursive_outputs);
    it->sums = must_allocate(points, sizeof *it->sums);
    it->recursive_sums = must_allocate(points, sizeof *it->recursive_sums);
    for (size_t point = 0; point < points; point++) {
        it->u[point] = ev_random_normal(&random);
    }
    printf("%s: %zu points, %zu rows of %zu\n", shape->name, points, rows, shape->dimensions);
    it->method = EV_GRID_AUTO;
    it->precision = EV_GRID_SINGLE;
    open_grid(it);
    ev_grid_method chosen = it->kernels->method_of(it->grid);
    time_method(it, EV_GRID_SUBSPACE, chosen == EV_GRID_SUBSPACE);
    if (points < (on_cpu ? 10000 : 200000)) {
        time_method(it, EV_GRID_STREAMING, chosen == EV_GRID_STREAMING);
    }
    if (on_cpu && shape->dimensions < 100) {
        double evaluation = median_seconds(evaluate_recursively, it);
        printf("  recursive  double %13s evaluate %8.3f  transposed %8.3f\n", "", 1e3 * evaluation,
               1e3 * median_seconds(transpose_recursively, it));
    }
    it->kernels->rows_close(it->rows);
    linked_grid_free(&it->linked);
    free((void *)it->matrix.values);
    free(it->u);
    free(it->outputs);
    free(it->recursive_outputs);
    free(it->sums);
    free(it->recursive_sums);
}

int main(int argc, char **argv) {
    ev_device device;
    if (argc > 1 && strcmp(argv[1], "cuda") == 0) {
        require(ev_cuda_list(&device, 1, &bench_error) == 1);
    } else if (argc > 1 && strcmp(argv[1], "cpu") == 0) {
        ev_cpu_describe(&device);
    } else {
        (void)fprintf(stderr, "Usage: bench_grid cpu|cuda [THREADS [CASE]]\n");
        return 2;
    }
    ev_parallel_set_threads(argc > 2 ? ev_max_size(strtoul(argv[2], NULL, 10), 1) : 1);
    bench it = {.kernels = ev_grid_kernels_for(&device)};
    require(ev_stream_open(&device, &it.stream, &bench_error));
    printf("%s (%s); milliseconds; * marks the method that the grid's shape chooses\n", device.name,
           device.description);
    for (size_t at = 0; at < EV_COUNT_OF(cases); at++) {
        if (argc <= 3 || strcmp(argv[3], cases[at].name) == 0) {
            time_case(&it, &cases[at]);
        }
    }
    it.kernels->grid_close(it.grid);
    ev_stream_close(&it.stream);
    return 0;
}
