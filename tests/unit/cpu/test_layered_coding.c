/* The E-steps for maximum and occlusion, on every backend, beside their definition in doubles. */
#include "backend_suite.h"
#include "coding_reference.h"

#include "must_allocate.h"

#include <string.h>

enum { MOST_CAUSES = 40, MOST_DIMENSIONS = 70 };

static ev_error error;
static const ev_coding_superposition kinds[] = {EV_CODING_MAXIMUM, EV_CODING_SIGNED_MAXIMUM,
                                                EV_CODING_OCCLUSION};

/* One row's totals over its states, before they are divided by `mass`. */
typedef struct posterior {
    const ev_coding_parameters *model;
    const float *cells;
    uint16_t chosen[EV_CODING_MAX_CANDIDATES];
    double evidence, mass, squares;
    double active[MOST_CAUSES], mean[MOST_DIMENSIONS], shares[MOST_CAUSES][MOST_DIMENSIONS];
} posterior;

static bool covers(const ev_coding_parameters *model, size_t cause, size_t cell) {
    return !model->masks || model->masks[cause * model->dimensions + cell] >= 0.5;
}

static double entry_of(const ev_coding_parameters *model, size_t cause, size_t cell) {
    return covers(model, cause, cell) ? model->dictionary[cause * model->dimensions + cell] : 0;
}

/* The place in the state, which lists the frontmost first; `size` if none covers the cell. */
static size_t winner_of(const ev_coding_parameters *model, const size_t *state, size_t size,
                        size_t cell) {
    size_t winner = size;
    for (size_t at = 0; at < size; at++) {
        bool wins = winner == size
                        ? covers(model, state[at], cell)
                        : !model->masks && fabs(entry_of(model, state[at], cell)) >
                                               fabs(entry_of(model, state[winner], cell));
        winner = wins ? at : winner;
    }
    return winner;
}

static void add_state(posterior *row, const size_t *state, size_t size) {
    const ev_coding_parameters *model = row->model;
    double prior = model->masks ? 1 / tgamma((double)size + 1) : 1;
    for (size_t cause = 0; cause < model->causes; cause++) {
        prior *= 1 - model->activation[cause];
    }
    for (size_t at = 0; at < size; at++) {
        prior *= model->activation[state[at]] / (1 - model->activation[state[at]]);
    }
    double values[MOST_DIMENSIONS];
    double squares = 0;
    double likelihood = 0;
    for (size_t cell = 0; cell < model->dimensions; cell++) {
        size_t winner = winner_of(model, state, size, cell);
        values[cell] = winner < size ? entry_of(model, state[winner], cell) : 0;
        double square = pow(row->cells[cell] - values[cell], 2);
        if (!isnan(square)) {
            squares += square;
            likelihood -= (square / model->variance + log(2 * M_PI * model->variance)) / 2;
        }
    }
    double mass = prior * exp(likelihood / model->temperature);
    double power = 1 / (fmax(model->temperature, 1.05) - 1);
    row->evidence += prior * exp(likelihood);
    row->mass += mass;
    row->squares += mass * squares;
    for (size_t cell = 0; cell < model->dimensions; cell++) {
        size_t winner = winner_of(model, state, size, cell);
        row->mean[cell] += mass * values[cell];
        for (size_t at = 0; at < size; at++) {
            row->active[state[at]] += cell == 0 ? mass : 0;
            row->shares[state[at]][cell] +=
                mass * (model->masks
                            ? winner == at || winner == size
                            : pow(fabs(entry_of(model, state[at], cell) / values[cell]), power));
        }
    }
}

static void add_extensions(posterior *row, size_t *state, size_t size) {
    if (size > 1) {
        add_state(row, state, size);
    }
    for (size_t next = 0; size < row->model->most_active && next < row->model->candidates; next++) {
        bool fits = true;
        state[size] = row->chosen[next];
        for (size_t at = 0; at < size; at++) {
            fits &= row->model->masks ? state[at] != state[size] : state[at] < state[size];
        }
        if (fits) {
            add_extensions(row, state, size + 1);
        }
    }
}

static double demerit_of(const posterior *row, size_t cause) {
    double total = 0;
    for (size_t cell = 0; cell < row->model->dimensions; cell++) {
        double excess = entry_of(row->model, cause, cell) - row->cells[cell];
        total += fmax(row->model->superposition == EV_CODING_MAXIMUM ? excess : excess * excess, 0);
    }
    return total;
}

