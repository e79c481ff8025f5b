/* A model's summary, which docs/autoclass-models.md describes. */
#include "learn/autoclass/profile.h"

#include <stdlib.h>

/* For each class, so that a wide table's summary stays small. */
enum { MOST_TRAITS = 100, MOST_BLOCKS = 8 };

typedef struct summing {
    const ev_class_model *model;
    ev_trait *traits;
    double *influences; /* by input */
} summing;

static const char *name_of(const ev_class_model *model, size_t input) {
    return model->signature->inputs[input].name;
}

static json_t *describe_traits(const summing *job, const double *sums, ev_error *error) {
    json_t *list = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < ev_min_size(ev_trait_count(job->model), MOST_TRAITS); i++) {
        ok = ev_json_push(list, ev_trait_to_json(job->model, sums, &job->traits[i], error), error);
    }
    return ev_json_if(ok, list);
}

static json_t *correlations_of(const ev_class_model *model, const double *sums, size_t block,
                               ev_error *error) {
    size_t size = model->terms->blocks[block].size;
    json_t *matrix = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < size; i++) {
        double line[EV_CLASS_MAX_BLOCK];
        for (size_t j = 0; j < size; j++) {
            double value = ev_class_covariance(model, sums, block, i, j) /
                           sqrt(ev_class_covariance(model, sums, block, i, i) *
                                ev_class_covariance(model, sums, block, j, j));
            line[j] = fmax(-1, fmin(value, 1));
        }
        ok = ev_json_push(matrix, ev_json_numbers(line, size), error);
    }
    return ev_json_if(ok, matrix);
}

static json_t *describe_correlations(const ev_class_model *model, const double *sums,
                                     ev_error *error) {
    json_t *list = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < ev_min_size(model->terms->block_count, MOST_BLOCKS); i++) {
        ok = ev_json_push(list, correlations_of(model, sums, i, error), error);
    }
    return ev_json_if(ok, list);
}

static json_t *describe_class(const summing *job, size_t index, ev_error *error) {
    const ev_class_model *model = job->model;
    const ev_signature *signature = model->signature;
    const double *sums = ev_class_sums(model, 0, index);
    double share = ev_class_share(model, 0, index);
    ev_class_traits(model, sums, job->traits);
    for (size_t i = 0; i < ev_trait_count(model); i++) {
        job->influences[job->traits[i].input] += share * job->traits[i].influence;
    }
    json_t *name = index < signature->class_count ? json_string(signature->classes[index])
                                                  : json_sprintf("%zu", index + 1);
    return json_pack("{so sf sf so so so}", "name", name, "weight", sums[0], "share", share,
                     "description", ev_class_in_words(model, sums, job->traits, error), "columns",
                     describe_traits(job, sums, error), "correlations",
                     describe_correlations(model, sums, error));
}

static json_t *describe_classes(const summing *job, ev_error *error) {
    json_t *list = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < job->model->classifications[0].class_count; i++) {
        ok = ev_json_push(list, describe_class(job, i, error), error);
    }
    return ev_json_if(ok, list);
}

static json_t *describe_influences(const summing *job, ev_error *error) {
    json_t *influences = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < job->model->signature->input_count; i++) {
        ok = ev_json_set(influences, name_of(job->model, i), json_real(job->influences[i]), error);
    }
    return ev_json_if(ok, influences);
}

static json_t *describe_classification(const summing *job, size_t index, ev_error *error) {
    const ev_class_model *model = job->model;
    json_t *classes = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < model->classifications[index].class_count; i++) {
        const double *sums = ev_class_sums(model, index, i);
        ev_class_traits(model, sums, job->traits);
        ok = ev_json_push(classes,
                          json_pack("{sf sf so}", "weight", sums[0], "share",
                                    ev_class_share(model, index, i), "description",
                                    ev_class_in_words(model, sums, job->traits, error)),
                          error);
    }
    return json_pack("{sf so}", "log_score", model->classifications[index].score, "classes",
                     ev_json_if(ok, classes));
}

static json_t *describe_classifications(const summing *job, ev_error *error) {
    json_t *list = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < job->model->classification_count; i++) {
        ok = ev_json_push(list, describe_classification(job, i, error), error);
    }
    return ev_json_if(ok, list);
}

/* `block` counts from 1, and is 0 for a single. */
static json_t *describe_real(const ev_class_real *real, size_t block) {
    const char *single = real->has_missing ? "single_normal_cm" : "single_normal_cn";
    double error = real->error * real->scale;
    bool logs = real->logarithmic;
    return json_pack("{ss so* so so*}", "model", block ? "multi_normal_cn" : single, "zero_point",
                     logs ? json_real(real->zero_point) : NULL, logs ? "rel_error" : "error",
                     ev_json_number(logs ? expm1(error) : error), "block",
                     block ? json_integer((json_int_t)block) : NULL);
}

/* As `params.terms` would ask for them. */
static json_t *describe_terms(const ev_class_model *model, ev_error *error) {
    const ev_class_terms *terms = model->terms;
    json_t *all = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < model->signature->input_count; i++) {
        ok = ev_json_set(all, name_of(model, i), json_pack("{ss}", "model", "ignore"), error);
    }
    for (size_t i = 0; ok && i < terms->discrete_count; i++) {
        ok = ev_json_set(all, name_of(model, terms->discretes[i].input),
                         json_pack("{ss}", "model", "single_multinomial"), error);
    }
    for (size_t i = 0, block = 0; ok && i < terms->real_count; i++) {
        block += block < terms->block_count && terms->blocks[block].first == i;
        ok = ev_json_set(all, name_of(model, terms->reals[i].input),
                         describe_real(&terms->reals[i], block), error);
    }
    return ev_json_if(ok, all);
}

static json_t *summarise(const summing *job, ev_error *error) {
    const ev_class_model *model = job->model;
    json_t *classes = describe_classes(job, error);
    json_t *classifications = describe_classifications(job, error);
    return ev_json_checked(
        json_pack("{sf so so so so so so}", "log_score", model->classifications[0].score, "classes",
                  classes, "influences", describe_influences(job, error), "column_terms",
                  describe_terms(model, error), "ignored", json_deep_copy(model->terms->ignored),
                  "classifications", classifications, "score_curve",
                  ev_class_curve_to_json(model, error)),
        error);
}

json_t *ev_class_model_summarise(const void *state, ev_error *error) {
    const ev_class_model *model = state;
    summing job = {model, EV_NEW(ev_trait, ev_trait_count(model), error),
                   EV_NEW(double, model->signature->input_count, error)};
    json_t *summary = job.traits && job.influences ? summarise(&job, error) : NULL;
    free(job.traits);
    free(job.influences);
    return summary;
}
