/* Growing a batch of a forest's trees on a GPU. The CPU's builder is in daemon/learn/forest, and
 * the arithmetic that makes their classifiers the same is in daemon/scoring/splits.h. */
#ifndef EVOLVD_FOREST_KERNELS_H
#define EVOLVD_FOREST_KERNELS_H

#include "evolvd/device.h"
#include "evolvd/memory.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A column's bins and the rank of a missing cell fit a byte. */
enum { EV_FOREST_MOST_BINS = 255, EV_FOREST_MOST_CLASSES = 256 };

typedef enum ev_criterion { EV_GINI, EV_ENTROPY, EV_SQUARED_ERROR } ev_criterion;
typedef enum ev_split_mode { EV_SPLITS_BINNED, EV_SPLITS_EXACT, EV_SPLITS_RANDOM } ev_split_mode;
typedef enum ev_schedule { EV_BATCHED, EV_DEPTH_FIRST, EV_BREADTH_FIRST, EV_HYBRID } ev_schedule;

typedef struct ev_forest_settings {
    size_t trees;
    size_t max_depth;
    size_t max_features;
    size_t min_leaf_rows;
    size_t bins; /* SIZE_MAX for exact splits */
    ev_criterion criterion;
    ev_split_mode splits;
    ev_schedule schedule;
    bool bootstrap;
} ev_forest_settings;

/* Trees compare small integers: each cell's rank, which is its bin's place in the column. */
typedef struct ev_ranks {
    uint32_t bins;   /* also the rank of a missing cell */
    uint8_t *narrow; /* one per row, if `bins` fits a byte ... */
    uint32_t *wide;  /* ... and otherwise this */
    double *centres; /* of each bin; NULL for a category, whose bins are evenly spaced */
    double *cuts;    /* a bin holds the numbers up to its cut; the last has none */
} ev_ranks;

typedef struct ev_forest_column {
    ev_ranks ranks;       /* of a number */
    const int32_t *codes; /* of a category, negative where missing; otherwise NULL */
    size_t levels;
} ev_forest_column;

/* All borrowed, and needed only while it is copied. */
typedef struct ev_forest_table {
    ev_forest_settings settings;
    const ev_forest_column *columns;
    size_t column_count;
    size_t rows;
    size_t classes; /* 0 for a regression */
    const int32_t *labels;
    const double *targets;
    int target_exponent;         /* they are below two to this power */
    const double *weights;       /* or NULL */
    const double *class_weights; /* or NULL */
} ev_forest_table;

/* Who splits a node depends only on its rows, and has no bearing on the tree. */
typedef struct ev_growth_policy {
    size_t block_rows;   /* a node of more is spread over the GPU; one of fewer gets a block ... */
    size_t warp_rows;    /* ... and with at most this many, a warp, which finishes its subtree */
    size_t spread_nodes; /* the most that share the GPU at once */
} ev_growth_policy;

enum {
    EV_MOST_WARP_ROWS = 128,
    EV_SORTS_AT_ONCE = 4,           /* columns of a spread node, with exact splits */
    EV_HISTOGRAM_BYTES = 128 << 20, /* the most that a batch keeps for its spread nodes */
    EV_TREE_ROW_BYTES = 64,         /* what a tree needs for each row of the table ... */
    EV_SORT_ROW_BYTES = 16,         /* ... and for each sort at once */
    EV_TREE_ROWS_ROUNDED_UP_TO = 1 << 10
};

typedef struct ev_tree_start {
    uint64_t seed;
    double total_weight; /* of its draws, or 0 if the table has no weights */
} ev_tree_start;

typedef struct ev_batch_start {
    const ev_tree_start *trees;
    size_t tree_count;
    /* For each tree, the rank of each level of each category, and then each category's bins. */
    const uint8_t *levels;
    ev_growth_policy policy;
} ev_batch_start;

/* Borrowed from the batch, until its next call. */
typedef struct ev_grown_tree {
    const uint64_t *gains; /* for each column, in any unit */
    size_t splits;
    ev_bytes nodes; /* as they are stored */
} ev_grown_tree;

typedef struct ev_gpu_table ev_gpu_table;
typedef struct ev_tree_batch ev_tree_batch;

/* Any number of threads may share a table, and one at a time may use a batch. */
typedef struct ev_forest_kernels {
    ev_gpu_table *(*table_open)(ev_stream *stream, const ev_forest_table *table, ev_error *error);
    void (*table_close)(ev_gpu_table *table); /* after its batches */

    ev_tree_batch *(*batch_open)(ev_stream *stream, ev_gpu_table *table,
                                 const ev_batch_start *start, ev_error *error);
    /* Splits some of the open nodes, or makes leaves of those that are `max_depth` deep. */
    bool (*advance)(ev_stream *stream, ev_tree_batch *batch, size_t max_depth, bool *grown,
                    ev_error *error);
    /* Once they are grown. */
    bool (*fetch)(ev_stream *stream, ev_tree_batch *batch, size_t tree, ev_grown_tree *out,
                  ev_error *error);
    void (*batch_close)(ev_tree_batch *batch);
} ev_forest_kernels;

/* NULL in a build without CUDA. */
const ev_forest_kernels *ev_cuda_forest_kernels(void);

#ifdef __cplusplus
}
#endif
#endif
