/* Each generation breeds a population from a small elite, scores it on a sample of rows, and lets
 * the best join the elite. The last elite is then judged on all rows, because the winner on a
 * sample is partly a lucky one. */
#include "learn/gp/boosted/search.h"

#include "evolvd/parallel.h"
#include "learn/gp/boosted/breed.h"
#include "learn/gp/boosted/link.h"

#include <stdlib.h>
#include <string.h>

enum { ELITE = 24, FINALISTS = 6 };

/* What a large model has left to find is faint, and takes a larger sample to tell from chance. */
enum { FIRST_ROWS = 4096, ROWS_PER_TERM = 12, MOST_ROWS = EV_SAMPLE_MAX_ROWS * 15 / 16 };

/* A node must add this share to the gain. */
static const double node_price = 0.04;

/* The first population: this share is parts of the model's terms, and each feature has this chance
 * of being in it, so that searches on the same residuals start differently. */
static const double fragment_share = 0.3;
static const double feature_chance = 0.8;

/* A term that is flat on most rows has a tiny spread, but would be huge elsewhere if scaled to it.
 * So scaling up is limited, in each generation and in the end. */
static const double most_stretch = 3;
static const double most_sharpness = 20;
static const double most_reach = 5;

/* With this many terms a search has half of `generations`, and it never has less than this share.
 */
static const double early_terms = 10;
static const double least_share = 0.25;

typedef struct individual {
    ev_term term;
    ev_term_link link;
    double fitness;
} individual;

/* By falling fitness. */
typedef struct ranking {
    individual items[ELITE];
    size_t count;
} ranking;

struct ev_term_search {
    ev_search_problem problem;
    ev_residuals residuals;
    ev_residual_sample sample;
    const ev_gp_kernels *kernels;
    ev_gp_sample *device_sample;
    ev_breeder breeder;
    size_t generation;
    ranking elite;
    ranking founders; /* the first elite, kept as mates so that one family cannot take over */
    bool done;
    ev_discovery discovery;

    /* One entry for each member of the population. */
    size_t count;
    ev_term *terms;
    ev_folded *folds;
    ev_program *programs;
    ev_gradient_histogram *histograms;
    ev_gene *genes; /* max_nodes for each */
};

static void save_ranking(const ranking *group, ev_buffer *out) {
    EV_BUFFER_PUT(out, group->count);
    for (size_t i = 0; i < group->count; i++) {
        EV_BUFFER_PUT(out, group->items[i].link);
        EV_BUFFER_PUT(out, group->items[i].fitness);
        ev_term_save(&group->items[i].term, out);
    }
}

static bool load_ranking(ev_bytes *saved, size_t feature_count, ranking *group, ev_error *error) {
    bool ok =
        EV_BYTES_TAKE(saved, group->count, error) &&
        (group->count <= ELITE || EV_FAIL(error, EV_ERR_DAMAGED, "a saved search is damaged"));
    for (size_t i = 0; ok && i < group->count; i++) {
        ok = EV_BYTES_TAKE(saved, group->items[i].link, error) &&
             EV_BYTES_TAKE(saved, group->items[i].fitness, error) &&
             ev_term_load(saved, feature_count, &group->items[i].term, error);
    }
    return ok;
}

void ev_term_search_save(const ev_term_search *search, ev_buffer *out) {
    EV_BUFFER_PUT(out, search->discovery.node_evaluations);
    if (search->done) {
        EV_BUFFER_PUT(out, search->discovery.weight);
        ev_term_save(&search->discovery.term, out);
        return;
    }
    EV_BUFFER_PUT(out, search->generation);
    EV_BUFFER_PUT(out, search->breeder.random);
    save_ranking(&search->elite, out);
    save_ranking(&search->founders, out);
}

bool ev_discovery_load(ev_bytes saved, size_t feature_count, ev_discovery *discovery,
                       ev_error *error) {
    return EV_BYTES_TAKE(&saved, discovery->node_evaluations, error) &&
           EV_BYTES_TAKE(&saved, discovery->weight, error) &&
           (discovery->weight == 0 || ev_term_load(&saved, feature_count, &discovery->term, error));
}

static bool restore(ev_term_search *search, ev_bytes saved, ev_error *error) {
    size_t feature_count = search->problem.vocabulary.features->count;
    return EV_BYTES_TAKE(&saved, search->discovery.node_evaluations, error) &&
           EV_BYTES_TAKE(&saved, search->generation, error) &&
           EV_BYTES_TAKE(&saved, search->breeder.random, error) &&
           load_ranking(&saved, feature_count, &search->elite, error) &&
           load_ranking(&saved, feature_count, &search->founders, error);
}

