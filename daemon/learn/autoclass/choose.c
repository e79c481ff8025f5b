/* From each column's term to those of the table. */
#include "evolvd/parallel.h"
#include "learn/autoclass/column_term.h"
#include "learn/autoclass/correlated.h"

#include <stdlib.h>

enum { MOST_WARNINGS = 10, LEAST_WEIGHT = 3 };

static const double most_weight = 1e12;
static const double errors_per_block_error = 3;

typedef struct choice {
    const ev_signature *signature;
    const ev_examples *examples;
    ev_wish *wishes;
    ev_column_term *columns;
    ev_error *errors; /* each column's, so that the first is reported whichever thread met it */
    ev_class_terms *terms;
} choice;

static bool weigh(const ev_examples *examples, ev_class_terms *terms, ev_error *error) {
    terms->rows = examples->inputs->rows;
    for (size_t row = 0; row < terms->rows; row++) {
        terms->weight += ev_example_weight(examples, row);
    }
    if (terms->rows < LEAST_WEIGHT) {
        return EV_FAIL_FIELD(error, "dataset", "finding classes needs %d training rows, not %zu",
                             LEAST_WEIGHT, terms->rows);
    }
    return (terms->weight >= LEAST_WEIGHT && terms->weight <= most_weight) ||
           EV_FAIL_FIELD(error, "weight",
                         "a weight counts as so many rows, so together they must come to between "
                         "%d and %g, and these come to %.15g",
                         LEAST_WEIGHT, most_weight, terms->weight);
}

static bool choose_column(void *context, size_t input, ev_error *error) {
    (void)error;
    choice *job = context;
    ev_column_term_choose(job->examples, input, &job->wishes[input], &job->columns[input],
                          &job->errors[input]);
    return true;
}

static bool choose_columns(choice *job, ev_error *error) {
    bool ok = ev_parallel_for(job->signature->input_count, choose_column, job, error);
    for (size_t i = 0; ok && i < job->signature->input_count; i++) {
        if (job->errors[i].code != EV_OK) {
            *error = job->errors[i];
            return false;
        }
    }
    return ok;
}

static bool is_real(const ev_column_term *column) {
    return !column->why_ignored && !column->discrete.values;
}

/* Gives each real that is free to join a block the number of its group. */
static bool find_blocks(choice *job, ev_error *error) {
    ev_class_real reals[EV_MOST_CORRELATED];
    size_t groups[EV_MOST_CORRELATED];
    size_t count = 0;
    for (size_t i = 0; i < job->signature->input_count && count < EV_MOST_CORRELATED; i++) {
        const ev_column_term *column = &job->columns[i];
        if (job->wishes[i].model == EV_MODEL_AUTO && is_real(column) && !column->real.has_missing) {
            reals[count++] = column->real;
        }
    }
    bool ok = count < 2 || ev_group_correlated(job->examples->inputs, reals, count, groups, error);
    for (size_t i = 0; ok && count > 1 && i < count; i++) {
        job->wishes[reals[i].input].block = EV_MOST_WISHED_BLOCKS + 1 + groups[i];
    }
    return ok;
}

static void add_block(choice *job, size_t first_input) {
    ev_class_terms *terms = job->terms;
    size_t number = job->wishes[first_input].block;
    ev_class_block block = {terms->real_count, 0};
    for (size_t i = first_input; i < job->signature->input_count; i++) {
        if (job->wishes[i].block == number && is_real(&job->columns[i])) {
            ev_class_real real = job->columns[i].real;
            /* A class of a block may be as narrow as one error, so that must be most of a step. */
            real.error *= job->wishes[i].error > 0 ? 1 : errors_per_block_error;
            terms->reals[block.first + block.size++] = real;
            job->wishes[i].block = 0;
        }
    }
    terms->real_count += block.size;
    terms->blocks[terms->block_count++] = block;
}

static bool is_alone_in_block(const choice *job, size_t input) {
    for (size_t i = 0; i < job->signature->input_count; i++) {
        if (i != input && job->wishes[i].block == job->wishes[input].block &&
            is_real(&job->columns[i])) {
            return false;
        }
    }
    return true;
}

