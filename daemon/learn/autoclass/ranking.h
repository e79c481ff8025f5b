/* What a search remembers of its finished tries. */
#ifndef EVOLVD_AUTOCLASS_RANKING_H
#define EVOLVD_AUTOCLASS_RANKING_H

#include "learn/autoclass/model.h"
#include "learn/autoclass/starts.h"

enum { EV_CLASS_RANKED = 16 };

/* Starts zeroed. */
typedef struct ev_class_ranking {
    ev_mixture_try *best[EV_CLASS_RANKED]; /* all different, by falling score */
    size_t count;
    ev_class_count_score by_count[EV_MIXTURE_MOST_CLASSES + 1];
} ev_class_ranking;

/* Takes over the try. False if it was a duplicate of one that is ranked. */
bool ev_class_rank(ev_class_ranking *ranking, const ev_mixture *mixture, ev_mixture_try *attempt);

/* The caller takes over the best try, which no longer counts as one. */
void ev_class_unrank_best(ev_class_ranking *ranking);

void ev_class_ranking_save(const ev_class_ranking *ranking, const ev_mixture *mixture,
                           ev_buffer *out);
/* The caller clears it, even on failure. */
bool ev_class_ranking_load(ev_class_ranking *ranking, const ev_mixture *mixture, ev_bytes *saved,
                           ev_error *error);
void ev_class_ranking_clear(ev_class_ranking *ranking);

#endif
