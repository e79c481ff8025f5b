/* The best few programs of each member of a code. A program is stored once for all its members. */
#ifndef EVOLVD_CODED_ELITES_H
#define EVOLVD_CODED_ELITES_H

#include "learn/gp/coded/variation.h"

/* A program's standing in one member. A lead is an AUC less 0.5; its sign does not count. */
typedef struct ev_place {
    float lead;
    float race_lead; /* on the rows of the race, if there is one */
    uint32_t length;
    uint32_t first; /* its first gene */
} ev_place;

/* What is left to gain, and a little more for each node, to hold back bloat. Less is better. */
static inline float ev_shortfall(float lead, size_t length) {
    return (0.5F - fabsf(lead)) * (1 + 2e-4F * (float)length);
}

typedef struct ev_elites {
    size_t members;
    size_t capacity;
    uint32_t *counts;
    ev_place *places; /* [member * capacity + rank], the best first */
    ev_buffer genes;
} ev_elites;

bool ev_elites_open(ev_elites *elites, size_t members, size_t capacity, ev_error *error);
void ev_elites_close(ev_elites *elites);

static inline ev_place *ev_elite(const ev_elites *elites, size_t member) {
    return elites->places + member * elites->capacity;
}

static inline ev_program ev_elite_program(const ev_elites *elites, ev_place place) {
    return (ev_program){(const ev_gene *)(const void *)elites->genes.data + place.first,
                        place.length};
}

/* Where the next genes that are appended will lie. */
static inline uint32_t ev_elites_next_gene(const ev_elites *elites) {
    return (uint32_t)(elites->genes.size / sizeof(ev_gene));
}

/* Whether the place is taken in. Programs with the same lead are taken for the same function, and
 * only the first of the shortest stays. */
bool ev_elites_offer(ev_elites *elites, size_t member, ev_place place);

/* Offers each member's `best` best places in `from`. */
bool ev_elites_merge(ev_elites *elites, const ev_elites *from, size_t best, ev_error *error);

/* Drops the programs that have lost all their places. */
bool ev_elites_tidy(ev_elites *elites, ev_error *error);

void ev_elites_save(const ev_elites *elites, ev_buffer *out);

/* Replaces the contents of open elites. */
bool ev_elites_restore(ev_elites *elites, const ev_variation *variation, ev_bytes *saved,
                       ev_error *error);

#endif
