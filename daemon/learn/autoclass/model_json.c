/* A model's stored form, which docs/autoclass-models.md describes. Whatever passes these checks
 * gives finite parameters and predictions. */
#include "learn/autoclass/fitted.h"
#include "learn/blob.h"
#include "learn/classes.h"
#include "learn/name_index.h"
#include "learn/stored.h"

#include <float.h>
#include <stdlib.h>

enum { FORMAT_VERSION = 1, MOST_CLASSIFICATIONS = 100, MOST_RANKS = 100000 };

static const double most_weight = 2e12;
static const double huge = 1e200;

typedef json_t *item_writer(const ev_class_model *model, size_t index, ev_error *error);

static json_t *list_of(const ev_class_model *model, size_t count, item_writer *write,
                       ev_error *error) {
    json_t *list = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = ev_json_push(list, write(model, i, error), error);
    }
    return ev_json_if(ok, list);
}

static json_t *write_real(const ev_class_model *model, size_t index, ev_error *error) {
    const ev_class_real *real = &model->terms->reals[index];
    return ev_json_checked(json_pack("{ss so sf sf sf sf so}", "column",
                                     model->signature->inputs[real->input].name, "zero_point",
                                     ev_json_number(real->logarithmic ? real->zero_point : NAN),
                                     "centre", real->centre, "scale", real->scale, "error",
                                     real->error, "least", real->least, "known_share",
                                     ev_json_number(real->has_missing ? real->known_share : NAN)),
                           error);
}

static json_t *write_discrete(const ev_class_model *model, size_t index, ev_error *error) {
    const ev_class_discrete *discrete = &model->terms->discretes[index];
    return ev_json_checked(
        json_pack("{ss so sb}", "column", model->signature->inputs[discrete->input].name, "values",
                  ev_json_numbers(discrete->values, ev_class_value_count(discrete)), "missing",
                  discrete->has_missing),
        error);
}

static json_t *write_block(const ev_class_model *model, size_t index, ev_error *error) {
    return ev_json_checked(json_integer((json_int_t)model->terms->blocks[index].size), error);
}

static json_t *write_classification(const ev_class_model *model, size_t index, ev_error *error) {
    json_t *classes = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < model->classifications[index].class_count; i++) {
        ok = ev_json_push(classes, ev_json_numbers(ev_class_sums(model, index, i), model->width),
                          error);
    }
    return json_pack("{sf so}", "log_score", model->classifications[index].score, "sums",
                     ev_json_if(ok, classes));
}

static json_t *write_point(const ev_class_model *model, size_t index, ev_error *error) {
    ev_class_count_score point = model->curve[index];
    return ev_json_checked(json_pack("{sI sf sI}", "classes", (json_int_t)point.class_count,
                                     "log_score", point.score, "tries", (json_int_t)point.tries),
                           error);
}

static json_t *write_rank(const ev_class_model *model, size_t index, ev_error *error) {
    return ev_json_checked(
        json_pack("[ff]", model->ranks[index].surprise, model->ranks[index].share), error);
}

json_t *ev_class_curve_to_json(const ev_class_model *model, ev_error *error) {
    return list_of(model, model->curve_length, write_point, error);
}

void ev_class_model_save(const void *state, ev_buffer *out) {
    const ev_class_model *model = state;
    const ev_class_terms *terms = model->terms;
    ev_error ignored = {0};
    json_t *saved =
        json_pack("{si so so so so so so so}", "version", FORMAT_VERSION, "reals",
                  list_of(model, terms->real_count, write_real, &ignored), "discretes",
                  list_of(model, terms->discrete_count, write_discrete, &ignored), "blocks",
                  list_of(model, terms->block_count, write_block, &ignored), "ignored",
                  json_deep_copy(terms->ignored), "classifications",
                  list_of(model, model->classification_count, write_classification, &ignored),
                  "score_curve", ev_class_curve_to_json(model, &ignored), "ranks",
                  list_of(model, model->rank_count, write_rank, &ignored));
    ev_json_write(saved, out);
    json_decref(saved);
}

