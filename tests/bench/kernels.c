/* Checks, then times, the scoring kernels on the workloads of docs/performance.md. Times are those
 * of whole calls, as a learner sees them.
 *
 *     bench_kernels [reference] [small] [gradients] [cores] [sizes]      the first three by default
 *     bench_kernels programs        prints the reference workload's programs, for operon.py */
#include "paper_sequence.h"
#include "timing.h"
#include "workload.h"

#include "cpu/simd.h"
#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct contender {
    const char *name;
    ev_stream *stream;
    const ev_gp_kernels *kernels;
    ev_auc_method method;
} contender;

typedef struct workload {
    labelled_rows rows;
    population programs;
    int8_t sides[26];
    drawn_sample *sample;
} workload;

typedef struct trial {
    const contender *who;
    const workload *work;
    ev_gp_rows *rows;
    ev_gp_sample *sample;
    void *results;
} trial;

static population programs_draw(program_style style, size_t count, size_t features) {
    population programs = population_with_room(count);
    ev_random random = ev_random_stream(7, 0);
    for (size_t index = 0; index < count; index++) {
        size_t nodes = style == STYLE_REFERENCE ? 15 + index % 33 : 5 + index % 36;
        population_add_random(&programs, style, nodes, features, &random);
    }
    return programs;
}

static workload workload_draw(size_t classes, size_t class_rows, size_t features,
                              program_style style, size_t programs) {
    workload work = {.programs = programs_draw(style, programs, features)};
    size_t sizes[EV_COUNT_OF(work.sides)];
    for (size_t label = 0; label < classes; label++) {
        sizes[label] = class_rows;
        work.sides[label] = label == classes / 2 ? 1 : -1;
    }
    /* Classes differ a little, so that a wrong kernel cannot pass with AUCs of one half. */
    work.rows = rows_draw(sizes, classes, features, 0.2);
    return work;
}

/* A view of the workload with only its first programs. */
static workload first_programs(workload work, size_t count) {
    if (count < work.programs.count) {
        work.programs.count = count;
        work.programs.nodes = (size_t)(work.programs.programs[count].genes - work.programs.genes);
    }
    return work;
}

static void workload_free(workload *work) {
    rows_free(&work->rows);
    population_free(&work->programs);
    free(work->sample);
}

static void report(const char *name, double seconds, size_t nodes, size_t rows) {
    printf("  %-34s %11.3f ms %10.2f G node evaluations/s", name, seconds * 1e3,
           (double)nodes * (double)rows / seconds * 1e-9);
}

static void run_auc(void *context) {
    trial *on = context;
    const population *programs = &on->work->programs;
    require(on->who->kernels->score_auc(on->who->stream, on->rows, on->work->sides, on->who->method,
                                        programs->programs, programs->count, on->results,
                                        &bench_error));
}

/* The reference is slow, so it scores one program in this many. */
enum { CHECKED_EVERY = 40 };

static double *reference_aucs(const workload *work, ev_auc_method method) {
    const population *programs = &work->programs;
    double *aucs = must_allocate(programs->count, sizeof *aucs);
    size_t nodes = 0;
    double start = ev_clock_seconds();
    for (size_t index = 0; index < programs->count; index += CHECKED_EVERY) {
        ev_program program = programs->programs[index];
        aucs[index] = reference_auc(program, &work->rows.matrix, work->sides, method);
        nodes += program.length;
    }
    if (method == EV_AUC_FINE) {
        double seconds = (ev_clock_seconds() - start) * (double)programs->nodes / (double)nodes;
        report("plain reference, 1 thread", seconds, programs->nodes, work->rows.matrix.rows);
        printf("  (scaled from 1 program in %d)\n", CHECKED_EVERY);
    }
    return aucs;
}

/* A program whose expected AUC is NaN is not checked. */
static void time_auc(const contender *who, const workload *work, const double *expected) {
    double *aucs = must_allocate(work->programs.count, sizeof *aucs);
    double start = ev_clock_seconds();
    trial on = {who, work, who->kernels->rows_open(who->stream, &work->rows.matrix, &bench_error),
                NULL, aucs};
    require(on.rows);
    double opening = ev_clock_seconds() - start;
    run_auc(&on);
    double worst = 0;
    for (size_t index = 0; index < work->programs.count; index += CHECKED_EVERY) {
        double difference = isnan(expected[index]) ? 0 : fabs(aucs[index] - expected[index]);
        require(difference <= 0.005 ||
                EV_FAIL(&bench_error, EV_ERR_INTERNAL, "%s gave program %zu an AUC of %f, not %f",
                        who->name, index, aucs[index], expected[index]));
        worst = fmax(worst, difference);
    }
    report(who->name, median_seconds(run_auc, &on), work->programs.nodes, work->rows.matrix.rows);
    printf("  (AUC within %.1e; opening the rows: %.1f ms)\n", worst, opening * 1e3);
    who->kernels->rows_close(on.rows);
    free(aucs);
}

