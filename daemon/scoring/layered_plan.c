#include "scoring/layered_plan.h"

#include "evolvd/memory.h"

#include <math.h>
#include <stdlib.h>

static const double least_softening_temperature = 1.05;
static const double least_claim = 1e-30; /* so that its inverse is a float too */
static const double least_cover = 1e-20;

size_t ev_coding_layerings(const ev_coding_parameters *parameters) {
    if (parameters->superposition != EV_CODING_OCCLUSION) {
        return ev_coding_subsets(parameters->candidates, parameters->most_active);
    }
    double total = 0;
    double of_size = 1;
    for (size_t size = 0; size < ev_min_size(parameters->most_active, parameters->candidates);
         size++) {
        of_size *= (double)(parameters->candidates - size);
        total += of_size;
    }
    return (size_t)fmin(total, 1e15);
}

static void list_states(ev_layered_plan *plan) {
    bool ordered = plan->superposition == EV_CODING_OCCLUSION;
    plan->state_count = 1;
    for (unsigned at = 0; at < plan->state_count; at++) {
        ev_layering parent = plan->states[at];
        unsigned size = parent.size + 1U;
        for (unsigned next = ordered || at == 0 ? 0 : parent.candidate + 1U;
             size <= plan->base.most_active && next < plan->base.candidates; next++) {
            if (!(parent.members >> next & 1U)) {
                plan->states[plan->state_count++] = (ev_layering){
                    (uint16_t)at, (uint8_t)next, (uint8_t)size, parent.members | 1U << next,
                    ordered ? parent.order - logf((float)size) : 0};
            }
        }
    }
}

static void apply_masks(const double *masks, ev_layered_plan *plan) {
    float *values = plan->base.dictionary;
    for (size_t at = 0; at < (size_t)plan->base.causes * plan->base.dimensions; at++) {
        bool covers = masks[at] >= 0.5;
        values[at] = !covers                           ? 0
                     : fabsf(values[at]) < least_cover ? (float)least_cover
                                                       : values[at];
        plan->claims[at] = plan->yields[at] = covers ? 0 : 1;
    }
}

/* Powers are taken of ratios to each dimension's largest entry, which `yields` holds meanwhile. */
static void soften(double temperature, ev_layered_plan *plan) {
    size_t dimensions = plan->base.dimensions;
    size_t cells = plan->base.causes * dimensions;
    const float *values = plan->base.dictionary;
    float power = (float)(1 / (fmax(temperature, least_softening_temperature) - 1));
    for (size_t at = 0; at < cells; at++) {
        plan->yields[at % dimensions] = fmaxf(plan->yields[at % dimensions], fabsf(values[at]));
    }
    for (size_t at = 0; at < cells; at++) {
        float largest = plan->yields[at % dimensions];
        float ratio = largest > 0 ? fabsf(values[at]) / largest : 1;
        plan->claims[at] = fmaxf(powf(ratio, power), (float)least_claim);
    }
    for (size_t at = 0; at < cells; at++) {
        plan->yields[at] = 1 / plan->claims[at];
    }
}

bool ev_layered_plan_make(const ev_coding_parameters *parameters, ev_layered_plan *plan,
                          ev_error *error) {
    *plan = (ev_layered_plan){.superposition = parameters->superposition};
    if (parameters->prior != EV_CODING_BERNOULLI || parameters->inference != EV_CODING_TRUNCATION) {
        return EV_FAIL(error, EV_ERR_INVALID,
                       "a superposition that is not linear needs bernoulli and truncation");
    }
    ev_coding_parameters linear = *parameters;
    linear.superposition = EV_CODING_LINEAR;
    if (!ev_coding_plan_make(&linear, &plan->base, error)) {
        return false;
    }
    plan->base.sums = ev_coding_sums_of(parameters);
    plan->base.row_work = ev_coding_row_work(parameters);
    size_t states = ev_coding_layerings(parameters);
    if (states > EV_CODING_MAX_LAYERINGS) {
        return EV_FAIL(error, EV_ERR_INVALID, "the candidates make %zu states, which is over %d",
                       states, EV_CODING_MAX_LAYERINGS);
    }
    size_t cells = parameters->causes * parameters->dimensions;
    plan->claims = EV_NEW(float, cells, error);
    plan->yields = EV_NEW(float, cells, error);
    plan->states = EV_NEW(ev_layering, states + 1, error);
    if (!plan->claims || !plan->yields || !plan->states) {
        return false;
    }
    list_states(plan);
    if (plan->superposition == EV_CODING_OCCLUSION) {
        apply_masks(parameters->masks, plan);
    } else {
        soften(parameters->temperature, plan);
    }
    return true;
}

void ev_layered_plan_free(ev_layered_plan *plan) {
    ev_coding_plan_free(&plan->base);
    free(plan->claims);
    free(plan->yields);
    free(plan->states);
}
