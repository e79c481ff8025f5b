#include "learn/sparse_coding/fitted.h"

#include <stdlib.h>

const char *const ev_coding_prior_names[] = {"bernoulli", "spike_and_slab", "laplace", "cauchy",
                                             NULL};
const char *const ev_coding_superposition_names[] = {"linear", "maximum", "occlusion",
                                                     "signed_maximum", NULL};
const char *const ev_coding_inference_names[] = {"truncation", "sampling", "evolution", NULL};

/* Its square, and sums of many of those, are finite. */
static const double largest = 1e140;

static bool are_within(const double *values, size_t count, double least, double most) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = values[i] >= least && values[i] <= most;
    }
    return ok;
}

static bool check_inputs(const ev_coding_parts *parts, ev_error *error) {
    const ev_signature *signature = parts->signature;
    for (size_t i = 0; i < signature->input_count; i++) {
        if (signature->inputs[i].type != EV_NUMBER) {
            return EV_FAIL(error, EV_ERR_DAMAGED, "the column \"%.200s\" must hold numbers",
                           signature->inputs[i].name);
        }
    }
    const size_t *shape = parts->shape;
    return shape[0] == 0 ||
           (double)shape[0] * (double)shape[1] * (double)shape[2] ==
               (double)signature->input_count ||
           EV_FAIL(error, EV_ERR_DAMAGED, "shape must have a place for each of the %zu columns",
                   signature->input_count);
}

static bool check_numbers(const ev_dictionary_model *model, ev_error *error) {
    const ev_coding_parameters *given = &model->parts.parameters;
    size_t cells = given->causes * given->dimensions;
    double least = given->superposition == EV_CODING_MAXIMUM ? 0 : -largest;
    return (are_within(given->dictionary, cells, least, largest) ||
            EV_FAIL(error, EV_ERR_DAMAGED, "the dictionary's entries must be from %g to %g", least,
                    largest)) &&
           (!given->masks || are_within(given->masks, cells, 0, 1) ||
            EV_FAIL(error, EV_ERR_DAMAGED, "the masks' entries must be from 0 to 1")) &&
           (are_within(&model->sigma, 1, 1 / largest, largest) ||
            EV_FAIL(error, EV_ERR_DAMAGED, "sigma must be from %g to %g", 1 / largest, largest)) &&
           (!given->activation ||
            are_within(given->activation, given->causes, 1e-30, nextafter(1, 0)) ||
            EV_FAIL(error, EV_ERR_DAMAGED, "pi must be above 0 and under 1"));
}

bool ev_dictionary_model_complete(ev_dictionary_model *model, ev_error *error) {
    size_t *shape = model->parts.shape;
    shape[2] = ev_max_size(shape[2], shape[0] > 0);
    return check_inputs(&model->parts, error) && check_numbers(model, error) &&
           ev_dictionary_open_kernels(model, error);
}

static const double *copy_if(bool wanted, const double *values, size_t count, bool *ok,
                             ev_error *error) {
    const double *copy = wanted ? ev_duplicate(values, count, sizeof *values, error) : NULL;
    *ok = *ok && (copy || !wanted);
    return copy;
}

void *ev_dictionary_model_new(const ev_coding_parts *parts, ev_error *error) {
    ev_dictionary_model *model = EV_NEW(ev_dictionary_model, 1, error);
    if (!model) {
        return NULL;
    }
    model->parts = *parts;
    model->sigma = sqrt(parts->parameters.variance);
    model->parts.curve =
        ev_duplicate(parts->curve, parts->curve_length, sizeof *parts->curve, error);
    bool ok = model->parts.curve != NULL;
    ev_coding_parameters *own = &model->parts.parameters;
    size_t cells = own->causes * own->dimensions;
    own->dictionary = copy_if(true, own->dictionary, cells, &ok, error);
    own->masks = copy_if(own->superposition == EV_CODING_OCCLUSION, own->masks, cells, &ok, error);
    own->activation =
        copy_if(ev_prior_has_activation(own->prior), own->activation, own->causes, &ok, error);
    if (!ok || !ev_dictionary_model_complete(model, error)) {
        ev_dictionary_model_free(model);
        return NULL;
    }
    return model;
}

void ev_dictionary_model_free(void *state) {
    ev_dictionary_model *model = state;
    if (!model) {
        return;
    }
    if (model->opened) {
        model->kernels->model_close(model->opened);
    }
    free((void *)model->parts.parameters.dictionary);
    free((void *)model->parts.parameters.masks);
    free((void *)model->parts.parameters.activation);
    free((void *)model->parts.curve);
    free(model);
}
