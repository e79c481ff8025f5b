/* Times linear sparse coding's kernels on all cores and on the first GPU, whose sums are first
 * checked against the CPU's.
 * Usage: bench_coding bernoulli|groups|inference|largest [ROWS [FILE]]
 * `bernoulli` writes its problem and the CPU's results to FILE, for coding_torch.py. */
#include "coding_reference.h"
#include "must_allocate.h"
#include "timing.h"

#include "evolvd/parallel.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct timed_pass {
    ev_stream *stream;
    const ev_coding_kernels *kernels;
    coding_problem *problem;
    ev_coding_rows *rows;
    ev_coding_pass pass;
    uint16_t *chosen;
    size_t *list;
} timed_pass;

static ev_stream streams[2];
static size_t stream_count;

static ev_coding_parameters settings(ev_coding_prior prior, ev_coding_inference inference,
                                     size_t dimensions, size_t causes, size_t candidates,
                                     size_t most_active) {
    return (ev_coding_parameters){.prior = prior,
                                  .inference = inference,
                                  .dimensions = dimensions,
                                  .causes = causes,
                                  .variance = 4,
                                  .temperature = 1,
                                  .candidates = candidates,
                                  .most_active = most_active,
                                  .sweeps = 20,
                                  .burn_in = 10,
                                  .kept = 20,
                                  .generations = 2};
}

static timed_pass open_pass(ev_stream *stream, coding_problem *problem) {
    const ev_coding_parameters *given = &problem->parameters;
    size_t rows = problem->matrix.rows;
    timed_pass timed = {stream, ev_linear_coding_kernels_for(stream->device), .problem = problem};
    timed.rows = timed.kernels->rows_open(stream, &problem->matrix, &bench_error);
    require(timed.rows);
    timed.pass.range.count = rows;
    timed.pass.evidence = must_allocate(rows, sizeof(double));
    timed.pass.sums = must_allocate(ev_coding_sums_of(given).count, sizeof(double));
    timed.pass.states = must_allocate(rows * given->kept, sizeof(ev_coding_state));
    timed.chosen = must_allocate(rows * given->candidates, sizeof *timed.chosen);
    timed.list = must_allocate(rows, sizeof *timed.list);
    return timed;
}

static void close_pass(timed_pass *timed) {
    timed->kernels->rows_close(timed->rows);
    free(timed->pass.evidence);
    free(timed->pass.sums);
    free(timed->pass.states);
    free(timed->chosen);
    free(timed->list);
}

static ev_coding_model *open_model(const timed_pass *timed) {
    ev_coding_model *model =
        timed->kernels->model_open(timed->stream, &timed->problem->parameters, &bench_error);
    require(model);
    return model;
}

/* From parameters on the host to sums and evidence on the host. */
static void expect(void *context) {
    const timed_pass *timed = context;
    ev_coding_model *model = open_model(timed);
    require(timed->kernels->expect(timed->stream, model, timed->rows, &timed->pass, &bench_error));
    timed->kernels->model_close(model);
}

static void choose(void *context) {
    const timed_pass *timed = context;
    ev_coding_model *model = open_model(timed);
    require(timed->kernels->choose(timed->stream, model, timed->rows, timed->pass.range,
                                   timed->chosen, &bench_error));
    timed->kernels->model_close(model);
}

/* The distance between the pass's sums and the first that were seen, which `first` keeps, as a
 * share of their length. Totals are left out, since they would drown the rest. */
static double check_sums(const timed_pass *timed, double **first, double tolerance) {
    ev_coding_sums in = ev_coding_sums_of(&timed->problem->parameters);
    const double *sums = timed->pass.sums;
    if (!*first) {
        *first = memcpy(must_allocate(in.count, sizeof *sums), sums, in.count * sizeof *sums);
    }
    double distance = 0;
    double length = 0;
    for (size_t at = in.active; at < in.count; at++) {
        distance += pow(sums[at] - (*first)[at], 2);
        length += pow((*first)[at], 2);
    }
    double share = sqrt(distance / length);
    require(share <= tolerance ||
            EV_FAIL(&bench_error, EV_ERR_INTERNAL, "the sums differ by %g", share));
    return share;
}

static double free_energy(const timed_pass *timed) {
    double sum = 0;
    for (size_t row = 0; row < timed->pass.range.count; row++) {
        sum += timed->pass.evidence[row];
    }
    return sum / (double)timed->pass.range.count;
}

static void write_problem(const timed_pass *timed, const char *path) {
    const coding_problem *problem = timed->problem;
    const ev_coding_parameters *given = &problem->parameters;
    const double head[] = {(double)problem->matrix.rows,
                           (double)given->dimensions,
                           (double)given->causes,
                           (double)given->candidates,
                           (double)given->most_active,
                           given->variance,
                           free_energy(timed)};
    const ev_bytes parts[] = {
        {head, sizeof head},
        {problem->dictionary, given->causes * given->dimensions * sizeof(double)},
        {problem->activation, given->causes * sizeof(double)},
        {timed->pass.sums, ev_coding_sums_of(given).count * sizeof(double)},
        {problem->values, problem->matrix.rows * given->dimensions * sizeof(float)}};
    FILE *file = fopen(path, "wb");
    bool ok = file != NULL;
    for (size_t at = 0; ok && at < EV_COUNT_OF(parts); at++) {
        ok = fwrite(parts[at].data, parts[at].size, 1, file) == 1;
    }
    ok = file && fclose(file) == 0 && ok;
    require(ok || EV_FAIL(&bench_error, EV_ERR_STORAGE, "%s could not be written", path));
}

