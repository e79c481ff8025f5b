/* OpenBLAS is not linked: it maps 35 MB that most daemons never use, and starts a thread for each
 * core before main can tell it not to. */
#include "evolvd/dense.h"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <cblas.h>
#include <dlfcn.h>
#include <f77blas.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libopenblas.so.0"

enum {
    TILE = 256,           /* the side of a product's blocks */
    SIDES_PER_BLOCK = 64, /* of a solve */
    MAX_CALLERS = 64,     /* OpenBLAS has a fixed table of work areas, and exits when it is full */
};

static struct {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(cblas_dgemm) *dgemm;
    __typeof__(cblas_dtrsm) *dtrsm;
    __typeof__(dpotrf_) *dpotrf;
    __typeof__(openblas_set_num_threads) *set_threads;
    sem_t free_places;
    ev_error failure;
} blas;

/* OpenBLAS reads these as it loads, and only before main is it safe to change the environment. */
__attribute__((constructor)) static void configure(void) {
    (void)setenv("OPENBLAS_NUM_THREADS", "1", 1);
#ifdef __x86_64__
    /* It takes a processor newer than itself for a Pentium 4. */
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
        (void)setenv("OPENBLAS_CORETYPE", "SkylakeX", 0);
    } else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        (void)setenv("OPENBLAS_CORETYPE", "Haswell", 0);
    }
#endif
}