ev_term_search *ev_term_search_open(ev_search_problem problem, ev_bytes saved, ev_error *error) {
    const ev_boost_settings *settings = problem.vocabulary.settings;
    ev_term_search *search = EV_NEW(ev_term_search, 1, error);
    if (!search) {
        return NULL;
    }
    search->problem = problem;
    search->terms = EV_NEW(ev_term, settings->population, error);
    search->folds = EV_NEW(ev_folded, settings->population, error);
    search->programs = EV_NEW(ev_program, settings->population, error);
    search->histograms = EV_NEW(ev_gradient_histogram, settings->population, error);
    search->genes = ev_allocate(settings->population, settings->max_nodes * sizeof(ev_gene), error);
    if (!search->terms || !search->folds || !search->programs || !search->histograms ||
        !search->genes ||
        !ev_residuals_create(problem.rows, problem.objective, problem.outputs, problem.output,
                             &search->residuals, error)) {
        ev_term_search_close(search);
        return NULL;
    }
    ev_random random = ev_random_stream(problem.seed, 0);
    size_t rows = ev_min_size(FIRST_ROWS + ROWS_PER_TERM * problem.sum->count, MOST_ROWS);
    ev_residuals_sample(&search->residuals, rows, &random, &search->sample);
    search->breeder = (ev_breeder){problem.vocabulary, random, &problem.rows->search->matrix,
                                   search->sample.rows, search->sample.count};
    if (saved.size > 0 && !restore(search, saved, error)) {
        ev_term_search_close(search);
        return NULL;
    }
    return search;
}

void ev_term_search_close(ev_term_search *search) {
    if (!search) {
        return;
    }
    if (search->kernels) {
        search->kernels->sample_close(search->device_sample);
    }
    ev_residuals_free(&search->residuals);
    free(search->terms);
    free(search->folds);
    free(search->programs);
    free(search->histograms);
    free(search->genes);
    free(search);
}

static void enrol(ev_term_search *search, ev_term term) {
    ev_vocabulary vocabulary = search->problem.vocabulary;
    if (search->count < vocabulary.settings->population && term.length < EV_TERM_MAX_NODES &&
        ev_term_size(&term, vocabulary) <= vocabulary.settings->max_nodes) {
        search->terms[search->count++] = term;
    }
}

/* The user's formulas, parts of the model so far, and single features. */
static void found_population(ev_term_search *search) {
    const ev_features *features = search->problem.vocabulary.features;
    const ev_sum *sum = search->problem.sum;
    ev_random *random = &search->breeder.random;
    size_t population = search->problem.vocabulary.settings->population;
    for (size_t feature = 0; feature < features->count; feature++) {
        if (features->items[feature].seed) {
            enrol(search, ev_breed_feature(feature));
        }
    }
    size_t fragments = (size_t)(fragment_share * (double)population);
    for (size_t i = 0; i < ev_min_size(fragments, 2 * sum->count); i++) {
        const ev_term *term = &sum->terms[ev_random_below(random, sum->count)];
        enrol(search, ev_breed_fragment(&search->breeder, term));
    }
    for (size_t feature = 0; feature < features->count; feature++) {
        size_t places = population - search->count;
        if (ev_random_below(random, features->count - feature) < places &&
            (features->count < 3 || ev_random_unit(random) < feature_chance)) {
            enrol(search, ev_breed_feature(feature));
        }
    }
}

static const ev_term *tournament(ev_random *random, const ranking *group) {
    size_t first = ev_random_below(random, group->count);
    return &group->items[ev_min_size(first, ev_random_below(random, group->count))].term;
}

static void breed_population(ev_term_search *search) {
    size_t population = search->problem.vocabulary.settings->population;
    ev_random *random = &search->breeder.random;
    for (size_t tries = 0; search->count < population && tries < 4 * population; tries++) {
        const ev_term *parent = tournament(random, &search->elite);
        const ranking *mates = ev_random_unit(random) < 0.5 ? &search->founders : &search->elite;
        const ev_term *mate = tournament(random, mates);
        search->count += ev_breed(&search->breeder, parent, mate, &search->terms[search->count]);
    }
}

/* The place for a newcomer, made free, or NULL. Equal gains mean equal behaviour on the sample, and
 * of two such terms only the fitter, that is the smaller, stays. */
static individual *make_place(ranking *elite, double gain, double fitness) {
    size_t leaving = ev_min_size(elite->count, ELITE - 1);
    for (size_t i = 0; i < elite->count; i++) {
        if (fabs(elite->items[i].link.gain - gain) <= 1e-5 * gain) {
            leaving = i;
        }
    }
    if (leaving < elite->count && elite->items[leaving].fitness >= fitness) {
        return NULL;
    }
    elite->count += leaving == elite->count;
    size_t place = leaving;
    while (place > 0 && elite->items[place - 1].fitness < fitness) {
        place--;
    }
    memmove(&elite->items[place + 1], &elite->items[place], (leaving - place) * sizeof(individual));
    return &elite->items[place];
}