static void time_expectation(const char *name, ev_coding_parameters given, size_t rows,
                             const char *path) {
    coding_problem problem = planted_problem(given, rows, 1, 3);
    double *first = NULL;
    for (size_t at = 0; at < stream_count; at++) {
        timed_pass timed = open_pass(&streams[at], &problem);
        expect(&timed);
        double apart = check_sums(&timed, &first, 1e-2);
        double energy = free_energy(&timed);
        if (path && at == 0) {
            write_problem(&timed, path);
        }
        printf("%s, %s: %.2f ms (free energy %.5f, sums %.1e from the CPU's)\n", name,
               streams[at].device->name, 1e3 * median_seconds(expect, &timed), energy, apart);
        close_pass(&timed);
    }
    free(first);
    coding_problem_free(&problem);
}

static int compare_candidates(const void *left, const void *right, void *context) {
    const timed_pass *timed = context;
    size_t each = timed->problem->parameters.candidates;
    return memcmp(timed->chosen + *(const size_t *)left * each,
                  timed->chosen + *(const size_t *)right * each, each * sizeof *timed->chosen);
}

static void time_groups(size_t causes, size_t rows) {
    coding_problem problem = planted_problem(
        settings(EV_CODING_SPIKE_AND_SLAB, EV_CODING_TRUNCATION, 64, causes, 10, 5), rows, 3, 3);
    double *first = NULL;
    for (size_t at = 0; at < stream_count; at++) {
        timed_pass timed = open_pass(&streams[at], &problem);
        double ungrouped = median_seconds(expect, &timed);
        check_sums(&timed, &first, 1e-3);
        double choosing = median_seconds(choose, &timed);
        for (size_t row = 0; row < rows; row++) {
            timed.list[row] = row;
        }
        qsort_r(timed.list, rows, sizeof *timed.list, compare_candidates, &timed);
        size_t groups = 1;
        for (size_t row = 1; row < rows; row++) {
            groups += compare_candidates(&timed.list[row - 1], &timed.list[row], &timed) != 0;
        }
        timed.pass.range.list = timed.list;
        timed.pass.candidates = timed.chosen;
        double grouped = median_seconds(expect, &timed);
        check_sums(&timed, &first, 1e-3);
        printf("spike-and-slab, H=%zu, %zu groups, %s: ungrouped %.2f ms; choosing %.2f ms, then "
               "grouped %.2f ms\n",
               causes, groups, streams[at].device->name, 1e3 * ungrouped, 1e3 * choosing,
               1e3 * grouped);
        close_pass(&timed);
    }
    free(first);
    coding_problem_free(&problem);
}

/* The CPU makes one E-step, to check against. The last device then makes whole iterations. */
static void time_largest(size_t rows) {
    coding_problem problem = planted_problem(
        settings(EV_CODING_BERNOULLI, EV_CODING_SAMPLING, 1600, 1600, 32, 0), rows, 0.3, 8);
    problem.parameters.sweeps = 200;
    problem.parameters.burn_in = 100;
    double *first = NULL;
    for (size_t at = 0; at < stream_count; at++) {
        timed_pass timed = open_pass(&streams[at], &problem);
        bool last = at + 1 == stream_count;
        for (size_t step = 0; step < (last ? 3 : 1); step++) {
            double start = ev_clock_seconds();
            expect(&timed);
            double expecting = ev_clock_seconds() - start;
            printf("H=D=1600, %s: E-step %.0f ms", streams[at].device->name, 1e3 * expecting);
            if (step == 0) {
                printf(" (sums %.1e from the CPU's)", check_sums(&timed, &first, 1e-2));
            }
            if (last) {
                start = ev_clock_seconds();
                maximise_plainly(&problem, timed.pass.sums);
                printf(", M-step %.0f ms", 1e3 * (ev_clock_seconds() - start));
            }
            printf("\n");
        }
        close_pass(&timed);
    }
    free(first);
    coding_problem_free(&problem);
}

static bool run_case(const char *name, size_t rows, const char *path) {
    if (strcmp(name, "bernoulli") == 0) {
        time_expectation("Bernoulli, truncation",
                         settings(EV_CODING_BERNOULLI, EV_CODING_TRUNCATION, 256, 256, 10, 4), rows,
                         path);
    } else if (strcmp(name, "groups") == 0) {
        time_groups(12, rows);
        time_groups(64, rows);
    } else if (strcmp(name, "inference") == 0) {
        time_expectation("Bernoulli, evolution",
                         settings(EV_CODING_BERNOULLI, EV_CODING_EVOLUTION, 256, 256, 0, 0), rows,
                         NULL);
        time_expectation("spike-and-slab, sampling",
                         settings(EV_CODING_SPIKE_AND_SLAB, EV_CODING_SAMPLING, 256, 256, 16, 0),
                         rows, NULL);
    } else if (strcmp(name, "largest") == 0) {
        time_largest(rows);
    } else {
        return false;
    }
    return true;
}

int main(int count, char **arguments) {
    ev_device devices[2];
    ev_cpu_describe(&devices[0]);
    stream_count = 1 + ev_cuda_list(&devices[1], 1, &bench_error);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t at = 0; at < stream_count; at++) {
        require(ev_stream_open(&devices[at], &streams[at], &bench_error));
    }
    printf("%zu cores with %s; %s\n", ev_parallel_threads(), devices[0].description,
           stream_count > 1 ? devices[1].description : "no GPU");
    size_t rows = count > 2 ? strtoul(arguments[2], NULL, 10) : 100000;
    require((count > 1 && rows && run_case(arguments[1], rows, count > 3 ? arguments[3] : NULL)) ||
            EV_FAIL(&bench_error, EV_ERR_INVALID,
                    "Usage: bench_coding bernoulli|groups|inference|largest [ROWS [FILE]]"));
    for (size_t at = 0; at < stream_count; at++) {
        ev_stream_close(&streams[at]);
    }
    return 0;
}
