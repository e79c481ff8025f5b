/* Some offspring of one generation of a shared search. They follow from the search and the seed, so
 * a resumed brood breeds them again. Each is judged by bars that were set before the generation
 * began, so the clock may cut a brood into batches without changing the result. */
#include "evolvd/parallel.h"
#include "learn/gp/coded/population.h"
#include "learn/gp/coded/tasks.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST_BATCH = 32, MOST_BATCH_PAIRS = 1 << 19 };

static const double foreign_donors = 0.5;
static const double joining_grafts = 0.3;

typedef struct brood {
    const ev_shared_search *search;
    ev_population nursery;
    ev_brood_harvest harvest;
    double programs_per_second;
    size_t pairs; /* of classes */
    size_t most;  /* programs in a batch */
    ev_program *batch;
    double *aucs;      /* [program * pairs + pair] */
    double *race_aucs; /* the same on the race's rows */
} brood;

static ev_program hold_tournament(brood *b, size_t member) {
    const ev_elites *elites = &b->search->elites;
    size_t winner = ev_hold_tournament(&b->nursery.variation, elites->counts[member]);
    return ev_elite_program(elites, ev_elite(elites, member)[winner]);
}

static bool is_in_elite(const ev_elites *elites, size_t member, ev_program program) {
    for (size_t rank = 0; rank < elites->counts[member]; rank++) {
        ev_program other = ev_elite_program(elites, ev_elite(elites, member)[rank]);
        if (other.length == program.length &&
            memcmp(other.genes, program.genes, program.length * sizeof(ev_gene)) == 0) {
            return true;
        }
    }
    return false;
}

/* An elite soon becomes one family, so many donors come from other members. */
static void breed(brood *b, size_t index) {
    const ev_shared_search *search = b->search;
    ev_variation *variation = &b->nursery.variation;
    size_t size = variation->settings->population;
    size_t turn = (ev_shared_generations(search) * ev_shared_broods(search) + index) * size;
    for (size_t i = 0; i < size; i++) {
        size_t member = search->breeders[(turn + i) % search->breeder_count];
        ev_program parent = hold_tournament(b, member);
        size_t donors = ev_random_unit(&variation->random) < foreign_donors
                            ? ev_random_below(&variation->random, search->elites.members)
                            : member;
        ev_program donor = hold_tournament(b, donors);
        ev_gene *genes = ev_population_next_genes(&b->nursery);
        size_t length = ev_vary(variation, ev_draw_change(variation), parent, donor, genes);
        ev_population_admit(&b->nursery, length,
                            is_in_elite(&search->elites, member, (ev_program){genes, length}));
    }
}

static bool score_on(brood *b, ev_search_rows *rows, ev_stream *stream, size_t count, double *aucs,
                     ev_error *error) {
    for (size_t i = 0; i < count; i++) {
        b->harvest.work.counts[EV_WORK_NODE_EVALUATIONS] += b->batch[i].length * rows->matrix.rows;
    }
    const ev_gp_rows *copy = ev_search_rows_on(rows, stream, error);
    return copy && (count == 0 || ev_gp_kernels_for(stream->device)
                                      ->score_pairs(stream, copy, b->search->problem->settings.auc,
                                                    b->batch, count, aucs, error));
}

static bool has_hope(const brood *b, const double *race_aucs, size_t length) {
    float leads[EV_CODE_MAX_MEMBERS];
    ev_member_leads(&b->search->mixer, race_aucs, leads);
    size_t hopes = 0;
    for (size_t member = 0; member < b->search->elites.members; member++) {
        hopes += ev_shortfall(leads[member], length) < b->search->race_bars[member];
    }
    return hopes > 0;
}

/* Leaves in the batch those that are worth scoring on all rows, and returns how many. */
static size_t drop_hopeless(brood *b, size_t count) {
    const ev_coded_problem *problem = b->search->problem;
    size_t other_rows = problem->search->matrix.rows - problem->race->matrix.rows;
    uint64_t *work = b->harvest.work.counts;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const double *aucs = b->race_aucs + i * b->pairs;
        if (has_hope(b, aucs, b->batch[i].length)) {
            memmove(b->race_aucs + kept * b->pairs, aucs, b->pairs * sizeof *aucs);
            b->batch[kept++] = b->batch[i];
        } else {
            work[EV_WORK_RACED_OUT]++;
            work[EV_WORK_SKIPPED_NODE_EVALUATIONS] += b->batch[i].length * other_rows;
        }
    }
    return kept;
}

static void enter(brood *b, size_t index) {
    const ev_shared_search *search = b->search;
    ev_elites *entrants = &b->harvest.entrants;
    ev_program program = b->batch[index];
    float leads[EV_CODE_MAX_MEMBERS];
    float race_leads[EV_CODE_MAX_MEMBERS] = {0};
    ev_member_leads(&search->mixer, b->aucs + index * b->pairs, leads);
    if (search->problem->race) {
        ev_member_leads(&search->mixer, b->race_aucs + index * b->pairs, race_leads);
    }
    bool placed = false;
    for (size_t member = 0; member < entrants->members; member++) {
        if (ev_shortfall(leads[member], program.length) <= search->bars[member]) {
            ev_place place = {leads[member], race_leads[member], (uint32_t)program.length,
                              ev_elites_next_gene(entrants)};
            placed |= ev_elites_offer(entrants, member, place);
        }
    }
    if (placed) {
        ev_buffer_append(&entrants->genes, program.genes, program.length * sizeof(ev_gene));
    }
}

