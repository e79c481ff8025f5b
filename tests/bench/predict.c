/* Checks, then times, prediction from a table in the host's memory to outputs there, on the GPU and
 * on all the CPU's threads.
 *
 *     bench_predict [ROWS]        200,000 by default */
#include "sum_fixture.h"
#include "timing.h"

#include "evolvd/parallel.h"
#include "learn/scores.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct trial {
    const drawn_sum *drawn;
    ev_stream *gpu; /* NULL for the CPU */
    size_t rows;
    double *outputs;
} trial;

static bool predict_block(void *context, size_t block, ev_error *error) {
    const trial *on = context;
    size_t first = block * EV_PREDICT_BLOCK_ROWS;
    return ev_formula_sum_predict(&on->drawn->sum, &on->drawn->table, first,
                                  ev_min_size(EV_PREDICT_BLOCK_ROWS, on->rows - first),
                                  on->outputs + first * on->drawn->sum.width, error);
}

static void run(void *context) {
    trial *on = context;
    size_t blocks = (on->rows + EV_PREDICT_BLOCK_ROWS - 1) / EV_PREDICT_BLOCK_ROWS;
    require(on->gpu ? ev_formula_sum_predict_on_gpu(on->gpu, &on->drawn->sum, &on->drawn->table, 0,
                                                    on->rows, on->outputs, &bench_error)
                    : ev_parallel_for(blocks, predict_block, on, &bench_error));
}

static double largest_difference(const double *left, const double *right, size_t count) {
    double largest = 0;
    for (size_t at = 0; at < count; at++) {
        double difference = fabs(left[at] - right[at]);
        require(difference <= 1e-9 || EV_FAIL(&bench_error, EV_ERR_INTERNAL,
                                              "output %zu is %g, not %g", at, left[at], right[at]));
        largest = fmax(largest, difference);
    }
    return largest;
}

static void report(const char *name, const trial *on, double seconds) {
    printf("  %-26s %8zu rows %10.3f ms %9.3f M rows/s %8.2f G node evaluations/s\n", name,
           on->rows, seconds * 1e3, (double)on->rows / seconds * 1e-6,
           (double)on->rows * (double)on->drawn->nodes / seconds * 1e-9);
}

static void check_with_reference(trial cpu) {
    size_t width = cpu.drawn->sum.width;
    double *expected = sum_poisoned_outputs(cpu.drawn);
    cpu.rows = ev_min_size(cpu.rows, 1000);
    double start = ev_clock_seconds();
    for (size_t row = 0; row < cpu.rows; row++) {
        sum_reference(cpu.drawn, row, expected + row * width);
    }
    report("plain reference, 1 thread", &cpu, ev_clock_seconds() - start);
    (void)largest_difference(cpu.outputs, expected, cpu.rows * width);
    free(expected);
}

/* A stream's first call includes getting its buffers. */
static void time_gpu(const ev_device *device, const trial *cpu) {
    ev_stream stream;
    require(ev_stream_open(device, &stream, &bench_error));
    trial gpu = {cpu->drawn, &stream, cpu->rows, sum_poisoned_outputs(cpu->drawn)};
    double start = ev_clock_seconds();
    run(&gpu);
    double first = ev_clock_seconds() - start;
    double worst = largest_difference(gpu.outputs, cpu->outputs, gpu.rows * gpu.drawn->sum.width);
    report("GPU", &gpu, median_seconds(run, &gpu));
    printf("    (within %.1e of the CPU; %.3f ms on a new stream)\n", worst, first * 1e3);
    free(gpu.outputs);
    ev_stream_close(&stream);
}

static void bench(const char *name, sum_shape shape, const ev_device *gpu) {
    drawn_sum drawn = sum_draw(shape);
    printf("%s: %zu formulas, %zu nodes, %zu columns, %zu classes\n", name, shape.formulas,
           drawn.nodes, shape.columns, shape.width);
    trial cpu = {&drawn, NULL, shape.rows, sum_poisoned_outputs(&drawn)};
    run(&cpu);
    check_with_reference(cpu);
    for (; cpu.rows >= ev_min_size(shape.rows, 2000); cpu.rows /= 10) {
        report("CPU", &cpu, median_seconds(run, &cpu));
        if (gpu) {
            time_gpu(gpu, &cpu);
        }
    }
    free(cpu.outputs);
    sum_free(&drawn);
}

int main(int argc, char **argv) {
    size_t rows = argc > 1 ? strtoul(argv[1], NULL, 10) : 200000;
    require(rows > 0 || EV_FAIL(&bench_error, EV_ERR_INVALID, "usage: bench_predict [ROWS]"));
    ev_device device;
    const ev_device *gpu = ev_cuda_list(&device, 1, &bench_error) ? &device : NULL;
    printf("CPU: %zu threads\nGPU: %s\n", ev_parallel_threads(),
           gpu ? gpu->description : bench_error.message);
    bench("Small boosted", (sum_shape){SUM_SMOOTH, rows, 10, 12, 15, 3, false}, gpu);
    bench("Large boosted", (sum_shape){SUM_SMOOTH, rows, 90, 200, 15, 10, false}, gpu);
    bench("Exhaustive code", (sum_shape){SUM_SMOOTH, rows, 90, 511, 31, 10, true}, gpu);
    return 0;
}