static void bench_auc(const contender *contenders, size_t count, size_t classes, size_t class_rows,
                      size_t features) {
    workload work = workload_draw(classes, class_rows, features, STYLE_REFERENCE, 1000);
    printf("AUC: %zu rows, %zu features, %zu classes; %zu programs, %zu nodes\n",
           work.rows.matrix.rows, features, classes, work.programs.count, work.programs.nodes);
    double *fine = reference_aucs(&work, EV_AUC_FINE);
    double *paper = reference_aucs(&work, EV_AUC_PAPER);
    for (const contender *who = contenders; who < contenders + count; who++) {
        time_auc(who, &work, who->method == EV_AUC_FINE ? fine : paper);
    }
    free(fine);
    free(paper);
    workload_free(&work);
}

static void run_resample(void *context) {
    trial *on = context;
    const drawn_sample *drawn = on->work->sample;
    on->who->kernels->sample_close(on->sample);
    on->sample = on->who->kernels->sample_open(on->who->stream, on->rows, drawn->picks,
                                               drawn->gradients, drawn->count, &bench_error);
    require(on->sample);
}

static void run_gradients(void *context) {
    trial *on = context;
    const population *programs = &on->work->programs;
    require(on->who->kernels->score_gradients(on->who->stream, on->sample, programs->programs,
                                              programs->count, on->results, &bench_error));
}

static void time_gradients(const contender *who, const workload *work) {
    const drawn_sample *drawn = work->sample;
    ev_gradient_histogram *histograms = must_allocate(work->programs.count, sizeof *histograms);
    trial on = {who, work, who->kernels->rows_open(who->stream, &work->rows.matrix, &bench_error),
                NULL, histograms};
    require(on.rows);
    run_resample(&on);
    run_gradients(&on);
    for (size_t index = 0; index < work->programs.count; index++) {
        require(reference_accepts(&histograms[index], work->programs.programs[index],
                                  &work->rows.matrix, drawn->picks, drawn->gradients,
                                  drawn->count) ||
                EV_FAIL(&bench_error, EV_ERR_INTERNAL, "%s gave program %zu a wrong histogram",
                        who->name, index));
    }
    report(who->name, median_seconds(run_gradients, &on), work->programs.nodes, drawn->count);
    printf("  (a new sample: %.3f ms)\n", median_seconds(run_resample, &on) * 1e3);
    who->kernels->sample_close(on.sample);
    who->kernels->rows_close(on.rows);
    free(histograms);
}

static void bench_gradients(const contender *contenders, size_t count, size_t programs,
                            size_t rows) {
    workload work = workload_draw(1, 20000, 36, STYLE_BOOSTED, programs);
    work.sample = sample_draw(rows, work.rows.matrix.rows);
    printf("Gradient histograms: %zu sampled rows, %zu features; %zu programs, %zu nodes\n", rows,
           work.rows.matrix.features, programs, work.programs.nodes);
    for (const contender *who = contenders; who < contenders + count; who++) {
        if (who->method == EV_AUC_FINE) {
            time_gradients(who, &work);
        }
    }
    workload_free(&work);
}

/* One thread scores the first 128 programs, in groups as large as those of the whole call. */
static void bench_cores(contender cpu, size_t class_rows, size_t features) {
    workload work = workload_draw(10, class_rows, features, STYLE_REFERENCE, 1000);
    workload some = first_programs(work, 128);
    size_t threads = ev_parallel_threads();
    printf("AUC on the CPU: %zu rows, %zu features\n", work.rows.matrix.rows, features);
    double *expected = reference_aucs(&work, EV_AUC_FINE);
    for (ev_simd_level level = EV_SIMD_AVX2; level <= EV_SIMD_AVX512; level++) {
        ev_simd_limit(level);
        for (size_t all = 0; all < 2 && ev_simd_current() == level; all++) {
            char name[64];
            ev_parallel_set_threads(all ? threads : 1);
            (void)snprintf(name, sizeof name, "%s, threads: %zu", ev_simd_name(level),
                           ev_parallel_threads());
            cpu.name = name;
            time_auc(&cpu, all ? &work : &some, expected);
        }
    }
    free(expected);
    workload_free(&work);
}

/* The plain reference would take minutes here, so the CPU's kernel checks the GPU's, and scores
 * only as many programs as it can in about a fifth of a second. */