static void define_posterior(posterior *row) {
    size_t state[EV_CODING_MAX_ACTIVE] = {0};
    add_state(row, state, 0);
    for (size_t cause = 0, count = 0; cause < row->model->causes; cause++) {
        size_t better = 0;
        for (size_t other = 0; other < row->model->causes; other++) {
            double gap = demerit_of(row, cause) - demerit_of(row, other);
            better += gap > 0 || (gap == 0 && other < cause);
        }
        if (better < row->model->candidates) {
            row->chosen[count++] = (uint16_t)cause;
        }
        add_state(row, &cause, 1);
    }
    add_extensions(row, state, 0);
}

static bool attempt(const coding_problem *problem, const ev_coding_pass *pass, uint16_t *chosen) {
    ev_stream *stream = &backend_or_skip()->stream;
    const ev_coding_kernels *kernels =
        ev_coding_kernels_for(stream->device, problem->parameters.superposition);
    ev_coding_model *model = kernels->model_open(stream, &problem->parameters, &error);
    ev_coding_rows *rows = model ? kernels->rows_open(stream, &problem->matrix, &error) : NULL;
    bool ok = rows &&
              (!chosen || kernels->choose(stream, model, rows, pass->range, chosen, &error)) &&
              kernels->expect(stream, model, rows, pass, &error);
    kernels->rows_close(rows);
    kernels->model_close(model);
    return ok;
}

static void add_to_sums(const posterior *row, double weight, double *sums) {
    const ev_coding_parameters *model = row->model;
    ev_coding_sums in = ev_coding_sums_of(model);
    sums[in.weight] += weight;
    sums[in.squares] += weight * row->squares / row->mass;
    for (size_t cause = 0, at = 0; cause < model->causes; cause++) {
        sums[in.active + cause] += weight * row->active[cause] / row->mass;
        for (size_t cell = 0; cell < model->dimensions; cell++, at++) {
            sums[in.second + at] += weight * row->shares[cause][cell] / row->mass;
            sums[in.cross + at] += weight * row->shares[cause][cell] / row->mass * row->cells[cell];
        }
    }
}

static void assert_row_agrees(const posterior *row, const ev_coding_pass *pass, size_t number) {
    const ev_coding_parameters *model = row->model;
    ASSERT_NEAR(pass->evidence[number], log(row->evidence), 2e-4);
    for (size_t at = 0; at < model->causes; at++) {
        ASSERT_NEAR(pass->codes[number * model->causes + at], row->active[at] / row->mass, 1e-4);
    }
    for (size_t at = 0; at < model->dimensions; at++) {
        ASSERT_NEAR(pass->reconstruction[number * model->dimensions + at],
                    row->mean[at] / row->mass, 2e-4);
    }
}

/* It takes the rows backwards, and gives the candidates in every other call. */
static void assert_matches_definition(const coding_problem *problem, bool with_sums) {
    static bool given;
    const ev_coding_parameters *model = &problem->parameters;
    size_t rows = problem->matrix.rows;
    size_t count = with_sums ? ev_coding_sums_of(model).count : 0;
    size_t *list = must_allocate(rows, sizeof *list);
    float *weights = must_allocate(rows * (1 + model->causes + model->dimensions), sizeof(float));
    double *evidence = must_allocate(rows + 2 * count, sizeof(double));
    uint16_t *chosen = must_allocate(rows * model->candidates, sizeof *chosen);
    for (size_t row = 0; row < rows; row++) {
        list[row] = rows - 1 - row;
        weights[row] = (float)(row % 3);
    }
    given = !given;
    ev_coding_pass pass = {.range = {list, 0, rows},
                           .weights = weights,
                           .candidates = given ? chosen : NULL,
                           .evidence = evidence,
                           .codes = weights + rows,
                           .reconstruction = weights + rows * (1 + model->causes),
                           .sums = with_sums ? evidence + rows : NULL};
    ASSERT_OK(attempt(problem, &pass, chosen), error);
    double *sums = evidence + rows + count;
    for (size_t number = 0; number < rows; number++) {
        posterior row = {model, .cells = problem->values + number * model->dimensions};
        define_posterior(&row);
        assert_memory_equal(chosen + number * model->candidates, row.chosen,
                            model->candidates * sizeof *chosen);
        assert_row_agrees(&row, &pass, number);
        if (with_sums) {
            add_to_sums(&row, weights[number], sums);
        }
    }
    for (size_t at = 0; at < count; at++) {
        ASSERT_NEAR(evidence[rows + at], sums[at], 1e-4 * (1 + fabs(sums[at])));
    }
    free(list), free(weights), free(evidence), free(chosen);
}