typedef struct loading {
    const json_t *saved;
    const ev_signature *signature;
    bool *taken; /* by input */
    ev_class_terms *terms;
    ev_classification classifications[MOST_CLASSIFICATIONS];
    ev_class_count_score curve[EV_MAX_CLASSES];
    ev_class_parts parts;
} loading;

static bool take_input(loading *job, const char *name, size_t *input, ev_error *error) {
    uint32_t found = 0;
    if (!name || !ev_find_input(job->signature, name, &found) || job->taken[found]) {
        return EV_FAIL(error, EV_ERR_DAMAGED,
                       "each term needs a column of its own, and \"%.200s\" is not one",
                       name ? name : "");
    }
    job->taken[found] = true;
    *input = found;
    return true;
}

static bool read_real(loading *job, const json_t *saved, ev_error *error) {
    ev_class_real real = {.known_share = 1};
    const char *name = ev_member_text(saved, "column");
    if (!take_input(job, name, &real.input, error)) {
        return false;
    }
    const json_t *zero_point = ev_member(saved, "zero_point");
    const json_t *known_share = ev_member(saved, "known_share");
    real.logarithmic = zero_point != NULL;
    real.has_missing = known_share != NULL;
    bool ok = job->signature->inputs[real.input].type == EV_NUMBER &&
              (!zero_point || ev_stored_number(zero_point, -DBL_MAX, DBL_MAX, &real.zero_point)) &&
              (!known_share || ev_stored_number(known_share, 1e-14, 1, &real.known_share)) &&
              ev_stored_number(ev_member(saved, "centre"), -DBL_MAX, DBL_MAX, &real.centre) &&
              ev_stored_number(ev_member(saved, "scale"), DBL_MIN, DBL_MAX, &real.scale) &&
              ev_stored_number(ev_member(saved, "error"), 1e-9, nextafter(0.1, 0), &real.error) &&
              ev_stored_number(ev_member(saved, "least"), -2, 2, &real.least);
    real.most = real.least + 1;
    job->terms->reals[job->terms->real_count++] = real;
    return ok || EV_FAIL(error, EV_ERR_DAMAGED,
                         "the real \"%.200s\" needs a column of numbers, a centre, a scale above "
                         "0, an error from 1e-9 to under 0.1, and a least from -2 to 2; a "
                         "known_share is above 0 and at most 1",
                         name);
}

static bool are_values_of(const ev_field *field, const double *values, size_t count) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = (i == 0 || values[i] > values[i - 1]) &&
             (field->type == EV_NUMBER || (values[i] >= 0 && values[i] == floor(values[i]) &&
                                           values[i] < (double)field->level_count));
    }
    return ok;
}

static bool read_discrete(loading *job, const json_t *saved, ev_error *error) {
    const char *name = ev_member_text(saved, "column");
    const json_t *values = json_object_get(saved, "values");
    size_t count = json_array_size(values);
    ev_class_discrete discrete = {.has_missing = json_is_true(json_object_get(saved, "missing"))};
    if (!take_input(job, name, &discrete.input, error)) {
        return false;
    }
    discrete.level_count = count + discrete.has_missing;
    discrete.values = EV_NEW(double, count, error);
    job->terms->discretes[job->terms->discrete_count++] = discrete;
    return discrete.values &&
           ((discrete.level_count >= 2 && discrete.level_count <= EV_CLASS_MAX_LEVELS &&
             ev_json_read_numbers(values, discrete.values, count, error) &&
             are_values_of(&job->signature->inputs[discrete.input], discrete.values, count)) ||
            EV_FAIL(error, EV_ERR_DAMAGED,
                    "the discrete \"%.200s\" needs 2 to %d rising values, which for categories "
                    "are places among the column's levels",
                    name, EV_CLASS_MAX_LEVELS));
}