static bool score_batch(brood *b, ev_stream *stream, size_t count, ev_error *error) {
    const ev_coded_problem *problem = b->search->problem;
    for (size_t i = 0; i < count; i++) {
        b->batch[i] = ev_individual_program(&b->nursery.individuals[b->harvest.scored + i]);
    }
    b->harvest.scored += count;
    b->harvest.work.counts[EV_WORK_EVALUATIONS] += count;
    if (problem->race) {
        if (!score_on(b, problem->race, stream, count, b->race_aucs, error)) {
            return false;
        }
        count = drop_hopeless(b, count);
    }
    if (!score_on(b, problem->search, stream, count, b->aucs, error)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        enter(b, i);
    }
    return ev_buffer_check(&b->harvest.entrants.genes, error) &&
           ev_elites_tidy(&b->harvest.entrants, error);
}

/* A brood is usually one batch, so it cannot wait for a measurement. These rates are low guesses.
 */
static double guess_speed(const ev_coded_problem *problem, const ev_device *device) {
    double node_evaluations = device->kind == EV_DEVICE_CUDA ? 5e11 : 2e9;
    return node_evaluations / (double)(problem->search->matrix.rows * problem->settings.max_nodes);
}

static bool advance(void *state, ev_step *step, double seconds, json_t **result, ev_error *error) {
    (void)result;
    brood *b = state;
    const ev_coded_problem *problem = b->search->problem;
    size_t size = b->nursery.offspring;
    if (b->programs_per_second == 0) {
        b->programs_per_second = guess_speed(problem, step->stream->device);
    }
    if (!step->hurry || ev_shared_generations(b->search) + b->harvest.scored == 0) {
        double affordable =
            fmax(step->hurry ? 0 : seconds * b->programs_per_second, SMALLEST_BATCH);
        size_t count =
            (size_t)fmin(affordable, (double)ev_min_size(size - b->harvest.scored, b->most));
        double start = ev_clock_seconds();
        if (!score_batch(b, step->stream, count, error)) {
            return false;
        }
        b->programs_per_second = (double)count / fmax(ev_clock_seconds() - start, 1e-6);
    }
    step->fraction = (double)b->harvest.scored / (double)ev_max_size(size, 1);
    step->done = step->hurry || b->harvest.scored == size;
    if (step->done) {
        ev_population_count_copies(&b->nursery, problem->search->matrix.rows, &b->harvest.work);
    }
    return true;
}

static void save(const void *state, ev_buffer *out) {
    ev_brood_harvest_save(&((const brood *)state)->harvest, out);
}

static void close_brood(void *state) {
    brood *b = state;
    ev_population_close(&b->nursery);
    ev_elites_close(&b->harvest.entrants);
    free(b->batch);
    free(b->aucs);
    free(b->race_aucs);
    free(b);
}

const ev_coded_task_kind ev_brood_task = {advance, save, close_brood};

static bool start(brood *b, size_t index, ev_bytes saved, ev_error *error) {
    const ev_shared_search *search = b->search;
    const ev_coded_problem *problem = search->problem;
    uint64_t seed = ev_derive_seed(ev_derive_seed(problem->training->seed, EV_STREAM_MEMBERS),
                                   ev_shared_generations(search));
    ev_variation variation = {&problem->settings, problem->features.count,
                              ev_random_stream(seed, index), joining_grafts};
    if (!ev_population_open(&b->nursery, variation, error) ||
        !ev_elites_open(&b->harvest.entrants, problem->code.members, search->elites.capacity,
                        error)) {
        return false;
    }
    if (ev_shared_generations(search) == 0) {
        ev_population_start(&b->nursery, &problem->features);
    } else {
        breed(b, index);
    }
    return saved.size == 0 || (ev_brood_harvest_restore(&b->harvest, problem, saved, error) &&
                               (b->harvest.scored <= b->nursery.offspring ||
                                EV_FAIL(error, EV_ERR_DAMAGED, "a saved brood is damaged")));
}

void *ev_brood_task_open(const ev_shared_search *search, size_t index, ev_bytes saved,
                         ev_error *error) {
    brood *b = EV_NEW(brood, 1, error);
    if (!b) {
        return NULL;
    }
    b->search = search;
    b->pairs = ev_pair_count(search->problem->code.classes);
    b->most = ev_min_size(search->problem->settings.population, MOST_BATCH_PAIRS / b->pairs);
    b->batch = EV_NEW(ev_program, b->most, error);
    b->aucs = EV_NEW(double, (b->most * b->pairs), error);
    b->race_aucs = EV_NEW(double, search->problem->race ? b->most * b->pairs : 0, error);
    if (!b->batch || !b->aucs || !b->race_aucs || !start(b, index, saved, error)) {
        close_brood(b);
        return NULL;
    }
    return b;
}