static void judge(ev_term_search *search, size_t member) {
    ev_vocabulary vocabulary = search->problem.vocabulary;
    const ev_term *term = &search->terms[member];
    size_t size = ev_term_size(term, vocabulary);
    ev_term_link link = ev_link_choose(&search->histograms[member], search->sample.fixed_point,
                                       vocabulary.settings->max_nodes - size, vocabulary);
    if (term->length == 1 && vocabulary.features->items[term->nodes[0].feature].indicator) {
        link = (ev_term_link){EV_LINK_LINEAR, link.gain, 0.5, 1.0 / 3, 0};
    }
    size += ev_link_size(link.kind, vocabulary);
    double fitness = link.gain / (1 + node_price * (double)size);
    ev_folded fold = search->folds[member];
    double stretch = fmax(1, 1 / fabs(most_stretch * fold.scale * link.unit));
    link.unit *= stretch;
    link.sharpness = fmin(link.sharpness * stretch, most_sharpness);
    double scale = 1 / (fold.scale * link.unit);
    bool sound = fitness > 0 && stretch < 1e3 && fabs(scale) > 1e-6;
    individual *place = sound ? make_place(&search->elite, link.gain, fitness) : NULL;
    if (place) {
        *place = (individual){*term, link, fitness};
        ev_term_rescale(ev_term_root(&place->term), scale,
                        -fold.offset * scale - link.centre / link.unit);
    }
}

/* Offers each member to the elite, and leaves the population empty. */
static bool score_population(ev_term_search *search, ev_stream *stream, ev_error *error) {
    ev_vocabulary vocabulary = search->problem.vocabulary;
    for (size_t member = 0; member < search->count; member++) {
        ev_gene *genes = search->genes + member * vocabulary.settings->max_nodes;
        ev_program *program = &search->programs[member];
        program->genes = genes;
        search->folds[member] =
            ev_term_to_program(&search->terms[member], vocabulary, genes, &program->length);
        search->discovery.node_evaluations += program->length * search->sample.count;
    }
    if (search->count > 0 &&
        !search->kernels->score_gradients(stream, search->device_sample, search->programs,
                                          search->count, search->histograms, error)) {
        return false;
    }
    for (size_t member = 0; member < search->count; member++) {
        judge(search, member);
    }
    search->count = 0;
    return true;
}

/* With very many features, the few searches of a small model might never meet the telling ones. */
static bool screen_features(ev_term_search *search, ev_stream *stream, ev_error *error) {
    enum { WIDE = 8 };
    size_t features = search->problem.vocabulary.features->count;
    size_t population = search->problem.vocabulary.settings->population;
    for (size_t feature = 0; features > WIDE * population && feature < features; feature++) {
        enrol(search, ev_breed_feature(feature));
        if ((search->count == population || feature + 1 == features) &&
            !score_population(search, stream, error)) {
            return false;
        }
    }
    return true;
}

static bool run_generation(ev_term_search *search, ev_stream *stream, ev_error *error) {
    bool founding = search->elite.count == 0;
    if (founding) {
        found_population(search);
    } else {
        breed_population(search);
    }
    if (!score_population(search, stream, error) ||
        (founding && !screen_features(search, stream, error))) {
        return false;
    }
    if (founding) {
        search->founders = search->elite;
    }
    search->generation++;
    return true;
}

static void choose_winner(ev_term_search *search) {
    double best = 0;
    for (size_t i = 0; i < ev_min_size(search->elite.count, FINALISTS); i++) {
        /* Spread over the elite, since neighbours in it are often near copies. */
        const individual *finalist =
            &search->elite.items[search->elite.count == ELITE ? i * (i + 1) / 2 : i];
        ev_term term = finalist->term;
        ev_link_apply(finalist->link, &term);
        ev_newton_step step = ev_residuals_fit(&search->residuals, &term);
        double fitness = step.gain * finalist->fitness / finalist->link.gain;
        if (fitness > best) {
            best = fitness;
            double shrink = fmin(1, most_reach / step.reach);
            ev_term_rescale(ev_term_root(&term), shrink, -shrink * step.centre);
            search->discovery.term = term;
            search->discovery.weight = (float)(step.weight / shrink);
        }
    }
}

static bool open_sample(ev_term_search *search, ev_stream *stream, ev_error *error) {
    const ev_gp_rows *rows = ev_search_rows_on(search->problem.rows->search, stream, error);
    if (!rows) {
        return false;
    }
    search->kernels = ev_gp_kernels_for(stream->device);
    search->device_sample = search->kernels->sample_open(
        stream, rows, search->sample.rows, search->sample.gradients, search->sample.count, error);
    return search->device_sample != NULL;
}

/* The first terms are the ones that people read, and are few, so they get the longest searches. */
static size_t generations_for(const ev_search_problem *problem) {
    double share = early_terms / (early_terms + (double)problem->sum->count);
    return (size_t)ceil(fmax(share, least_share) *
                        (double)problem->vocabulary.settings->generations);
}

bool ev_term_search_step(ev_term_search *search, ev_step *step, ev_error *error) {
    size_t generations = generations_for(&search->problem);
    double deadline = ev_clock_seconds() + step->seconds;
    bool possible = search->sample.count > 0 && search->problem.vocabulary.features->count > 0;
    if (possible && !search->device_sample && !open_sample(search, step->stream, error)) {
        return false;
    }
    do {
        if (possible && !run_generation(search, step->stream, error)) {
            return false;
        }
        search->done = !possible || step->hurry || search->generation >= generations;
    } while (!search->done && ev_clock_seconds() < deadline);
    if (search->done) {
        choose_winner(search);
    }
    step->done = search->done;
    step->fraction = (double)search->generation / (double)generations;
    return true;
}
