/* The E-steps of sparse coding. A row y of D cells is f(x) plus Gaussian noise, where the code x
 * has one number for each of H causes and s marks those that are not zero. See docs/performance.md.
 *
 * On one kind of device the same call gives the same bits. A row's own results depend on the other
 * rows of its pass only by rounding, since its random numbers come from the seed, the iteration and
 * its key. */
#ifndef EVOLVD_CODING_KERNELS_H
#define EVOLVD_CODING_KERNELS_H

#include "evolvd/device.h"

#include <stdalign.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    EV_CODING_MAX_CAUSES = 8192,
    EV_CODING_MAX_CANDIDATES = 32,
    EV_CODING_MAX_ACTIVE = 16,      /* causes in one state of truncation or evolution */
    EV_CODING_MAX_SUBSETS = 65536,  /* of a row's candidates, in truncation */
    EV_CODING_MAX_LAYERINGS = 4096, /* the same where causes hide each other; see below */
    EV_CODING_MAX_KEPT = 64,        /* states that a row keeps, in evolution */
};

/* The most that a pass keeps on a GPU for the rows that it is working on. */
#define EV_CODING_PASS_BYTES ((size_t)2 << 30U)

typedef enum ev_coding_prior {
    EV_CODING_BERNOULLI,
    EV_CODING_SPIKE_AND_SLAB,
    EV_CODING_LAPLACE,
    EV_CODING_CAUCHY,
} ev_coding_prior;

typedef enum ev_coding_superposition {
    EV_CODING_LINEAR,
    EV_CODING_MAXIMUM,
    EV_CODING_OCCLUSION,
    EV_CODING_SIGNED_MAXIMUM,
} ev_coding_superposition;

/* In linear models, every prior can be sampled. The other two need Bernoulli or spike-and-slab. */
typedef enum ev_coding_inference {
    EV_CODING_TRUNCATION,
    EV_CODING_SAMPLING,
    EV_CODING_EVOLUTION,
} ev_coding_inference;

typedef struct ev_coding_matrix {
    size_t dimensions, rows;
    /* [row * dimensions + dimension]. NaN marks a missing cell, which only the CPU accepts, and
     * only in a pass without sums. */
    const float *values;
    const uint64_t *keys; /* [row], for random numbers; NULL for the rows' numbers */
} ev_coding_matrix;

typedef struct ev_coding_parameters {
    ev_coding_prior prior;
    ev_coding_superposition superposition;
    ev_coding_inference inference;
    size_t dimensions, causes;
    const double *dictionary; /* [cause * dimensions + dimension] */
    const double *masks;      /* likewise; occlusion only */
    const double *activation; /* [cause], within (0, 1); not read for Laplace and Cauchy */
    double variance;          /* of the noise */
    double temperature;       /* 1 or more; divides the log-likelihood */

    size_t candidates;      /* H', from 1 to `causes`; truncation and sampling */
    size_t most_active;     /* gamma, from 1 to `candidates`; truncation */
    size_t sweeps, burn_in; /* sampling; the first `burn_in` of the sweeps are not counted */
    size_t kept;            /* evolution: the states of a row, 2 or more */
    size_t generations;     /* evolution: each breeds `kept` children */
    uint64_t seed, iteration;
} ev_coding_parameters;

/* A state of evolution: its causes, ascending, each plus 1, and then zeros. It is aligned so that
 * a GPU's thread moves it in two loads. */
typedef struct ev_coding_state {
    alignas(16) uint16_t causes[EV_CODING_MAX_ACTIVE];
} ev_coding_state;

/* The rows list[first] to list[first + count - 1], all different, or without a list the rows from
 * `first` on. Arrays by row are the caller's, on the host. They are indexed by the row's number in
 * the matrix, and only the parts of these rows are touched. */
typedef struct ev_coding_range {
    const size_t *list;
    size_t first, count;
} ev_coding_range;

