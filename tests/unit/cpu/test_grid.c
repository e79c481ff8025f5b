/* Every backend of grid_kernels.h, by both methods and in both precisions, against known answers
 * and the recursive evaluation. */
#include "backend_suite.h"
#include "grid_reference.h"
#include "reference.h"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <string.h>

enum { VARIANTS = 4 };

static ev_error error;

/* A grid and rows, opened on the current backend. */
typedef struct opened {
    const ev_grid_kernels *kernels;
    ev_stream *stream;
    ev_grid_operator *grid;
    ev_grid_rows *rows;
    ev_grid_range all;
    size_t points;
    double tolerance; /* as a share of the largest answer */
} opened;

static opened open_variant(const ev_grid *grid, const ev_grid_matrix *matrix, int variant) {
    backend *on = backend_or_skip();
    ev_grid_method method = variant % 2 ? EV_GRID_STREAMING : EV_GRID_SUBSPACE;
    ev_grid_precision precision = variant / 2 ? EV_GRID_SINGLE : EV_GRID_DOUBLE;
    opened it = {.kernels = ev_grid_kernels_for(&on->device),
                 .stream = &on->stream,
                 .all = {0, matrix->rows},
                 .points = grid->points,
                 .tolerance = precision == EV_GRID_SINGLE ? 1e-5 : 1e-12};
    it.rows = it.kernels->rows_open(it.stream, matrix, &error);
    ASSERT_OK(it.rows, error);
    it.grid = it.kernels->grid_open(it.stream, grid, method, precision, &error);
    ASSERT_OK(it.grid, error);
    assert_int_equal(it.kernels->method_of(it.grid), method);
    return it;
}

static void close_variant(opened *it) {
    it->kernels->grid_close(it->grid);
    it->kernels->rows_close(it->rows);
}

typedef enum sum_kind { TRANSPOSED, DIAGONAL, PRODUCT, SUM_KINDS } sum_kind;

/* A grid with rows, inputs, and the recursive answers. */
typedef struct problem {
    ev_grid_matrix matrix;
    double *u, *v, *outputs;
    double *sums[SUM_KINDS];
} problem;

static double largest(const double *values, size_t count) {
    double most = 0;
    for (size_t at = 0; at < count; at++) {
        most = fmax(most, fabs(values[at]));
    }
    return most;
}

static double *normal_numbers(size_t count, ev_random *random) {
    double *values = must_allocate(count, sizeof *values);
    for (size_t at = 0; at < count; at++) {
        values[at] = ev_random_normal(random);
    }
    return values;
}

/* Among the cells are the ends, the edges of supports, and what must be cut to fit. */
static ev_grid_matrix awkward_matrix(size_t dimensions, size_t rows, ev_random *random) {
    static const float awkward[] = {0,  1, 0.5F, 0.25F, 0.875F, 1.0F / 3, 1e-7F, 1 - 0x1p-24F,
                                    -3, 2, NAN};
    ev_grid_matrix matrix = uniform_matrix(dimensions, rows, true, random);
    float *values = (float *)matrix.values;
    float *weights = must_allocate(rows, sizeof *weights);
    for (size_t row = 0; row < rows; row++) {
        weights[row] = (float)ev_random_below(random, 4) * 0.7F;
        if (row % 3 == 2) {
            values[ev_random_below(random, dimensions) * rows + row] =
                awkward[ev_random_below(random, EV_COUNT_OF(awkward))];
        }
    }
    for (size_t dimension = 0; rows > 2 && dimension < dimensions; dimension++) {
        values[dimension * rows] = 0;
        values[dimension * rows + 1] = 1;
    }
    weights[0] = 1;
    matrix.weights = weights;
    return matrix;
}

static problem pose(const linked_grid *linked, size_t rows) {
    size_t points = linked->grid.points;
    ev_random random = ev_random_stream(points, rows);
    problem posed = {.matrix = awkward_matrix(linked->grid.dimensions, rows, &random)};
    posed.u = normal_numbers(points, &random);
    posed.v = normal_numbers(rows, &random);
    posed.outputs = must_allocate(rows, sizeof(double));
    recursive_evaluate(linked, &posed.matrix, posed.u, posed.outputs);
    double *amounts = must_allocate(rows, sizeof *amounts);
    for (sum_kind kind = 0; kind < SUM_KINDS; kind++) {
        for (size_t row = 0; row < rows; row++) {
            double weight = posed.matrix.weights[row];
            amounts[row] = kind == TRANSPOSED ? posed.v[row]
                           : kind == DIAGONAL ? weight
                                              : weight * posed.outputs[row];
        }
        posed.sums[kind] = must_allocate(points, sizeof(double));
        recursive_transposed(linked, &posed.matrix, amounts, kind == DIAGONAL, posed.sums[kind]);
    }
    free(amounts);
    return posed;
}

