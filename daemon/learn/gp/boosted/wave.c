/* A wave: searches that run at once, on the same residuals. */
#include "learn/gp/boosted/fit.h"

#include "learn/gp/boosted/breed.h"
#include "learn/gp/boosted/search.h"

/* A new term starts with this share of its Newton step, and with no more than the longest step,
 * since a rare class's hessian is tiny. */
static const double shrinkage = 0.5;
static const double longest_step = 2;

/* Searches go to the outputs by their squared error, but less than in proportion, or rare classes
 * would never get a term. */
static const double need_exponent = 0.75;

/* Searches of one wave cannot see each other's terms, so a small model takes few at a time. */
enum { TERMS_PER_SEARCH = 12, BROAD_WAVE = 16 };

/* Weak straight-line effects of many columns add up, but none would win a search. So once the model
 * is past a few terms, and there is room, each feature is offered as a term; the penalty drops the
 * useless ones. */
enum { COLUMNS_FROM = 12, MOST_COLUMNS = 400 };

static size_t wave_width(const ev_boost_fit *fit) {
    size_t by_size = ev_min_size(fit->progress.round_terms / TERMS_PER_SEARCH, BROAD_WAVE);
    size_t width = ev_min_size(ev_max_size(fit->objective.outputs, by_size), EV_WIDEST_WAVE);
    return ev_min_size(width, fit->progress.searches_left);
}

/* Deals `width` searches among the outputs by their need, at even steps from a random start. */
static void assign_path(ev_boost_fit *fit, size_t index, size_t width) {
    const ev_path *path = &fit->paths[index];
    size_t outputs = fit->objective.outputs;
    double total = 0;
    for (size_t output = 0; output < outputs; output++) {
        total += pow(ev_path_error(path, output), need_exponent);
    }
    ev_random random = ev_random_stream(~fit->training->seed, fit->progress.stage);
    double due = ev_random_unit(&random);
    size_t dealt = 0;
    for (size_t output = 0; output < outputs; output++) {
        due += pow(ev_path_error(path, output), need_exponent) / total * (double)width;
        size_t searches = (output + 1 == outputs ? width : ev_min_size((size_t)due, width)) - dealt;
        for (size_t i = 0; i < searches; i++) {
            /* Searches for one output may find much the same term. */
            fit->wave[fit->wave_size++] =
                (ev_assignment){index, output, shrinkage / sqrt((double)searches)};
        }
        dealt += searches;
    }
}

void ev_boost_assign_wave(ev_boost_fit *fit) {
    fit->wave_size = 0;
    for (size_t index = 0; index < ev_boost_active_paths(fit); index++) {
        assign_path(fit, index, wave_width(fit));
    }
}

static bool absorb_discovery(ev_boost_fit *fit, ev_assignment assignment, ev_bytes result,
                             ev_error *error) {
    ev_path *path = &fit->paths[assignment.path];
    ev_discovery found = {0};
    if (!ev_discovery_load(result, path->features.count, &found, error)) {
        return false;
    }
    fit->progress.node_evaluations += found.node_evaluations;
    if (found.weight == 0 || path->sum.count >= fit->progress.round_terms) {
        return true;
    }
    if (!ev_sum_append(&path->sum, &found.term, error)) {
        return false;
    }
    ev_sum_weights(&path->sum, path->sum.count - 1)[assignment.output] =
        (float)fmax(-longest_step, fmin(longest_step, assignment.step_share * found.weight));
    return true;
}

static bool columns_are_due(const ev_boost_fit *fit) {
    size_t features = fit->paths[0].features.count;
    size_t terms = fit->progress.round_terms;
    return !fit->progress.has_columns && !fit->progress.refitting && features <= MOST_COLUMNS &&
           terms >= ev_max_size(COLUMNS_FROM, features / 4) &&
           terms + features <= fit->settings.max_terms / 3;
}

static bool offer_columns(ev_boost_fit *fit, ev_error *error) {
    fit->progress.has_columns = true;
    fit->progress.round_terms += fit->paths[0].features.count;
    for (size_t index = 0; index < fit->path_count; index++) {
        ev_path *path = &fit->paths[index];
        ev_vocabulary vocabulary = {&path->features, &fit->settings};
        for (size_t feature = 0; feature < path->features.count; feature++) {
            ev_term term = ev_breed_feature(feature);
            if (path->sum.count < fit->progress.round_terms &&
                ev_term_size(&term, vocabulary) <= fit->settings.max_nodes &&
                !ev_sum_append(&path->sum, &term, error)) {
                return false;
            }
        }
    }
    return true;
}

bool ev_boost_absorb_wave(ev_boost_fit *fit, const ev_bytes *results, bool hurry, ev_error *error) {
    for (size_t task = 0; task < fit->wave_size; task++) {
        if (!absorb_discovery(fit, fit->wave[task], results[task], error)) {
            return false;
        }
    }
    fit->progress.searches_left -= wave_width(fit);
    if (!hurry && fit->progress.searches_left > 0) {
        return true;
    }
    fit->progress.phase = EV_BOOST_TUNING;
    return !columns_are_due(fit) || offer_columns(fit, error);
}
