/* Times AutoClass's cycle on each device, after checking that they agree. It prints Markdown.
 * Usage: bench_mixture [cpu|cuda [CASES]]      (by default both devices, and every case)
 * The CPU uses one core.
 * A call takes the tries to convergence, or through 16 cycles, and its whole time is divided by
 * them. */
#include "mixture_reference.h"
#include "timing.h"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"
#include "must_allocate.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { CYCLES = 16, MOST_TRIES = 256 };

static const struct bench_case {
    const char *name;
    mixture_shape shape;
    size_t tries;
} cases[] = {
    {"20 normals", {1000000, 10, .normals = 20, .spread = 0.3}, 1},
    {"mixed",
     {205, 15, .normals = 9, .gapped = 6, .discretes = 10, .levels = 2, .spread = 0.3},
     MOST_TRIES},
    {"mixed", {10000, 10, .gapped = 10, .discretes = 10, .levels = 2, .spread = 0.3}, 32},
    {"20 normals", {100000, 100, .normals = 20, .spread = 0.3}, 1},
    {"a block of 20", {100000, 10, .blocks = 1, .block_size = 20, .spread = 0.3}, 1},
    {"20 of 100 levels", {100000, 10, .discretes = 20, .levels = 100}, 1},
    {"500 normals", {20000, 10, .normals = 500, .spread = 0.3}, 1},
};

typedef struct trial {
    ev_stream stream;
    const ev_mixture *mixture;
    ev_mixture_rows *rows;
    const ev_mixture_try *start;
    ev_mixture_try *tries[MOST_TRIES];
    size_t count, cycles;
} trial;

static void run(void *context) {
    trial *it = context;
    for (size_t i = 0; i < it->count; i++) {
        memcpy(it->tries[i], it->start, ev_mixture_try_bytes(it->mixture, it->start->room));
    }
    require(ev_mixture_kernels_for(it->stream.device)
                ->advance(&it->stream, it->rows, it->tries, it->count, it->cycles, &bench_error));
}

/* The first device sets `score`, after one cycle, and the second must match it. */
static double seconds_per_cycle(const ev_device *device, trial it, bool timed, double *score) {
    const ev_mixture_kernels *kernels = ev_mixture_kernels_for(device);
    require(ev_stream_open(device, &it.stream, &bench_error));
    it.rows = kernels->rows_open(&it.stream, it.mixture, &bench_error);
    require(it.rows != NULL);
    it.cycles = 1;
    run(&it);
    *score = isnan(*score) ? it.tries[0]->score : *score;
    require(fabs(it.tries[it.count - 1]->score / *score - 1) < 1e-6 ||
            EV_FAIL(&bench_error, EV_ERR_INTERNAL, "the devices' scores differ"));
    it.cycles = CYCLES;
    double seconds = timed ? median_seconds(run, &it) / it.tries[0]->cycles : NAN;
    kernels->rows_close(it.rows);
    ev_stream_close(&it.stream);
    return seconds;
}

int main(int argc, char **argv) {
    const char *only = argc > 1 ? argv[1] : "";
    size_t count = argc > 2 ? strtoul(argv[2], NULL, 10) : SIZE_MAX;
    ev_device cpu;
    ev_device gpu;
    ev_cpu_describe(&cpu);
    bool has_gpu = strcmp(only, "cpu") != 0 && ev_cuda_list(&gpu, 1, &bench_error) == 1;
    ev_parallel_set_threads(1);
    printf("| Rows | Columns | Classes | Tries | One core, %s (ms) | %s (ms) "
           "|\n|-|-|-|-|-|-|\n",
           cpu.description, has_gpu ? gpu.description : "No GPU");
    for (const struct bench_case *one = cases; one < cases + ev_min_size(count, EV_COUNT_OF(cases));
         one++) {
        ev_mixture mixture = made_mixture(one->shape);
        ev_mixture_try *start = made_try(&mixture, one->shape.classes, 1);
        trial it = {.mixture = &mixture, .start = start, .count = one->tries};
        for (size_t i = 0; i < it.count; i++) {
            it.tries[i] = must_allocate(1, ev_mixture_try_bytes(&mixture, start->room));
        }
        double score = NAN;
        double on_cpu = seconds_per_cycle(&cpu, it, strcmp(only, "cuda") != 0, &score);
        double on_gpu = has_gpu ? seconds_per_cycle(&gpu, it, true, &score) : NAN;
        printf("| %zu | %s | %zu | %zu | %.3g | %.3g |\n", mixture.rows, one->name,
               one->shape.classes, it.count, 1e3 * on_cpu, 1e3 * on_gpu);
        for (size_t i = 0; i < it.count; i++) {
            free(it.tries[i]);
        }
        free(start);
        free_mixture(&mixture);
    }
    return 0;
}