static void bench_size(const contender *cpu, const contender *gpu, size_t rows, size_t features) {
    workload work = workload_draw(10, rows / 10, features, STYLE_REFERENCE, 1000);
    workload some = first_programs(work, ev_max_size(32, 300000000 / rows));
    printf("%zu rows, %zu features: AUC of 1000 programs, then 300 on a sample\n", rows, features);
    double *expected = must_allocate(work.programs.count, sizeof *expected);
    trial on = {cpu, &some, cpu->kernels->rows_open(cpu->stream, &work.rows.matrix, &bench_error),
                NULL, expected};
    require(on.rows);
    report(cpu->name, median_seconds(run_auc, &on), some.programs.nodes, rows);
    printf("  (%zu programs)\n", some.programs.count);
    cpu->kernels->rows_close(on.rows);
    for (size_t index = some.programs.count; index < work.programs.count; index++) {
        expected[index] = NAN;
    }
    if (gpu) {
        time_auc(gpu, &work, expected);
    }
    population_free(&work.programs);
    work.programs = programs_draw(STYLE_BOOSTED, 300, features);
    work.sample = sample_draw(ev_min_size(rows, 8000), rows);
    time_gradients(cpu, &work);
    if (gpu) {
        time_gradients(gpu, &work);
    }
    free(expected);
    workload_free(&work);
}

/* 10 million rows of 2000 features would be 80 GB. */
static void bench_sizes(const contender *cpu, const contender *gpu) {
    static const size_t shapes[][2] = {{1000, 10},     {1000, 100},    {1000, 2000},
                                       {100000, 10},   {100000, 100},  {100000, 2000},
                                       {10000000, 10}, {10000000, 100}};
    for (size_t index = 0; index < EV_COUNT_OF(shapes); index++) {
        bench_size(cpu, gpu, shapes[index][0], shapes[index][1]);
    }
}

static void print_programs(void) {
    population programs = programs_draw(STYLE_REFERENCE, 1000, 90);
    for (size_t index = 0; index < programs.count; index++) {
        program_print(programs.programs[index]);
    }
    population_free(&programs);
}

static size_t add_gpu(contender *contenders, ev_device *gpu, ev_stream *stream) {
    if (ev_cuda_list(gpu, 1, &bench_error) == 0) {
        printf("GPU: none, since %s\n", bench_error.message);
        return 0;
    }
    printf("GPU: %s\n", gpu->description);
    require(ev_stream_open(gpu, stream, &bench_error));
    size_t count = 0;
#ifdef EVOLVD_HAS_CUDA
    contenders[count++] = (contender){"GPU, the paper's kernel sequence", stream,
                                      paper_sequence_kernels(), EV_AUC_PAPER};
#endif
    const ev_gp_kernels *fused = ev_gp_kernels_for(gpu);
    contenders[count++] = (contender){"GPU, fused, 11 thresholds", stream, fused, EV_AUC_PAPER};
    contenders[count++] = (contender){"GPU, fused", stream, fused, EV_AUC_FINE};
    return count;
}

static bool wanted(int argc, char **argv, const char *part) {
    bool named = false;
    for (int at = 1; at < argc; at++) {
        named = named || strcmp(argv[at], part) == 0;
    }
    return named;
}

int main(int argc, char **argv) {
    if (argc == 2 && wanted(argc, argv, "programs")) {
        print_programs();
        return 0;
    }
    bool reference = argc == 1 || wanted(argc, argv, "reference");
    bool small = argc == 1 || wanted(argc, argv, "small");
    bool gradients = argc == 1 || wanted(argc, argv, "gradients");
    bool cores = wanted(argc, argv, "cores");
    bool sizes = wanted(argc, argv, "sizes");
    require(reference + small + gradients + cores + sizes >= argc - 1 ||
            EV_FAIL(&bench_error, EV_ERR_INVALID,
                    "the parts are reference, small, gradients, cores and sizes"));
    ev_device cpu;
    ev_device gpu;
    ev_stream cpu_stream;
    ev_stream gpu_stream = {0};
    ev_cpu_describe(&cpu);
    require(ev_stream_open(&cpu, &cpu_stream, &bench_error));
    printf("CPU: %zu threads, %s\n", ev_parallel_threads(), cpu.description);
    contender contenders[4] = {{"CPU", &cpu_stream, ev_gp_kernels_for(&cpu), EV_AUC_FINE}};
    size_t count = 1 + add_gpu(contenders + 1, &gpu, &gpu_stream);
    if (reference) {
        bench_auc(contenders, count, 10, 36864, 90);
    }
    if (small) {
        bench_auc(contenders, count, 26, 20, 16);
        bench_auc(contenders, count, 26, 540, 16);
    }
    if (gradients) {
        bench_gradients(contenders, count, 100, 1000);
        bench_gradients(contenders, count, 200, 4000);
        bench_gradients(contenders, count, 300, 8000);
    }
    if (cores) {
        bench_cores(contenders[0], 36864, 90);
        /* These rows stay in each core's own cache, which shows what the cores alone allow. */
        bench_cores(contenders[0], 1280, 10);
    }
    if (sizes) {
        bench_sizes(&contenders[0], count > 1 ? &contenders[count - 1] : NULL);
    }
    ev_stream_close(&gpu_stream);
    ev_stream_close(&cpu_stream);
    return 0;
}
