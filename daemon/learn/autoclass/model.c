#include "learn/autoclass/fitted.h"
#include "learn/autoclass/outliers.h"
#include "learn/autoclass/predict.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum { SUMS_PER_SINGLE = 3 };

/* Either array may be NULL. */
static size_t lay_out(const ev_class_terms *terms, size_t *discrete_starts, size_t *block_starts) {
    size_t width = 1 + SUMS_PER_SINGLE * terms->single_count;
    for (size_t i = 0; i < terms->discrete_count; i++) {
        if (discrete_starts) {
            discrete_starts[i] = width;
        }
        width += terms->discretes[i].level_count;
    }
    for (size_t i = 0; i < terms->block_count; i++) {
        if (block_starts) {
            block_starts[i] = width;
        }
        width += terms->blocks[i].size + ev_triangle(terms->blocks[i].size);
    }
    return width;
}

size_t ev_class_statistic_count(const ev_class_terms *terms) {
    return lay_out(terms, NULL, NULL);
}

double ev_class_share(const ev_class_model *model, size_t classification, size_t index) {
    size_t count = model->classifications[classification].class_count;
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += ev_class_sums(model, classification, i)[0];
    }
    return ev_smoothed_share(ev_class_sums(model, classification, index)[0], total, count);
}

double ev_class_covariance(const ev_class_model *model, const double *sums, size_t block, size_t i,
                           size_t j) {
    ev_class_block place = model->terms->blocks[block];
    double weight = sums[0];
    double cells = ev_block_covariance(sums + model->block_starts[block], place.size, weight,
                                       ev_max_size(i, j), ev_min_size(i, j));
    double error = model->terms->reals[place.first + i].error;
    return (i == j ? fmax(cells, error * error) * (weight + 1) : cells * weight) / (weight - 2);
}

ev_normal ev_class_normal(const ev_class_model *model, const double *sums, size_t real) {
    const ev_class_terms *terms = model->terms;
    if (real < terms->single_count) {
        const ev_class_real *term = &terms->reals[real];
        ev_normal_prior prior =
            ev_normal_prior_of(term->error, term->has_missing, term->known_share);
        const double *own = sums + 1 + SUMS_PER_SINGLE * real;
        /* With next to no known cells, rounding could put their mean anywhere. */
        double known = fmax(own[0], 0);
        double sound[] = {known, fmax(-known, fmin(own[1], known)), own[2]};
        return ev_normal_fit(&prior, sound, sums[0]);
    }
    size_t block = terms->block_count - 1;
    while (terms->blocks[block].first > real) {
        block--;
    }
    size_t i = real - terms->blocks[block].first;
    return (ev_normal){.mean = sums[model->block_starts[block] + i] / sums[0],
                       .variance = ev_class_covariance(model, sums, block, i, i),
                       .known_share = 1};
}

double ev_class_level_share(const ev_class_model *model, const double *sums, size_t discrete,
                            size_t code) {
    double count = fmax(0, fmin(sums[model->discrete_starts[discrete] + code], sums[0]));
    return ev_smoothed_share(count, sums[0], model->terms->discretes[discrete].level_count);
}

void ev_class_whiten(const ev_class_model *model, const double *sums, size_t block,
                     const size_t *order, double *whitener) {
    ev_class_block place = model->terms->blocks[block];
    const double *own = sums + model->block_starts[block];
    double errors[EV_CLASS_MAX_BLOCK];
    double ordered[EV_CLASS_MAX_BLOCK + EV_CLASS_MAX_TRIANGLE];
    for (size_t i = 0; i < place.size; i++) {
        size_t a = order ? order[i] : i;
        errors[i] = model->terms->reals[place.first + a].error;
        ordered[i] = own[a];
        for (size_t j = 0; j <= i; j++) {
            size_t b = order ? order[j] : j;
            ordered[place.size + ev_triangle(i) + j] =
                own[place.size + ev_triangle(ev_max_size(a, b)) + ev_min_size(a, b)];
        }
    }
    ev_block_fit(errors, ordered, place.size, sums[0], whitener);
}

double ev_class_decoded(const ev_class_real *real, double encoded) {
    double value = real->centre + encoded * real->scale;
    value = real->logarithmic ? real->zero_point + exp(value) : value;
    return fmax(-DBL_MAX, fmin(value, DBL_MAX));
}

static bool copy_heaviest_first(const ev_classification *from, size_t width, ev_classification *to,
                                ev_error *error) {
    double *statistics = ev_allocate(from->class_count, width * sizeof(double), error);
    *to = (ev_classification){from->score, from->class_count, statistics};
    for (size_t i = 0; statistics && i < from->class_count; i++) {
        const double *sums = from->statistics + i * width;
        size_t place = 0;
        for (size_t other = 0; other < from->class_count; other++) {
            double weight = from->statistics[other * width];
            place += weight > sums[0] || (weight == sums[0] && other < i);
        }
        memcpy(statistics + place * width, sums, width * sizeof *sums);
    }
    return statistics != NULL;
}

static bool copy_parts(const ev_class_parts *parts, ev_class_model *model, ev_error *error) {
    const ev_class_terms *terms = parts->terms;
    model->signature = parts->signature;
    model->terms = ev_class_terms_copy(terms, error);
    model->discrete_starts = EV_NEW(size_t, terms->discrete_count, error);
    model->block_starts = EV_NEW(size_t, terms->block_count, error);
    model->width = lay_out(terms, model->discrete_starts, model->block_starts);
    model->overall = EV_NEW(double, model->width, error);
    model->curve = ev_duplicate(parts->curve, parts->curve_length, sizeof *parts->curve, error);
    model->curve_length = parts->curve_length;
    model->classifications = EV_NEW(ev_classification, parts->classification_count, error);
    bool ok = model->terms && model->discrete_starts && model->block_starts && model->overall &&
              model->curve && model->classifications;
    for (size_t i = 0; ok && i < parts->classification_count; i++) {
        ok = copy_heaviest_first(&parts->classifications[i], model->width,
                                 &model->classifications[model->classification_count++], error);
    }
    for (size_t j = 0; ok && j < parts->classifications[0].class_count; j++) {
        for (size_t i = 0; i < model->width; i++) {
            model->overall[i] += ev_class_sums(model, 0, j)[i];
        }
    }
    return ok;
}

ev_class_model *ev_class_model_begin(const ev_class_parts *parts, ev_error *error) {
    ev_class_model *model = EV_NEW(ev_class_model, 1, error);
    if (model && !(copy_parts(parts, model, error) && ev_class_tables_make(model, error))) {
        ev_class_model_free(model);
        return NULL;
    }
    return model;
}

void *ev_class_model_new(const ev_class_parts *parts, ev_error *error) {
    ev_class_model *model = ev_class_model_begin(parts, error);
    if (model && !ev_class_rank_surprises(model, parts->examples, error)) {
        ev_class_model_free(model);
        return NULL;
    }
    return model;
}

void ev_class_model_free(void *state) {
    ev_class_model *model = state;
    if (!model) {
        return;
    }
    for (size_t i = 0; i < model->classification_count; i++) {
        free((void *)model->classifications[i].statistics);
    }
    ev_class_tables_free(model->tables);
    ev_class_terms_free(model->terms);
    free(model->discrete_starts);
    free(model->block_starts);
    free(model->classifications);
    free(model->overall);
    free(model->curve);
    free(model->ranks);
    free(model);
}
