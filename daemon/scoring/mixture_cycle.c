#include "scoring/mixture_cycle.h"

#include "evolvd/memory.h"

#include <stdlib.h>

static void place_term(ev_mixture *mixture, ev_mixture_term *term) {
    term->column = mixture->columns;
    term->statistic = mixture->statistics;
    term->coefficient = mixture->coefficients;
    term->whitener = mixture->whiteners;
    if (term->kind == EV_MIXTURE_BLOCK) {
        uint32_t pairs = (uint32_t)ev_triangle(term->size);
        mixture->columns += term->size;
        mixture->statistics += term->size + pairs;
        mixture->coefficients += 2 * term->size + pairs;
        mixture->whiteners += pairs;
        return;
    }
    mixture->columns++;
    mixture->statistics += term->kind == EV_MIXTURE_LEVELS ? term->size : 3;
    mixture->coefficients += term->kind == EV_MIXTURE_LEVELS   ? term->size
                             : term->kind == EV_MIXTURE_GAPPED ? EV_MISSING_COST + 1
                                                               : EV_OFFSET + 1;
}

void ev_mixture_lay_out(ev_mixture *mixture, ev_mixture_term *terms, size_t count) {
    mixture->terms = terms;
    mixture->term_count = (uint32_t)count;
    mixture->columns = mixture->whiteners = 0;
    mixture->statistics = mixture->coefficients = 1;
    uint32_t at = 0;
    for (ev_mixture_kind kind = 0; kind < EV_MIXTURE_KINDS; kind++) {
        for (; at < count && terms[at].kind == kind; at++) {
            place_term(mixture, &terms[at]);
        }
        mixture->kind_ends[kind] = at;
    }
}

void ev_cycle_begin(const ev_mixture_cycle *cycle) {
    for (size_t index = 0; index < cycle->attempt->classes; index++) {
        for (size_t at = 0; at < cycle->mixture->term_count; at++) {
            ev_cycle_express_term(cycle, index, at);
        }
        ev_cycle_express_class(cycle, index);
    }
}

void ev_cycle_end(const ev_mixture_cycle *cycle, const double *sums) {
    ev_cycle_cull(cycle, sums);
    for (size_t index = 0; index < cycle->attempt->classes; index++) {
        for (size_t at = 0; at < cycle->mixture->term_count; at++) {
            ev_cycle_absorb_term(cycle, sums, index, at);
        }
        ev_cycle_absorb_class(cycle, index);
    }
    ev_cycle_conclude(cycle);
}

size_t ev_mixture_sum_count(const ev_mixture *mixture, const ev_mixture_try *attempt) {
    return ev_cycle_sum_count(mixture, attempt->room);
}

bool ev_mixture_end_cycle(const ev_mixture *mixture, ev_mixture_try *attempt, const double *sums,
                          ev_error *error) {
    char *memory = EV_NEW(char, ev_cycle_bytes(mixture, attempt->room), error);
    if (memory) {
        ev_mixture_cycle cycle = ev_cycle_in(memory, mixture, attempt);
        ev_cycle_begin(&cycle); /* for the centres that the sums were taken about */
        ev_cycle_end(&cycle, sums);
    }
    free(memory);
    return memory != NULL;
}