/* They share out the last of the reals. */
static bool read_blocks(const json_t *sizes, ev_class_terms *terms, ev_error *error) {
    terms->block_count = json_array_size(sizes);
    terms->single_count = terms->real_count;
    bool ok = terms->block_count <= terms->real_count;
    for (size_t i = terms->block_count; ok && i-- > 0;) {
        ev_class_block *block = &terms->blocks[i];
        ok = ev_stored_count(json_array_get(sizes, i), 2, EV_CLASS_MAX_BLOCK, &block->size) &&
             block->size <= terms->single_count;
        block->first = terms->single_count -= block->size;
    }
    return ok || EV_FAIL(error, EV_ERR_DAMAGED,
                         "blocks must list sizes from 2 to %d, for no more reals than there are",
                         EV_CLASS_MAX_BLOCK);
}

static bool read_ignored(loading *job, ev_error *error) {
    const char *name = NULL;
    json_t *reason = NULL;
    json_object_foreach(json_object_get(job->saved, "ignored"), name, reason) {
        size_t input = 0;
        if (!json_is_string(reason)) {
            return EV_FAIL(error, EV_ERR_DAMAGED, "ignored must give each column's reason as text");
        }
        if (!take_input(job, name, &input, error) ||
            !ev_json_set(job->terms->ignored, name, json_deep_copy(reason), error)) {
            return false;
        }
    }
    return true;
}

static bool read_terms(loading *job, ev_error *error) {
    const json_t *reals = json_object_get(job->saved, "reals");
    const json_t *discretes = json_object_get(job->saved, "discretes");
    bool ok = json_array_size(reals) + json_array_size(discretes) > 0 ||
              EV_FAIL(error, EV_ERR_DAMAGED, "reals or discretes must list a term");
    for (size_t i = 0; ok && i < json_array_size(reals); i++) {
        ok = read_real(job, json_array_get(reals, i), error);
    }
    for (size_t i = 0; ok && i < json_array_size(discretes); i++) {
        ok = read_discrete(job, json_array_get(discretes, i), error);
    }
    return ok && read_blocks(json_object_get(job->saved, "blocks"), job->terms, error) &&
           read_ignored(job, error);
}

/* Encoded values lie within 1 of 0, so no sum can be far above the weight that it is over. */
static bool are_possible(const double *sums, size_t width) {
    bool ok = sums[0] >= EV_LEAST_CLASS_WEIGHT && sums[0] <= most_weight;
    for (size_t i = 1; ok && i < width; i++) {
        ok = fabs(sums[i]) <= 4 * sums[0];
    }
    return ok;
}

static bool read_classification(const json_t *saved, const ev_class_terms *terms,
                                ev_classification *out, ev_error *error) {
    const json_t *classes = json_object_get(saved, "sums");
    size_t width = ev_class_statistic_count(terms);
    out->class_count = json_array_size(classes);
    bool ok = ev_stored_number(json_object_get(saved, "log_score"), -huge, huge, &out->score) &&
              out->class_count >= 1 && out->class_count <= EV_MAX_CLASSES;
    for (size_t i = 0; ok && i < out->class_count; i++) {
        ok = json_array_size(json_array_get(classes, i)) == width;
    }
    if (!ok) {
        return EV_FAIL(error, EV_ERR_DAMAGED,
                       "a classification needs a log_score, and %zu sums for each of 1 to %d "
                       "classes",
                       width, EV_MAX_CLASSES);
    }
    double *sums = EV_NEW(double, out->class_count *width, error);
    out->statistics = sums;
    for (size_t i = 0; sums && i < out->class_count; i++) {
        if (!ev_json_read_numbers(json_array_get(classes, i), sums + i * width, width, error) ||
            !are_possible(sums + i * width, width)) {
            return EV_FAIL(error, EV_ERR_DAMAGED,
                           "the sums of class %zu are not those of any rows that weigh from %g to "
                           "%g",
                           i + 1, EV_LEAST_CLASS_WEIGHT, most_weight);
        }
    }
    return sums != NULL;
}