static void arrange_reals(choice *job) {
    ev_class_terms *terms = job->terms;
    size_t inputs = job->signature->input_count;
    for (size_t i = 0; i < inputs; i++) {
        if (job->wishes[i].block && (!is_real(&job->columns[i]) || is_alone_in_block(job, i))) {
            job->wishes[i].block = 0;
        }
    }
    for (int missing = 0; missing < 2; missing++) {
        for (size_t i = 0; i < inputs; i++) {
            const ev_column_term *column = &job->columns[i];
            if (is_real(column) && !job->wishes[i].block && column->real.has_missing == missing) {
                terms->reals[terms->real_count++] = column->real;
            }
        }
    }
    terms->single_count = terms->real_count;
    for (size_t i = 0; i < inputs; i++) {
        if (job->wishes[i].block) {
            add_block(job, i);
        }
    }
}

static void move_discretes(choice *job) {
    for (size_t i = 0; i < job->signature->input_count; i++) {
        if (job->columns[i].discrete.values) {
            job->terms->discretes[job->terms->discrete_count++] = job->columns[i].discrete;
        }
    }
}

static bool report(const choice *job, json_t *warnings, ev_error *error) {
    size_t limit = json_array_size(warnings) + MOST_WARNINGS;
    bool ok = true;
    for (size_t i = 0; ok && i < job->signature->input_count; i++) {
        const ev_column_term *column = &job->columns[i];
        const char *name = job->signature->inputs[i].name;
        json_t *heard = json_array_size(warnings) < limit ? warnings : NULL;
        if (column->why_ignored) {
            ok = ev_json_set(job->terms->ignored, name, json_string(column->why_ignored), error) &&
                 (job->wishes[i].model == EV_MODEL_IGNORE ||
                  ev_warn(heard, error, "column_ignored", name,
                          "column \"%s\" is left out, as it %s", name, column->why_ignored));
        } else if (column->error_raised) {
            ok = ev_warn(heard, error, "error_raised", name,
                         "the error of column \"%s\" is raised to %g of its range, which is as "
                         "finely as its values are held",
                         name, column->real.error);
        }
    }
    return ok;
}

static bool require_a_term(const choice *job, ev_error *error) {
    if (job->terms->real_count > 0 || job->terms->discrete_count > 1) {
        return true;
    }
    if (job->terms->discrete_count == 1) { /* any mixture of multinomials is just another one */
        const char *only = job->signature->inputs[job->terms->discretes[0].input].name;
        ev_error_set(error, EV_ERR_BAD_TABLE,
                     "only \"%.200s\" is left to find classes by, and one column of a few values "
                     "shows no classes but those values",
                     only);
        ev_error_field(error, "dataset");
        ev_error_column(error, only);
        return false;
    }
    const char *name = job->signature->inputs[0].name;
    ev_error_set(error, EV_ERR_BAD_TABLE,
                 "no column is left to find classes by; for one, \"%.200s\" %s", name,
                 job->columns[0].why_ignored);
    ev_error_field(error, "dataset");
    ev_error_column(error, name);
    ev_error_hint(error, "a column that varies is used if params.terms gives it a model");
    return false;
}

static bool choose(choice *job, json_t *warnings, ev_error *error) {
    bool ok = weigh(job->examples, job->terms, error) && choose_columns(job, error) &&
              find_blocks(job, error);
    move_discretes(job); /* even after a failure, so that they are freed */
    if (!ok) {
        return false;
    }
    arrange_reals(job);
    return require_a_term(job, error) && report(job, warnings, error);
}

ev_class_terms *ev_class_terms_choose(const ev_signature *signature, const ev_examples *examples,
                                      const json_t *wishes, json_t *warnings, ev_error *error) {
    size_t inputs = signature->input_count;
    choice job = {signature,
                  examples,
                  ev_wishes_read(wishes, signature, error),
                  EV_NEW(ev_column_term, inputs, error),
                  EV_NEW(ev_error, inputs, error),
                  ev_class_terms_new(inputs, error)};
    bool ok = job.wishes && job.columns && job.errors && job.terms && choose(&job, warnings, error);
    free(job.wishes);
    free(job.columns);
    free(job.errors);
    if (!ok) {
        ev_class_terms_free(job.terms);
        return NULL;
    }
    return job.terms;
}
