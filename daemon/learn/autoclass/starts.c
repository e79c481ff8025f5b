#include "learn/autoclass/starts.h"

#include <stdlib.h>
#include <string.h>

size_t ev_class_limit(const ev_mixture *mixture) {
    double most = fmin(mixture->weight / EV_LIGHTEST_NEW_CLASS, (double)mixture->rows);
    return (size_t)fmin(most, EV_MIXTURE_MOST_CLASSES);
}

/* Its classes are empty, and `most_cycles` is the caller's to set. */
static ev_mixture_try *new_try(const ev_mixture *mixture, size_t classes, ev_error *error) {
    ev_mixture_try *attempt = ev_allocate(1, ev_mixture_try_bytes(mixture, classes), error);
    if (attempt) {
        attempt->bar = -INFINITY;
        attempt->room = attempt->classes = (uint32_t)classes;
    }
    return attempt;
}

void ev_class_add_row(const ev_mixture *mixture, size_t row, double weight, double *statistics) {
    statistics[0] += weight;
    for (size_t at = 0; at < mixture->term_count; at++) {
        const ev_mixture_term *term = &mixture->terms[at];
        double *own = statistics + term->statistic;
        ev_mixture_cell cell = ev_class_cell_at(mixture, row, term->column);
        if (term->kind == EV_MIXTURE_LEVELS) {
            own[cell.level] += weight;
            continue;
        }
        if (isnan(cell.real)) {
            continue;
        }
        if (term->kind != EV_MIXTURE_BLOCK) { /* the rest is as for a block of one */
            *own++ += weight;
        }
        double *product = own + term->size;
        for (size_t i = 0; i < term->size; i++) {
            double moment = weight * ev_class_cell_at(mixture, row, term->column + i).real;
            own[i] += moment;
            for (size_t j = 0; j <= i; j++) {
                *product++ += moment * ev_class_cell_at(mixture, row, term->column + j).real;
            }
        }
    }
}

void ev_class_set_weight(const ev_mixture *mixture, double weight, double *statistics) {
    double factor = fmax(weight, EV_LIGHTEST_NEW_CLASS) / statistics[0];
    for (size_t i = 0; i < mixture->statistics; i++) {
        statistics[i] *= factor;
    }
}

ev_mixture_try *ev_try_from(const ev_mixture *mixture, const double *statistics, size_t classes,
                            ev_error *error) {
    ev_mixture_try *attempt = new_try(mixture, classes, error);
    double total = 0;
    for (size_t index = 0; index < classes; index++) {
        total += statistics[index * mixture->statistics];
    }
    for (size_t index = 0; attempt && index < classes; index++) {
        double *own = ev_mixture_class(mixture, attempt, index);
        memcpy(own, statistics + index * mixture->statistics, mixture->statistics * sizeof *own);
        ev_class_set_weight(mixture, own[0] * mixture->weight / total, own);
    }
    return attempt;
}

ev_mixture_try *ev_try_from_runs(const ev_mixture *mixture, size_t classes, ev_error *error) {
    ev_mixture_try *attempt = new_try(mixture, classes, error);
    size_t run = mixture->rows / classes;
    for (size_t index = 0; attempt && index < classes; index++) {
        double *own = ev_mixture_class(mixture, attempt, index);
        for (size_t row = index * run; row < (index + 1) * run; row++) {
            /* A weight too small for a float must not leave the class with none. */
            ev_class_add_row(mixture, row, fmax(ev_class_row_weight(mixture, row), 1e-30), own);
        }
        ev_class_set_weight(mixture, own[0], own);
    }
    return attempt;
}

ev_mixture_try *ev_try_from_seeds(const ev_mixture *mixture, size_t classes, ev_random *random,
                                  ev_error *error) {
    const double seed_share = 0.95;
    const size_t others = 8;
    ev_mixture_try *attempt = new_try(mixture, classes, error);
    for (size_t index = 0; attempt && index < classes; index++) {
        double *own = ev_mixture_class(mixture, attempt, index);
        for (size_t i = 0; i <= others; i++) {
            ev_class_add_row(mixture, ev_random_below(random, mixture->rows),
                             i == 0 ? seed_share : (1 - seed_share) / (double)others, own);
        }
        ev_class_set_weight(mixture, mixture->weight / (double)classes, own);
    }
    return attempt;
}

void ev_tries_put(const ev_mixture *mixture, ev_mixture_try *const *tries, size_t count,
                  ev_buffer *out) {
    EV_BUFFER_PUT(out, count);
    for (size_t i = 0; i < count; i++) {
        ev_buffer_append(out, tries[i], ev_mixture_try_bytes(mixture, tries[i]->room));
    }
}

static ev_mixture_try *take_try(const ev_mixture *mixture, ev_bytes *saved, ev_error *error) {
    ev_bytes ahead = *saved;
    ev_mixture_try head;
    if (!EV_BYTES_TAKE(&ahead, head, error)) {
        return NULL;
    }
    if (head.classes == 0 || head.classes > head.room || head.room > EV_MIXTURE_MOST_CLASSES) {
        ev_error_set(error, EV_ERR_DAMAGED, "a saved try has an impossible number of classes");
        return NULL;
    }
    return ev_bytes_take_array(saved, ev_mixture_try_bytes(mixture, head.room), 1, error);
}

bool ev_tries_take(const ev_mixture *mixture, ev_bytes *saved, ev_mixture_try **tries, size_t room,
                   size_t *count, ev_error *error) {
    size_t written = 0;
    bool ok = EV_BYTES_TAKE(saved, written, error) &&
              (written <= room || EV_FAIL(error, EV_ERR_DAMAGED, "too many tries were saved"));
    while (ok && *count < written) {
        tries[*count] = take_try(mixture, saved, error);
        ok = tries[*count] != NULL;
        *count += ok;
    }
    return ok;
}