static void problem_free(problem *posed) {
    void *owned[] = {(void *)posed->matrix.values,
                     (void *)posed->matrix.weights,
                     posed->u,
                     posed->v,
                     posed->outputs,
                     posed->sums[0],
                     posed->sums[1],
                     posed->sums[2]};
    for (size_t at = 0; at < EV_COUNT_OF(owned); at++) {
        free(owned[at]);
    }
}

static double scale_for(const opened *it, const problem *posed, sum_kind kind) {
    return ev_grid_scale(64 * largest(posed->sums[kind], it->points));
}

static int64_t *sums_of(const opened *it, const problem *posed, sum_kind kind,
                        ev_grid_range range) {
    int64_t *sums = must_allocate(it->points, sizeof *sums);
    memset(sums, 0x55, it->points * sizeof *sums);
    double scale = scale_for(it, posed, kind);
    const ev_grid_kernels *kernels = it->kernels;
    bool ok = kind == DIAGONAL
                  ? kernels->diagonal(it->stream, it->grid, it->rows, range, scale, sums, &error)
                  : (kind == PRODUCT ? kernels->product : kernels->transposed)(
                        it->stream, it->grid, it->rows, range,
                        kind == PRODUCT ? posed->u : posed->v, scale, sums, &error);
    ASSERT_OK(ok, error);
    return sums;
}

/* Rows outside the range are left as NaN. */
static double *outputs_of(const opened *it, const double *u, ev_grid_range range) {
    double *outputs = must_allocate(it->all.count, sizeof *outputs);
    memset(outputs, 0xff, it->all.count * sizeof *outputs);
    ASSERT_OK(it->kernels->evaluate(it->stream, it->grid, it->rows, range, u, outputs, &error),
              error);
    return outputs;
}

static void compare_variant(const opened *it, const problem *posed) {
    size_t rows = it->all.count;
    double *outputs = outputs_of(it, posed->u, it->all);
    double allowed = it->tolerance * largest(posed->outputs, rows);
    double by_rows = 0;
    for (size_t row = 0; row < rows; row++) {
        ASSERT_NEAR(outputs[row], posed->outputs[row], allowed);
        by_rows += posed->v[row] * outputs[row];
    }
    free(outputs);
    double by_points = 0;
    for (sum_kind kind = 0; kind < SUM_KINDS; kind++) {
        int64_t *sums = sums_of(it, posed, kind, it->all);
        double scale = scale_for(it, posed, kind);
        double sum_allowed = it->tolerance * largest(posed->sums[kind], it->points);
        for (size_t point = 0; point < it->points; point++) {
            double sum = (double)sums[point] / scale;
            ASSERT_NEAR(sum, posed->sums[kind][point], sum_allowed);
            by_points += kind == TRANSPOSED ? sum * posed->u[point] : 0;
        }
        free(sums);
    }
    ASSERT_NEAR(by_points, by_rows, allowed * sqrt((double)rows));
}

/* In both bases. Frees the grid. */
static void compare_with_recursion(linked_grid linked, size_t rows) {
    for (ev_grid_basis basis = EV_GRID_LINEAR; basis <= EV_GRID_MODIFIED; basis++) {
        linked.grid.basis = basis;
        problem posed = pose(&linked, rows);
        /* A product of a hundred plain hats is too small for a float. */
        bool underflows = basis == EV_GRID_LINEAR && linked.grid.dimensions > 20;
        for (int variant = 0; variant < (underflows ? 2 : VARIANTS); variant++) {
            opened it = open_variant(&linked.grid, &posed.matrix, variant);
            compare_variant(&it, &posed);
            close_variant(&it);
        }
        problem_free(&posed);
    }
    linked_grid_free(&linked);
}

static linked_grid adaptive_grid(size_t dimensions, size_t points) {
    ev_random random = ev_random_stream(dimensions, points);
    linked_grid linked = regular_grid(EV_GRID_MODIFIED, dimensions, 2);
    refine_near_steps(&linked, points, &random);
    return linked;
}