static bool find(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static void load(void) {
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (library && find(library, "cblas_sgemm", &blas.sgemm) &&
        find(library, "cblas_dgemm", &blas.dgemm) && find(library, "cblas_dtrsm", &blas.dtrsm) &&
        find(library, "dpotrf_", &blas.dpotrf) &&
        find(library, "openblas_set_num_threads", &blas.set_threads)) {
        blas.set_threads(1); /* a build for OpenMP ignores the variable */
        sem_init(&blas.free_places, 0, MAX_CALLERS);
        return;
    }
    ev_error_set(&blas.failure, EV_ERR_INTERNAL, "OpenBLAS could not be loaded: %s", dlerror());
    ev_error_hint(&blas.failure, "Install " LIBRARY " (the package libopenblas0-pthread on Debian "
                                 "and Ubuntu), and restart evolvd.");
}

bool ev_dense_load(ev_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (blas.failure.code != EV_OK) {
        *error = blas.failure;
    }
    return blas.failure.code == EV_OK;
}

static void enter(void) {
    while (sem_wait(&blas.free_places) != 0) {
    }
}

static void leave(void) {
    sem_post(&blas.free_places);
}

/* `largest` is the greatest size or stride that the library will be given. */
static bool ready_for(size_t largest, ev_error *error) {
    return (largest <= INT_MAX || EV_FAIL(error, EV_ERR_TOO_LARGE,
                                          "a matrix with a side of %zu is too large", largest)) &&
           ev_dense_load(error);
}

static size_t blocks_of(size_t count, size_t block) {
    return (count + block - 1) / block;
}

typedef struct product {
    ev_product shape;
    size_t item_size;
    const char *left, *right;
    char *out;
} product;

static bool multiply_tile(void *context, size_t index, ev_error *error) {
    (void)error;
    const product *work = context;
    const ev_product *shape = &work->shape;
    size_t across = blocks_of(shape->columns, TILE);
    size_t row = index / across * TILE;
    size_t column = index % across * TILE;
    int rows = (int)ev_min_size(TILE, shape->rows - row);
    int columns = (int)ev_min_size(TILE, shape->columns - column);
    const void *left =
        work->left + row * (shape->left_transposed ? 1 : shape->left_stride) * work->item_size;
    const void *right = work->right + column * (shape->right_transposed ? shape->right_stride : 1) *
                                          work->item_size;
    void *out = work->out + (row * shape->out_stride + column) * work->item_size;
    enum CBLAS_TRANSPOSE left_way = shape->left_transposed ? CblasTrans : CblasNoTrans;
    enum CBLAS_TRANSPOSE right_way = shape->right_transposed ? CblasTrans : CblasNoTrans;
    enter();
    if (work->item_size == sizeof(float)) {
        blas.sgemm(CblasRowMajor, left_way, right_way, rows, columns, (int)shape->depth, 1, left,
                   (int)shape->left_stride, right, (int)shape->right_stride, shape->add, out,
                   (int)shape->out_stride);
    } else {
        blas.dgemm(CblasRowMajor, left_way, right_way, rows, columns, (int)shape->depth, 1, left,
                   (int)shape->left_stride, right, (int)shape->right_stride, shape->add, out,
                   (int)shape->out_stride);
    }
    leave();
    return true;
}

/* The library refuses a stride of 0, even for an empty matrix. */
static size_t stride_or(size_t stride, size_t width) {
    return stride ? stride : ev_max_size(width, 1);
}

static bool multiply(product work, ev_error *error) {
    ev_product *shape = &work.shape;
    shape->left_stride =
        stride_or(shape->left_stride, shape->left_transposed ? shape->rows : shape->depth);
    shape->right_stride =
        stride_or(shape->right_stride, shape->right_transposed ? shape->depth : shape->columns);
    shape->out_stride = stride_or(shape->out_stride, shape->columns);
    return ready_for(ev_max_size(ev_max_size(shape->left_stride, shape->right_stride),
                                 ev_max_size(shape->out_stride, shape->depth)),
                     error) &&
           ev_parallel_for(blocks_of(shape->rows, TILE) * blocks_of(shape->columns, TILE),
                           multiply_tile, &work, error);
}

bool ev_multiply_floats(ev_product shape, const float *left, const float *right, float *out,
                        ev_error *error) {
    return multiply(
        (product){shape, sizeof *out, (const char *)left, (const char *)right, (char *)out}, error);
}

bool ev_multiply_doubles(ev_product shape, const double *left, const double *right, double *out,
                         ev_error *error) {
    return multiply(
        (product){shape, sizeof *out, (const char *)left, (const char *)right, (char *)out}, error);
}

bool ev_cholesky_factor(size_t size, double *matrix, bool *definite, ev_error *error) {
    if (!ready_for(size, error)) {
        return false;
    }
    /* LAPACK stores by columns, so its upper triangle is our lower one. */
    char upper = 'U';
    blasint order = (blasint)size;
    blasint stride = (blasint)stride_or(0, size);
    blasint failed_at = 0;
    enter();
    blas.dpotrf(&upper, &order, matrix, &stride, &failed_at);
    leave();
    *definite = failed_at == 0;
    /* It lets NaN through. */
    for (size_t i = 0; i < size; i++) {
        *definite = *definite && matrix[i * size + i] > 0;
    }
    return true;
}

typedef struct system_of_sides {
    size_t size, count;
    const double *factor;
    double *sides;
} system_of_sides;

static bool solve_block(void *context, size_t index, ev_error *error) {
    (void)error;
    const system_of_sides *work = context;
    size_t first = index * SIDES_PER_BLOCK;
    int count = (int)ev_min_size(SIDES_PER_BLOCK, work->count - first);
    const enum CBLAS_TRANSPOSE ways[] = {CblasNoTrans, CblasTrans};
    enter();
    for (size_t i = 0; i < EV_COUNT_OF(ways); i++) {
        blas.dtrsm(CblasRowMajor, CblasLeft, CblasLower, ways[i], CblasNonUnit, (int)work->size,
                   count, 1, work->factor, (int)work->size, work->sides + first, (int)work->count);
    }
    leave();
    return true;
}

bool ev_cholesky_solve(size_t size, const double *factor, size_t count, double *sides,
                       ev_error *error) {
    system_of_sides work = {size, count, factor, sides};
    return ready_for(ev_max_size(size, count), error) &&
           ev_parallel_for(size ? blocks_of(count, SIDES_PER_BLOCK) : 0, solve_block, &work, error);
}
