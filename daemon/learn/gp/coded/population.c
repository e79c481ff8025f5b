#include "learn/gp/coded/population.h"

#include <stdlib.h>
#include <string.h>

bool ev_population_open(ev_population *population, ev_variation variation, ev_error *error) {
    size_t slots = 2 * variation.settings->population;
    size_t max_nodes = variation.settings->max_nodes;
    size_t places = 4;
    while (places < 2 * slots) {
        places *= 2;
    }
    *population = (ev_population){
        .variation = variation,
        .individuals = EV_NEW(ev_individual, slots, error),
        .spare = EV_NEW(ev_individual, slots, error),
        .store = ev_allocate(slots, max_nodes * sizeof(ev_gene), error),
        .hashes = EV_NEW(uint64_t, places, error),
        .hash_mask = places - 1,
        .fronts = EV_NEW(uint32_t, 2 * slots, error),
    };
    if (!population->individuals || !population->spare || !population->store ||
        !population->hashes || !population->fronts) {
        return false;
    }
    for (size_t i = 0; i < slots; i++) {
        population->individuals[i].genes = population->store + i * max_nodes;
    }
    return true;
}

void ev_population_close(ev_population *population) {
    free(population->individuals);
    free(population->spare);
    free(population->store);
    free(population->hashes);
    free(population->fronts);
}

/* Never 0. */
static uint64_t hash_of(ev_program program) {
    uint64_t hash = program.length;
    for (size_t i = 0; i < program.length; i++) {
        uint64_t gene = (uint64_t)program.genes[i].feature << 8U | program.genes[i].op;
        hash = ((hash << 23U | hash >> 41U) ^ gene) * 0x9e3779b97f4a7c15U;
    }
    return ev_mix_bits(hash) | 1U;
}

static bool remember(ev_population *p, uint64_t hash) {
    size_t place = (hash >> 1U) & p->hash_mask;
    while (p->hashes[place] != 0 && p->hashes[place] != hash) {
        place = (place + 1) & p->hash_mask;
    }
    bool is_new = p->hashes[place] == 0;
    p->hashes[place] = hash;
    return is_new;
}

static ev_individual *next_child(const ev_population *p) {
    return &p->individuals[p->parents + p->offspring];
}

ev_gene *ev_population_next_genes(const ev_population *population) {
    return next_child(population)->genes;
}

void ev_population_admit(ev_population *population, size_t length, bool known) {
    if (length == 0) {
        return;
    }
    ev_individual *child = next_child(population);
    child->length = (uint32_t)length;
    child->hash = hash_of(ev_individual_program(child));
    child->auc = 0.5;
    if (!known && remember(population, child->hash)) {
        population->offspring++;
    } else {
        population->copies++;
        population->copied_nodes += length;
    }
}

void ev_population_count_copies(ev_population *population, size_t rows, ev_work *work) {
    work->counts[EV_WORK_DUPLICATES] += population->copies;
    work->counts[EV_WORK_SKIPPED_NODE_EVALUATIONS] += population->copied_nodes * rows;
    population->copies = population->copied_nodes = 0;
}

void ev_population_start(ev_population *population, const ev_features *features) {
    size_t size = population->variation.settings->population;
    for (size_t i = 0; i < features->count && population->offspring < size; i++) {
        if (features->items[i].seed) {
            *next_child(population)->genes = (ev_gene){.op = EV_OP_FEATURE, .feature = (uint32_t)i};
            ev_population_admit(population, 1, false);
        }
    }
    /* Few features and functions may not make enough different programs. */
    for (size_t i = 0; i < 4 * size && population->offspring < size; i++) {
        size_t length = ev_random_program(&population->variation, i, next_child(population)->genes);
        ev_population_admit(population, length, false);
    }
}

static ev_program hold_tournament(ev_population *p) {
    return ev_individual_program(&p->individuals[ev_hold_tournament(&p->variation, p->parents)]);
}

void ev_population_breed(ev_population *population) {
    memset(population->hashes, 0, (population->hash_mask + 1) * sizeof(uint64_t));
    for (size_t i = 0; i < population->parents; i++) {
        (void)remember(population, population->individuals[i].hash);
    }
    for (size_t i = 0; i < population->variation.settings->population; i++) {
        ev_program parent = hold_tournament(population);
        ev_change change = ev_draw_change(&population->variation);
        ev_program donor = change == EV_CROSS ? hold_tournament(population) : parent;
        size_t length =
            ev_vary(&population->variation, change, parent, donor, next_child(population)->genes);
        ev_population_admit(population, length, false);
    }
}