TEST(hats_interpolate_a_product_of_parabolas) {
    backend_or_skip();
    linked_grid linked = regular_grid(EV_GRID_LINEAR, 2, 3);
    double u[17];
    assert_int_equal(linked.grid.points, EV_COUNT_OF(u));
    for (size_t point = 0; point < EV_COUNT_OF(u); point++) {
        u[point] = pow(4, 2 - linked.levels[2 * point] - linked.levels[2 * point + 1]);
    }
    const float values[] = {0.3F, 0.25F, 1, 0.6F, 0.75F, 0.5F};
    for (int variant = 0; variant < VARIANTS; variant++) {
        opened it = open_variant(&linked.grid, &(ev_grid_matrix){2, 3, values, 3, NULL}, variant);
        double *outputs = outputs_of(&it, u, it.all);
        ASSERT_NEAR(outputs[0], 0.77, 1e-6);
        ASSERT_NEAR(outputs[1], 0.5625, 0);
        ASSERT_NEAR(outputs[2], 0, 0);
        free(outputs);
        close_variant(&it);
    }
    linked_grid_free(&linked);
}

TEST(regular_grids_match_the_recursion) {
    backend_or_skip();
    compare_with_recursion(regular_grid(EV_GRID_LINEAR, 3, 1), 1);
    compare_with_recursion(regular_grid(EV_GRID_LINEAR, 1, 9), 256);
    compare_with_recursion(regular_grid(EV_GRID_LINEAR, 2, 5), 257);
    compare_with_recursion(regular_grid(EV_GRID_LINEAR, 5, 4), 300);
}

/* A GPU shares out a long table's work differently. */
TEST(a_long_table_matches_the_recursion) {
    backend_or_skip();
    compare_with_recursion(regular_grid(EV_GRID_LINEAR, 2, 3), 33000);
}

TEST(adaptive_grids_match_the_recursion) {
    backend_or_skip();
    compare_with_recursion(adaptive_grid(2, 300), 515);
    compare_with_recursion(adaptive_grid(5, 2000), 100);
    compare_with_recursion(adaptive_grid(100, 500), 33);
}

/* Chains to the finest level, towards both ends and a third; and a point above level 1 in nine
 * dimensions. */
TEST(thinly_filled_subspaces_match_the_recursion) {
    backend_or_skip();
    linked_grid linked = regular_grid(EV_GRID_LINEAR, 2, 2);
    uint32_t tips[] = {0, 0, 1};
    for (unsigned level = 2; level <= EV_GRID_MAX_LEVEL; level++) {
        tips[0] = add_child(&linked, tips[0], 0, 0);
        tips[1] = add_child(&linked, tips[1], 0, 1);
        tips[2] = add_child(&linked, tips[2], 1, level % 2);
    }
    compare_with_recursion(linked, 300);
    linked = regular_grid(EV_GRID_LINEAR, 9, 1);
    for (uint32_t dimension = 0, tip = 0; dimension < 9; dimension++) {
        tip = add_child(&linked, tip, dimension, 1);
    }
    compare_with_recursion(linked, 70);
}

static void check_split(const opened *it, const problem *posed, size_t cut) {
    ev_grid_range head = {0, cut};
    ev_grid_range tail = {cut, it->all.count - cut};
    for (sum_kind kind = 0; kind < SUM_KINDS; kind++) {
        ev_parallel_set_threads(3);
        int64_t *whole = sums_of(it, posed, kind, it->all);
        ev_parallel_set_threads(1);
        int64_t *parts[] = {sums_of(it, posed, kind, head), sums_of(it, posed, kind, tail)};
        for (size_t point = 0; point < it->points; point++) {
            assert_int_equal(parts[0][point] + parts[1][point], whole[point]);
        }
        free(whole);
        free(parts[0]);
        free(parts[1]);
    }
    double *whole = outputs_of(it, posed->u, it->all);
    double *part = outputs_of(it, posed->u, tail);
    for (size_t row = 0; row < it->all.count; row++) {
        assert_true(row < cut ? isnan(part[row]) : part[row] == whole[row]);
    }
    free(whole);
    free(part);
}

TEST(any_split_of_the_rows_gives_the_same_bits) {
    backend_or_skip();
    linked_grid linked = adaptive_grid(5, 900);
    problem posed = pose(&linked, 3 * EV_GRID_BLOCK_ROWS + 40);
    size_t threads = ev_parallel_threads();
    for (int variant = 0; variant < VARIANTS; variant++) {
        opened it = open_variant(&linked.grid, &posed.matrix, variant);
        check_split(&it, &posed, (size_t)variant * EV_GRID_BLOCK_ROWS);
        close_variant(&it);
    }
    ev_parallel_set_threads(threads);
    problem_free(&posed);
    linked_grid_free(&linked);
}

