/* AutoClass's terms: how each input is modelled within a class, and the table as the kernels read
 * it. Reals are centred and divided by their range, which changes no score because their errors are
 * divided too. Everything here is in those encoded units, unless it says otherwise. */
#ifndef EVOLVD_AUTOCLASS_TERMS_H
#define EVOLVD_AUTOCLASS_TERMS_H

#include "evolvd/json.h"
#include "evolvd/learner.h"

#include <math.h>

/* No class of a single normal is narrower than so many errors. */
enum { EV_ERRORS_PER_DEVIATION = 5 };

enum { EV_CLASS_MAX_BLOCK = 32, EV_CLASS_MAX_LEVELS = 1024 };

/* An encoded value is (x - centre) / scale, or (ln(x - zero_point) - centre) / scale. Over the
 * training rows its mean is 0 and its range is 1. */
typedef struct ev_class_real {
    size_t input;
    bool logarithmic;
    double zero_point, centre, scale;
    double error;       /* epsilon; under 0.1, so that lo < hi */
    double least, most; /* of the training rows */
    double known_share; /* q0 = (known rows + 1/2) / (rows + 1) */
    bool has_missing;   /* single_normal_cm rather than _cn; never in a block */
} ev_class_real;

/* A multinomial. Its codes stand for the values that the training rows have, and then for a missing
 * cell if they have one. */
typedef struct ev_class_discrete {
    size_t input;
    size_t level_count; /* K, from 2 to EV_CLASS_MAX_LEVELS */
    bool has_missing;   /* the last code is for missing cells */
    double *values;     /* of the other codes, rising: a number, or a category's code */
} ev_class_discrete;

/* A multi_normal_cn over consecutive reals. */
typedef struct ev_class_block {
    size_t first, size; /* from 2 to EV_CLASS_MAX_BLOCK of them */
} ev_class_block;

/* Inputs that appear nowhere are ignored. There is at least one term. */
typedef struct ev_class_terms {
    size_t rows;
    double weight; /* of all rows: N */
    /* The singles without missing cells, then those with, then each block's. */
    ev_class_real *reals;
    size_t real_count, single_count;
    ev_class_discrete *discretes;
    size_t discrete_count;
    ev_class_block *blocks;
    size_t block_count;
    json_t *ignored; /* {column: why} */
} ev_class_terms;

/* For `complete_params`: checks `params.terms` (an object, or null or NULL) as far as the signature
 * allows. */
bool ev_class_terms_check(const json_t *wishes, const ev_signature *signature, ev_error *error);

/* The wished terms, and for other inputs those that suit the rows. `warnings` may be NULL. */
ev_class_terms *ev_class_terms_choose(const ev_signature *signature, const ev_examples *examples,
                                      const json_t *wishes, json_t *warnings, ev_error *error);
/* None yet, but room for so many of each kind. */
ev_class_terms *ev_class_terms_new(size_t inputs, ev_error *error);
ev_class_terms *ev_class_terms_copy(const ev_class_terms *terms, ev_error *error);
void ev_class_terms_free(ev_class_terms *terms);

/* A number or a category's code, or NaN for a missing cell. */
static inline double ev_class_cell(const ev_column *column, size_t row) {
    if (column->field.type == EV_NUMBER) {
        return column->numbers[row];
    }
    return column->codes[row] == EV_MISSING_CODE ? NAN : (double)column->codes[row];
}

static inline double ev_class_encoded(const ev_class_real *real, double value) {
    return ((real->logarithmic ? log(value - real->zero_point) : value) - real->centre) /
           real->scale;
}

static inline size_t ev_class_value_count(const ev_class_discrete *discrete) {
    return discrete->level_count - discrete->has_missing;
}

/* How many of the rising values are less than this one. */
static inline size_t ev_class_place(const double *values, size_t count, double value) {
    size_t low = 0;
    while (count > 0) {
        size_t half = count / 2;
        bool beyond = values[low + half] < value;
        low += beyond ? count - half : 0;
        count = half;
    }
    return low;
}

/* A cell's code, or `level_count` if no training row had its like. */
size_t ev_class_code(const ev_class_discrete *discrete, double value);

/* Write `count` cells of the training table from row `first` on, in whatever layout the caller
 * keeps. A missing real is NaN. */
void ev_class_encode_reals(const ev_class_real *real, const ev_table *table, size_t first,
                           size_t count, float *out);
void ev_class_encode_codes(const ev_class_discrete *discrete, const ev_table *table, size_t first,
                           size_t count, uint16_t *out);

#endif