/* Every pointer may be NULL, but for `states` in evolution. */
typedef struct ev_coding_pass {
    ev_coding_range range;
    const float *weights; /* [row], not negative, for the sums alone; 0 leaves a row out of them */

    /* What `choose` gave, which is otherwise chosen anew. With it, spike-and-slab truncation
     * factorises each state once for a run of the range's rows that have the same candidates. */
    const uint16_t *candidates;

    /* [row * kept + state], read and replaced. All zeros start a row afresh; any bytes are safe. */
    ev_coding_state *states;

    /* [row]: ln of the sum of p(s, y) over the row's states, at temperature 1, so that the free
     * energy is their weighted sum. Sampling gives the mean of ln p(x, y) over its samples. */
    double *evidence;
    float *codes;          /* [row * causes + cause]: <x> */
    float *activity;       /* likewise: <s> */
    float *reconstruction; /* [row * dimensions + dimension]: <f>, if it is not linear */
    double *sums;          /* overwritten; see ev_coding_sums */
} ev_coding_pass;

/* Where the weighted sums over rows lie in one array, which adds up across shards. */
typedef struct ev_coding_sums {
    size_t weight;  /* one number: the rows' */
    size_t squares; /* one number: y'y if linear, or else <|y - f|^2> */
    size_t active;  /* [cause]: <s> */
    size_t cross;   /* [cause * dimensions + dimension]: <x> y' if linear, or else <A> y */
    size_t second;  /* [cause * causes + cause]: <x x'>, both halves, if linear; or else <A> */
    size_t count;
} ev_coding_sums;

static inline ev_coding_sums ev_coding_sums_of(const ev_coding_parameters *parameters) {
    size_t causes = parameters->causes;
    size_t cells = causes * parameters->dimensions;
    size_t second = parameters->superposition == EV_CODING_LINEAR ? causes * causes : cells;
    ev_coding_sums sums = {0, 1, 2, 2 + causes, 2 + causes + cells, 2 + causes + cells + second};
    return sums;
}

typedef struct ev_coding_rows ev_coding_rows;
typedef struct ev_coding_model ev_coding_model;

/* Rows and models belong to the table that opened them, and any number of threads may use them at
 * once. Closing is for any thread, and accepts NULL. */
typedef struct ev_coding_kernels {
    /* The CPU borrows the matrix's arrays until the rows are closed; a GPU copies them. */
    ev_coding_rows *(*rows_open)(ev_stream *stream, const ev_coding_matrix *matrix,
                                 ev_error *error);
    void (*rows_close)(ev_coding_rows *rows);

    /* Borrows nothing. It refuses parameters outside their limits. */
    ev_coding_model *(*model_open)(ev_stream *stream, const ev_coding_parameters *parameters,
                                   ev_error *error);
    void (*model_close)(ev_coding_model *model);

    /* Fills chosen[row * candidates + i] with each row's candidates, ascending. Not in evolution.
     */
    bool (*choose)(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
                   ev_coding_range range, uint16_t *chosen, ev_error *error);

    bool (*expect)(ev_stream *stream, const ev_coding_model *model, const ev_coding_rows *rows,
                   const ev_coding_pass *pass, ev_error *error);
} ev_coding_kernels;

/* For the linear superposition. The others have tables of their own. */
const ev_coding_kernels *ev_linear_coding_kernels_for(const ev_device *device);

/* Those that are not linear take only Bernoulli causes and truncation. */
const ev_coding_kernels *ev_coding_kernels_for(const ev_device *device,
                                               ev_coding_superposition superposition);

/* The subsets of a row's candidates, each counted once for every depth order in occlusion. */
size_t ev_coding_layerings(const ev_coding_parameters *parameters);

/* How many subsets of 1 to `most_active` of the candidates there are. */
size_t ev_coding_subsets(size_t candidates, size_t most_active);

/* Roughly, the arithmetic of one row's E-step. */
double ev_coding_row_work(const ev_coding_parameters *model);

/* About as much of it as one core does in half a second. */
#define EV_CODING_BRIEF_WORK 2e10

/* The CPU cuts a pass of so much work into up to this many parts. Each has `sum_count` sums of its
 * own, which must fit in memory, and be worth zeroing and adding. */
size_t ev_coding_most_parts(double work, size_t sum_count);

#ifdef __cplusplus
}
#endif
#endif