TEST(rows_past_the_range_add_nothing) {
    backend_or_skip();
    linked_grid linked = regular_grid(EV_GRID_MODIFIED, 2, 3);
    ev_random random = ev_random_stream(1, 1);
    ev_grid_matrix matrix = uniform_matrix(2, 300, false, &random);
    int64_t sums[17];
    for (int variant = 0; variant < VARIANTS; variant++) {
        opened it = open_variant(&linked.grid, &matrix, variant);
        ev_grid_range range = {0, 261};
        ASSERT_OK(it.kernels->diagonal(it.stream, it.grid, it.rows, range, 1, sums, &error), error);
        assert_int_equal(sums[0], 261);
        range.first = EV_GRID_BLOCK_ROWS;
        assert_false(it.kernels->diagonal(it.stream, it.grid, it.rows, range, 1, sums, &error));
        close_variant(&it);
    }
    free((void *)matrix.values);
    linked_grid_free(&linked);
}

/* EV_GRID_AUTO if the grid is refused. */
static ev_grid_method method_for(const ev_grid *grid) {
    backend *on = backend_or_skip();
    const ev_grid_kernels *kernels = ev_grid_kernels_for(&on->device);
    ev_grid_operator *ready =
        kernels->grid_open(&on->stream, grid, EV_GRID_AUTO, EV_GRID_SINGLE, &error);
    ev_grid_method method = ready ? kernels->method_of(ready) : EV_GRID_AUTO;
    kernels->grid_close(ready);
    return method;
}

TEST(the_shape_chooses_the_method) {
    backend_or_skip();
    linked_grid shallow = regular_grid(EV_GRID_MODIFIED, 20, 2);
    linked_grid deep = regular_grid(EV_GRID_MODIFIED, 5, 6);
    assert_int_equal(method_for(&shallow.grid), EV_GRID_STREAMING);
    assert_int_equal(method_for(&deep.grid), EV_GRID_SUBSPACE);
    ASSERT_NEAR(ev_grid_peak(&shallow.grid), 2, 0);
    ASSERT_NEAR(ev_grid_peak(&deep.grid), 32, 0);
    linked_grid_free(&shallow);
    linked_grid_free(&deep);
}

TEST(broken_grids_are_refused) {
    static const struct {
        size_t points;
        uint8_t levels[3];
        uint32_t indices[3];
        const char *cause;
    } grids[] = {
        {0, {1}, {1}, "0 points"},       {1, {2}, {1}, "parent"},
        {2, {1, 3}, {1, 1}, "parent"},   {3, {1, 2, 3}, {1, 1, 7}, "parent"},
        {2, {1, 1}, {1, 1}, "repeated"}, {3, {1, 2, 2}, {1, 3, 3}, "repeated"},
        {2, {1, 2}, {1, 2}, "index 2"},  {2, {1, 2}, {1, 5}, "index 5"},
        {2, {1, 0}, {1, 1}, "level 0"},  {2, {1, 200}, {1, 1}, "level 200"},
    };
    for (size_t at = 0; at < EV_COUNT_OF(grids); at++) {
        ev_grid grid = {EV_GRID_MODIFIED, 1, grids[at].points, grids[at].levels, grids[at].indices};
        assert_int_equal(method_for(&grid), EV_GRID_AUTO);
        assert_non_null(strstr(error.message, grids[at].cause));
    }
}

TEST(ordered_rows_pass_from_each_quarter_to_a_neighbour) {
    const float values[] = {0.9F, 0.1F, 1, 0, 0.1F, 0.9F, 1, 0};
    const size_t expected[] = {3, 1, 2, 0};
    size_t order[4];
    ASSERT_OK(ev_grid_order_rows(&(ev_grid_matrix){2, 4, values, 4, NULL}, order, &error), error);
    assert_memory_equal(order, expected, sizeof order);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hats_interpolate_a_product_of_parabolas),
        cmocka_unit_test(regular_grids_match_the_recursion),
        cmocka_unit_test(a_long_table_matches_the_recursion),
        cmocka_unit_test(adaptive_grids_match_the_recursion),
        cmocka_unit_test(thinly_filled_subspaces_match_the_recursion),
        cmocka_unit_test(any_split_of_the_rows_gives_the_same_bits),
        cmocka_unit_test(rows_past_the_range_add_nothing),
        cmocka_unit_test(the_shape_chooses_the_method),
        cmocka_unit_test(broken_grids_are_refused),
        cmocka_unit_test(ordered_rows_pass_from_each_quarter_to_a_neighbour),
    };
    return run_on_every_backend(tests, EV_COUNT_OF(tests)) > 0;
}
