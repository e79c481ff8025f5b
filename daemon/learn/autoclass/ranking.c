#include "learn/autoclass/ranking.h"

#include <stdlib.h>
#include <string.h>

static void sort_weights(const ev_mixture *mixture, const ev_mixture_try *attempt,
                         double *weights) {
    for (size_t index = 0; index < attempt->classes; index++) {
        weights[index] = ev_mixture_class(mixture, attempt, index)[0];
    }
    qsort(weights, attempt->classes, sizeof *weights, ev_compare_doubles);
}

/* Tries stop a little short of where they are going, and the more so the more rows there are. */
static bool are_alike(const ev_mixture *mixture, const ev_mixture_try *a, const ev_mixture_try *b) {
    const double score_slack = 1 + 0.001 * mixture->weight;
    const double weight_slack = 0.02;
    if (a->classes != b->classes || fabs(a->score - b->score) > score_slack) {
        return false;
    }
    double weights[2][EV_MIXTURE_MOST_CLASSES];
    sort_weights(mixture, a, weights[0]);
    sort_weights(mixture, b, weights[1]);
    double moved = 0;
    for (size_t index = 0; index < a->classes; index++) {
        moved += fabs(weights[0][index] - weights[1][index]) / 2;
    }
    return moved <= weight_slack * mixture->weight;
}

static void close_gap(ev_class_ranking *ranking, size_t place) {
    ranking->count--;
    for (; place < ranking->count; place++) {
        ranking->best[place] = ranking->best[place + 1];
    }
}

static void drop(ev_class_ranking *ranking, size_t place) {
    free(ranking->best[place]);
    close_gap(ranking, place);
}

void ev_class_unrank_best(ev_class_ranking *ranking) {
    ranking->by_count[ranking->best[0]->classes].tries--;
    close_gap(ranking, 0);
}

bool ev_class_rank(ev_class_ranking *ranking, const ev_mixture *mixture, ev_mixture_try *attempt) {
    ev_class_count_score *point = &ranking->by_count[attempt->classes];
    point->class_count = attempt->classes;
    point->score = point->tries++ == 0 ? attempt->score : fmax(point->score, attempt->score);

    size_t place = 0;
    for (; place < ranking->count && ranking->best[place]->score >= attempt->score; place++) {
        if (are_alike(mixture, ranking->best[place], attempt)) {
            free(attempt);
            return false;
        }
    }
    if (place == EV_CLASS_RANKED) {
        free(attempt);
        return true;
    }
    size_t before = ranking->count;
    for (size_t other = before; other-- > place;) {
        if (are_alike(mixture, ranking->best[other], attempt)) {
            drop(ranking, other);
        }
    }
    bool is_new = ranking->count == before;
    if (ranking->count == EV_CLASS_RANKED) {
        drop(ranking, EV_CLASS_RANKED - 1);
    }
    for (size_t other = ranking->count++; other > place; other--) {
        ranking->best[other] = ranking->best[other - 1];
    }
    ranking->best[place] = attempt;
    return is_new;
}

void ev_class_ranking_save(const ev_class_ranking *ranking, const ev_mixture *mixture,
                           ev_buffer *out) {
    EV_BUFFER_PUT(out, ranking->by_count);
    ev_tries_put(mixture, ranking->best, ranking->count, out);
}

bool ev_class_ranking_load(ev_class_ranking *ranking, const ev_mixture *mixture, ev_bytes *saved,
                           ev_error *error) {
    return EV_BYTES_TAKE(saved, ranking->by_count, error) &&
           ev_tries_take(mixture, saved, ranking->best, EV_CLASS_RANKED, &ranking->count, error);
}

void ev_class_ranking_clear(ev_class_ranking *ranking) {
    for (size_t place = 0; place < ranking->count; place++) {
        free(ranking->best[place]);
    }
    memset(ranking, 0, sizeof *ranking);
}
