/* A population under Pareto ranking. Parents and offspring compete for its places by their fronts
 * of AUC and size, which keeps good small programs alive and holds back bloat; the survivors
 * compete in tournaments, by AUC, to be parents. A program is scored once, and is never in twice.
 */
#ifndef EVOLVD_CODED_POPULATION_H
#define EVOLVD_CODED_POPULATION_H

#include "learn/gp/coded/course.h"
#include "learn/gp/coded/variation.h"
#include "learn/gp/features.h"

typedef struct ev_individual {
    ev_gene *genes; /* its own slot of the population's store */
    uint64_t hash;
    double auc; /* once scored; one under 0.5 is as good as its mirror, negated */
    uint32_t length;
    uint32_t rank; /* scratch for sorting */
} ev_individual;

static inline double ev_fitness(double auc) {
    return fmax(auc, 1 - auc);
}

static inline ev_program ev_individual_program(const ev_individual *individual) {
    return (ev_program){individual->genes, individual->length};
}

typedef struct ev_population {
    ev_variation variation;
    /* The parents, fittest first; the offspring, of which the first `scored` have their AUC; and
     * free slots, up to twice the population. */
    ev_individual *individuals;
    size_t parents, offspring, scored;
    ev_individual *spare;
    ev_gene *store;
    uint64_t *hashes; /* an open hash set; 0 is a free place */
    size_t hash_mask;
    uint32_t *fronts;
    size_t copies, copied_nodes; /* turned away, and not yet counted */
} ev_population;

bool ev_population_open(ev_population *population, ev_variation variation, ev_error *error);
void ev_population_close(ev_population *population);

/* Each makes the offspring: at first the seed features and random programs, and later from the
 * parents. There may be none. */
void ev_population_start(ev_population *population, const ev_features *features);
void ev_population_breed(ev_population *population);

/* For offspring that are bred elsewhere: write one's genes here, then admit it. It is turned away
 * if it has no genes, is `known` to the caller, or is here already. */
ev_gene *ev_population_next_genes(const ev_population *population);
void ev_population_admit(ev_population *population, size_t length, bool known);

/* Adds the copies turned away since the last call, which would have been scored on `rows`. */
void ev_population_count_copies(ev_population *population, size_t rows, ev_work *work);

/* Chooses the next parents from these and the scored offspring. */
void ev_population_cull(ev_population *population);

void ev_population_save(const ev_population *population, ev_buffer *out);
bool ev_population_restore(ev_population *population, ev_bytes *saved, ev_error *error);

/* Restoring fills the genes that `individual` points to. */
void ev_individual_save(const ev_individual *individual, ev_buffer *out);
bool ev_individual_restore(ev_individual *individual, const ev_variation *variation,
                           ev_bytes *saved, ev_error *error);

#endif
