/* Checks, then times, the scoring kernels on the workloads of docs/performance.md. Times are those
 * of whole calls, as a learner sees them.
 *
 *     bench_kernels [reference] [small] [gradients]        all three by default */
#include "paper_sequence.h"
#include "workload.h"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ev_error error;

static void require(bool ok) {
    if (!ok) {
        (void)fprintf(stderr, "bench_kernels: %s\n", error.message);
        exit(1);
    }
}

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

static workload workload_draw(size_t classes, size_t class_rows, size_t features,
                              program_style style, size_t programs) {
    workload work = {.programs = population_with_room(programs)};
    size_t sizes[EV_COUNT_OF(work.sides)];
    for (size_t label = 0; label < classes; label++) {
        sizes[label] = class_rows;
        work.sides[label] = label == classes / 2 ? 1 : -1;
    }
    /* Classes differ a little, so that a wrong kernel cannot pass with AUCs of one half. */
    work.rows = rows_draw(sizes, classes, features, 0.2);
    ev_random random = ev_random_stream(7, 0);
    for (size_t index = 0; index < programs; index++) {
        size_t nodes = style == STYLE_REFERENCE ? 15 + index % 33 : 5 + index % 36;
        population_add_random(&work.programs, style, nodes, features, &random);
    }
    return work;
}

static void workload_free(workload *work) {
    rows_free(&work->rows);
    population_free(&work->programs);
    free(work->sample);
}

/* The median of up to 101 runs, or of as many as fit in about half a second. */
static double median_seconds(void (*run)(trial *), trial *context) {
    double times[101];
    size_t count = 0;
    for (double total = 0; count < EV_COUNT_OF(times) && (count < 3 || total < 0.5); count++) {
        double start = ev_clock_seconds();
        run(context);
        double seconds = ev_clock_seconds() - start;
        size_t place = count;
        for (; place > 0 && times[place - 1] > seconds; place--) {
            times[place] = times[place - 1];
        }
        times[place] = seconds;
        total += seconds;
    }
    return times[count / 2];
}

static void report(const char *name, double seconds, size_t nodes, size_t rows) {
    printf("  %-34s %11.3f ms %10.2f G node evaluations/s", name, seconds * 1e3,
           (double)nodes * (double)rows / seconds * 1e-9);
}

static void run_auc(trial *on) {
    const population *programs = &on->work->programs;
    require(on->who->kernels->score_auc(on->who->stream, on->rows, on->work->sides, on->who->method,
                                        programs->programs, programs->count, on->results, &error));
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

static void time_auc(const contender *who, const workload *work, const double *expected) {
    double *aucs = must_allocate(work->programs.count, sizeof *aucs);
    trial on = {who, work, who->kernels->rows_open(who->stream, &work->rows.matrix, &error), NULL,
                aucs};
    require(on.rows);
    run_auc(&on);
    double worst = 0;
    for (size_t index = 0; index < work->programs.count; index += CHECKED_EVERY) {
        double difference = fabs(aucs[index] - expected[index]);
        require(difference <= 0.005 ||
                EV_FAIL(&error, EV_ERR_INTERNAL, "%s gave program %zu an AUC of %f, not %f",
                        who->name, index, aucs[index], expected[index]));
        worst = fmax(worst, difference);
    }
    report(who->name, median_seconds(run_auc, &on), work->programs.nodes, work->rows.matrix.rows);
    printf("  (AUC within %.1e)\n", worst);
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

static void run_resample(trial *on) {
    const drawn_sample *drawn = on->work->sample;
    on->who->kernels->sample_close(on->sample);
    on->sample = on->who->kernels->sample_open(on->who->stream, on->rows, drawn->picks,
                                               drawn->gradients, drawn->count, &error);
    require(on->sample);
}

static void run_gradients(trial *on) {
    const population *programs = &on->work->programs;
    require(on->who->kernels->score_gradients(on->who->stream, on->sample, programs->programs,
                                              programs->count, on->results, &error));
}

static void time_gradients(const contender *who, const workload *work) {
    const drawn_sample *drawn = work->sample;
    ev_gradient_histogram *histograms = must_allocate(work->programs.count, sizeof *histograms);
    trial on = {who, work, who->kernels->rows_open(who->stream, &work->rows.matrix, &error), NULL,
                histograms};
    require(on.rows);
    run_resample(&on);
    run_gradients(&on);
    for (size_t index = 0; index < work->programs.count; index++) {
        require(reference_accepts(&histograms[index], work->programs.programs[index],
                                  &work->rows.matrix, drawn->picks, drawn->gradients,
                                  drawn->count) ||
                EV_FAIL(&error, EV_ERR_INTERNAL, "%s gave program %zu a wrong histogram", who->name,
                        index));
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

static size_t add_gpu(contender *contenders, ev_device *gpu, ev_stream *stream) {
    if (ev_cuda_list(gpu, 1, &error) == 0) {
        printf("GPU: none, since %s\n", error.message);
        return 0;
    }
    printf("GPU: %s\n", gpu->description);
    require(ev_stream_open(gpu, stream, &error));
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
    bool named = argc == 1;
    for (int at = 1; at < argc; at++) {
        named = named || strcmp(argv[at], part) == 0;
    }
    return named;
}

int main(int argc, char **argv) {
    bool reference = wanted(argc, argv, "reference");
    bool small = wanted(argc, argv, "small");
    bool gradients = wanted(argc, argv, "gradients");
    require(reference + small + gradients >= argc - 1 ||
            EV_FAIL(&error, EV_ERR_INVALID, "the parts are reference, small and gradients"));
    ev_device cpu;
    ev_device gpu;
    ev_stream cpu_stream;
    ev_stream gpu_stream = {0};
    ev_cpu_describe(&cpu);
    require(ev_stream_open(&cpu, &cpu_stream, &error));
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
    ev_stream_close(&gpu_stream);
    ev_stream_close(&cpu_stream);
    return 0;
}