static bool read_classifications(loading *job, ev_error *error) {
    const json_t *list = json_object_get(job->saved, "classifications");
    size_t count = job->parts.classification_count = json_array_size(list);
    bool ok =
        (count >= 1 && count <= MOST_CLASSIFICATIONS) ||
        EV_FAIL(error, EV_ERR_DAMAGED, "classifications must list 1 to %d", MOST_CLASSIFICATIONS);
    for (size_t i = 0; ok && i < count; i++) {
        ok = read_classification(json_array_get(list, i), job->terms, &job->classifications[i],
                                 error);
    }
    return ok;
}

static bool read_curve(loading *job, ev_error *error) {
    const json_t *list = json_object_get(job->saved, "score_curve");
    job->parts.curve_length = json_array_size(list);
    bool ok = job->parts.curve_length <= EV_MAX_CLASSES;
    for (size_t i = 0; ok && i < job->parts.curve_length; i++) {
        const json_t *point = json_array_get(list, i);
        ev_class_count_score *out = &job->curve[i];
        json_int_t fewest = i ? (json_int_t)out[-1].class_count + 1 : 1;
        ok = ev_stored_count(ev_member(point, "classes"), fewest, EV_MAX_CLASSES,
                             &out->class_count) &&
             ev_stored_count(ev_member(point, "tries"), 0, INT32_MAX, &out->tries) &&
             ev_stored_number(ev_member(point, "log_score"), -huge, huge, &out->score);
    }
    return ok || EV_FAIL(error, EV_ERR_DAMAGED,
                         "score_curve must list rising numbers of classes, each with its "
                         "log_score and tries");
}

static bool read_ranks(const json_t *list, ev_class_model *model, ev_error *error) {
    model->rank_count = ev_min_size(json_array_size(list), MOST_RANKS);
    model->ranks = EV_NEW(ev_surprise_rank, model->rank_count, error);
    if (!model->ranks) {
        return false;
    }
    ev_surprise_rank last = {-huge, 0};
    bool ok = model->rank_count > 0 && model->rank_count == json_array_size(list);
    for (size_t i = 0; ok && i < model->rank_count; i++) {
        const json_t *pair = json_array_get(list, i);
        ok = ev_stored_number(json_array_get(pair, 0), nextafter(last.surprise, INFINITY), huge,
                              &last.surprise) &&
             ev_stored_number(json_array_get(pair, 1), last.share, 1, &last.share);
        model->ranks[i] = last;
    }
    return ok || EV_FAIL(error, EV_ERR_DAMAGED,
                         "ranks must list 1 to %d pairs of a surprise and a share, both rising",
                         MOST_RANKS);
}

static ev_class_model *read_model(loading *job, ev_error *error) {
    if (!ev_stored_version_is(job->saved, FORMAT_VERSION, "AutoClass models", error)) {
        return NULL;
    }
    job->parts =
        (ev_class_parts){job->signature, job->terms, job->classifications, .curve = job->curve};
    ev_class_model *model =
        read_terms(job, error) && read_classifications(job, error) && read_curve(job, error)
            ? ev_class_model_begin(&job->parts, error)
            : NULL;
    if (model && !read_ranks(json_object_get(job->saved, "ranks"), model, error)) {
        ev_class_model_free(model);
        return NULL;
    }
    return model;
}

void *ev_class_model_load(const ev_signature *signature, ev_bytes saved, ev_error *error) {
    json_t *parsed = ev_blob_parse(saved, error);
    loading job = {.saved = parsed,
                   .signature = signature,
                   .taken = EV_NEW(bool, signature->input_count, error),
                   .terms = ev_class_terms_new(signature->input_count, error)};
    ev_class_model *model = parsed && job.taken && job.terms ? read_model(&job, error) : NULL;
    for (size_t i = 0; i < MOST_CLASSIFICATIONS; i++) {
        free((void *)job.classifications[i].statistics);
    }
    ev_class_terms_free(job.terms);
    free(job.taken);
    json_decref(parsed);
    return model;
}