/* Any rows will do, so they are a linear model's. Occlusion's masks must be freed too. */
static coding_problem layered_problem(ev_coding_superposition kind, size_t rows, size_t dimensions,
                                      size_t causes, size_t candidates) {
    ev_coding_parameters linear = {.dimensions = dimensions,
                                   .causes = causes,
                                   .variance = 1.5,
                                   .temperature = 1,
                                   .candidates = candidates,
                                   .most_active = candidates < 3 ? candidates : 3};
    coding_problem problem = planted_problem(linear, rows, 1, 0.7 + 0.3 * (double)candidates);
    size_t cells = causes * dimensions;
    double *masks = kind == EV_CODING_OCCLUSION ? must_allocate(cells, sizeof *masks) : NULL;
    for (size_t at = 0; at < cells; at++) {
        double *entry = &problem.dictionary[at];
        *entry = kind == EV_CODING_MAXIMUM ? fabs(*entry) : *entry;
        *entry += copysign(0.2, *entry); /* far smaller entries than others count as tied */
        if (masks) {
            masks[at] = fmod(fabs(*entry) * 1000, 1);
            *entry = at % 11 == 0 ? 0 : *entry;
        }
    }
    problem.parameters.superposition = kind;
    problem.parameters.masks = masks;
    return problem;
}

static void layered_problem_free(coding_problem *problem) {
    free((void *)problem->parameters.masks);
    coding_problem_free(problem);
}

TEST(the_hard_maximum_gives_the_worked_answer) {
    backend_or_skip();
    coding_problem problem = layered_problem(EV_CODING_MAXIMUM, 1, 2, 2, 2);
    memcpy(problem.dictionary, (double[]){1, 0, 0.5, 1}, 4 * sizeof(double));
    problem.activation[0] = problem.activation[1] = 0.2;
    problem.parameters.variance = 0.25;
    problem.values[0] = problem.values[1] = 1;
    double evidence = 0;
    float activity[2] = {0};
    ev_coding_pass pass = {.range.count = 1, .evidence = &evidence, .activity = activity};
    ASSERT_OK(attempt(&problem, &pass, NULL), error);
    ASSERT_NEAR(evidence, -2.221069, 2e-6);
    ASSERT_NEAR(activity[0], 0.361774, 2e-6);
    ASSERT_NEAR(activity[1], 0.804157, 2e-6);
    layered_problem_free(&problem);
}

TEST(every_superposition_matches_its_definition) {
    backend_or_skip();
    const size_t sizes[][4] = {
        {2051, 5, 5, 3}, {3, MOST_DIMENSIONS, MOST_CAUSES, 4}, {17, 3, 9, 7}};
    for (size_t test = 0; test < EV_COUNT_OF(kinds) * EV_COUNT_OF(sizes); test++) {
        const size_t *size = sizes[test / EV_COUNT_OF(kinds)];
        coding_problem problem =
            layered_problem(kinds[test % EV_COUNT_OF(kinds)], size[0], size[1], size[2], size[3]);
        problem.parameters.temperature = test % 2 ? 2.5 : 1;
        assert_matches_definition(&problem, true);
        layered_problem_free(&problem);
    }
}

TEST(the_cpu_codes_rows_by_their_observed_cells) {
    bool on_cpu = backend_or_skip()->device.kind == EV_DEVICE_CPU;
    for (size_t kind = 0; kind < EV_COUNT_OF(kinds); kind++) {
        coding_problem problem = layered_problem(kinds[kind], 9, 6, 5, 3);
        for (size_t at = 0; at < (size_t)9 * 6; at++) {
            problem.values[at] = at < 6 || at % 5 == 0 ? NAN : problem.values[at];
        }
        if (on_cpu) {
            assert_matches_definition(&problem, false);
        } else {
            assert_false(attempt(&problem, &(ev_coding_pass){.range.count = 1}, NULL));
        }
        layered_problem_free(&problem);
    }
}

TEST(too_many_orders_are_refused) {
    backend_or_skip();
    coding_problem problem = layered_problem(EV_CODING_OCCLUSION, 1, 3, 9, 8);
    assert_int_equal(ev_coding_layerings(&problem.parameters), 8 + 56 + 336);
    problem.parameters.most_active = 5;
    assert_false(attempt(&problem, &(ev_coding_pass){.range.count = 1}, NULL));
    assert_non_null(strstr(error.message, "8800 states"));
    layered_problem_free(&problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hard_maximum_gives_the_worked_answer),
        cmocka_unit_test(every_superposition_matches_its_definition),
        cmocka_unit_test(the_cpu_codes_rows_by_their_observed_cells),
        cmocka_unit_test(too_many_orders_are_refused),
    };
    return run_on_every_backend(tests, EV_COUNT_OF(tests)) > 0;
}