/* A total order: the fitter first, then the smaller, then by hash. */
static int by_fitness(const void *left, const void *right) {
    const ev_individual *a = left;
    const ev_individual *b = right;
    double gap = fabs(b->auc - 0.5) - fabs(a->auc - 0.5);
    if (gap != 0) {
        return gap > 0 ? 1 : -1;
    }
    if (a->length != b->length) {
        return a->length > b->length ? 1 : -1;
    }
    return (a->hash > b->hash) - (a->hash < b->hash);
}

static void merge_into_spare(ev_population *p) {
    const ev_individual *parent = p->individuals;
    ev_individual *children = p->individuals + p->parents;
    const ev_individual *child = children;
    qsort(children, p->scored, sizeof *children, by_fitness);
    for (size_t i = 0; i < p->parents + p->scored; i++) {
        bool from_parents =
            child == children + p->scored || (parent < children && by_fitness(parent, child) < 0);
        p->spare[i] = from_parents ? *parent++ : *child++;
    }
}

/* In order of fitness, each joins the first front that has nothing as small yet. The fronts'
 * smallest sizes only rise from one front to the next, so bisection finds it. */
static void rank_spare(ev_population *p, size_t count, uint32_t *sizes) {
    uint32_t *smallest = p->fronts + count;
    size_t front_count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t low = 0;
        for (size_t span = front_count; span > 0;) {
            size_t half = span / 2;
            bool dominated = smallest[low + half] <= p->spare[i].length;
            low += dominated ? span - half : 0;
            span = half;
        }
        sizes[low] = low < front_count ? sizes[low] + 1 : 1;
        front_count += low == front_count;
        smallest[low] = p->spare[i].length;
        p->spare[i].rank = (uint32_t)low;
    }
}

void ev_population_cull(ev_population *population) {
    size_t count = population->parents + population->scored;
    size_t survivors = ev_min_size(count, population->variation.settings->population);
    uint32_t *places = population->fronts;
    merge_into_spare(population);
    rank_spare(population, count, places);
    for (size_t front = 0, seen = 0; seen < count; front++) {
        size_t size = places[front];
        places[front] = (uint32_t)ev_min_size(size, survivors - ev_min_size(seen, survivors));
        seen += size;
    }
    for (size_t i = 0, kept = 0, freed = survivors; i < count; i++) {
        bool survives = places[population->spare[i].rank] > 0;
        places[population->spare[i].rank] -= survives;
        population->individuals[survives ? kept++ : freed++] = population->spare[i];
    }
    population->parents = survivors;
    population->offspring = population->scored = 0;
}

void ev_individual_save(const ev_individual *individual, ev_buffer *out) {
    EV_BUFFER_PUT(out, individual->auc);
    EV_BUFFER_PUT(out, individual->length);
    ev_buffer_append(out, individual->genes, individual->length * sizeof(ev_gene));
}

bool ev_individual_restore(ev_individual *individual, const ev_variation *variation,
                           ev_bytes *saved, ev_error *error) {
    bool ok =
        EV_BYTES_TAKE(saved, individual->auc, error) &&
        EV_BYTES_TAKE(saved, individual->length, error) &&
        individual->length <= variation->settings->max_nodes &&
        ev_bytes_take(saved, individual->genes, individual->length * sizeof(ev_gene), error) &&
        fabs(individual->auc - 0.5) < 0.51 &&
        ev_program_is_valid(variation, ev_individual_program(individual));
    if (!ok) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "a saved program is damaged");
    }
    individual->hash = hash_of(ev_individual_program(individual));
    return true;
}

void ev_population_save(const ev_population *population, ev_buffer *out) {
    EV_BUFFER_PUT(out, population->variation.random);
    EV_BUFFER_PUT(out, population->parents);
    EV_BUFFER_PUT(out, population->offspring);
    EV_BUFFER_PUT(out, population->scored);
    for (size_t i = 0; i < population->parents + population->offspring; i++) {
        ev_individual_save(&population->individuals[i], out);
    }
}

bool ev_population_restore(ev_population *population, ev_bytes *saved, ev_error *error) {
    size_t size = population->variation.settings->population;
    bool ok = EV_BYTES_TAKE(saved, population->variation.random, error) &&
              EV_BYTES_TAKE(saved, population->parents, error) &&
              EV_BYTES_TAKE(saved, population->offspring, error) &&
              EV_BYTES_TAKE(saved, population->scored, error) && population->parents <= size &&
              population->offspring <= size && population->scored <= population->offspring &&
              population->parents + population->offspring > 0;
    for (size_t i = 0; ok && i < population->parents + population->offspring; i++) {
        ok = ev_individual_restore(&population->individuals[i], &population->variation, saved,
                                   error);
    }
    return ok || EV_FAIL(error, EV_ERR_DAMAGED, "a saved population is damaged");
}
