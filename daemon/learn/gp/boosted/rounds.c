/* How fast the model grows, how much noise it is tuned with, and when it stops. */
#include "learn/gp/boosted/fit.h"

static const double growth = 0.35;
static const double refit_growth = 0.15;

/* To be kept, a larger model must cut the held-out loss by this share, and by as much as this
 * many wrong rows, or in a regression this share of the target's variance. */
static const double worthwhile_share = 0.002;
static const double worthwhile_rows = 1;
static const double worthwhile_variance = 1e-5;

/* No noise suits every table: one with sharp rules wants none, and a small one with overlapping
 * classes wants much. So after a round that gained less than this share, the next also tries the
 * next step of each ladder, and keeps what does best. */
static const double stalled_share = 0.03;
static const double dropout_ladder[] = {0, 0.1, 0.25};
static const double blur_ladder[] = {0, 0.3, 0.5};
enum { LEVELS = 3, MOST_BLURRED_ROWS = 10000, MOST_BLURRED_VALUES = 1 << 22 };

/* Rounds without gain that end a fit, by the best round's size: larger rounds are dearer, and less
 * often flukes. With no rows to judge by, a fit has a fixed few. */
static const struct {
    size_t from_terms, rounds;
} patience[] = {{400, 2}, {200, 3}, {100, 5}, {0, 7}};
enum { BLIND_ROUNDS = 3 };

static void begin_round(ev_boost_fit *fit, size_t new_terms) {
    ev_boost_progress *progress = &fit->progress;
    size_t terms = fit->paths[0].sum.count;
    size_t room = fit->settings.max_terms - terms;
    /* A last sliver of a round would cost a whole tuning. */
    progress->searches_left = new_terms + new_terms / 2 >= room ? room : new_terms;
    progress->round_terms = terms + progress->searches_left;
    progress->phase = progress->searches_left > 0 ? EV_BOOST_SEARCHING : EV_BOOST_TUNING;
}

static void grow(ev_boost_fit *fit) {
    size_t least = ev_min_size((fit->objective.outputs + 1) / 2, EV_WIDEST_WAVE);
    begin_round(fit, ev_max_size(least, (size_t)lround(growth * (double)fit->paths[0].sum.count)));
}

void ev_boost_begin(ev_boost_fit *fit) {
    fit->progress = (ev_boost_progress){.best_loss = INFINITY, .last_loss = INFINITY};
    grow(fit);
}

size_t ev_boost_trial_count(const ev_boost_fit *fit) {
    const ev_feature_matrix *matrix = &fit->paths[0].rows.search->matrix;
    if (!fit->progress.stalled || fit->progress.refitting) {
        return 1;
    }
    bool can_blur = fit->objective.class_count > 0 && matrix->rows <= MOST_BLURRED_ROWS &&
                    matrix->rows * matrix->features <= MOST_BLURRED_VALUES;
    return can_blur ? EV_MOST_TRIALS : EV_MOST_TRIALS - 1;
}

/* From the top of a ladder, the next step is down. */
static uint32_t next_level(uint32_t level, size_t round) {
    return level == 0 || (level + 1 < LEVELS && round % 3 != 0) ? level + 1 : level - 1;
}

static ev_noise_levels trial_levels(const ev_boost_fit *fit, size_t trial) {
    ev_noise_levels levels = fit->progress.noise;
    uint32_t *changed = trial == 1 ? &levels.dropout : &levels.blur;
    if (trial > 0) {
        *changed = next_level(*changed, fit->progress.round);
    }
    return levels;
}

ev_noise ev_boost_trial_noise(const ev_boost_fit *fit, size_t trial) {
    ev_noise_levels levels = trial_levels(fit, trial);
    return (ev_noise){dropout_ladder[levels.dropout % LEVELS], blur_ladder[levels.blur % LEVELS]};
}

static bool load_trial(ev_boost_fit *fit, const ev_bytes *results, size_t trial, ev_error *error) {
    size_t paths = ev_boost_active_paths(fit);
    bool ok = true;
    for (size_t index = 0; ok && index < paths; index++) {
        ev_bytes result = results[trial * paths + index];
        ok = ev_path_load_sum(&fit->paths[index], &result, error);
    }
    return ok;
}

static bool measure(const ev_boost_fit *fit, ev_measures *total, ev_error *error) {
    for (size_t index = 0; index < fit->path_count; index++) {
        if (!ev_path_measure(&fit->paths[index], &fit->paths[index].held_out, total, error)) {
            return false;
        }
    }
    return true;
}

/* Leaves the best trial's sums in the paths, with a snapshot of each. */
static bool keep_best_trial(ev_boost_fit *fit, const ev_bytes *results, double *loss,
                            ev_error *error) {
    size_t best = 0;
    ev_measures kept = {0};
    for (size_t trial = 0; trial < ev_boost_trial_count(fit); trial++) {
        ev_measures measures = {0};
        if (!load_trial(fit, results, trial, error) || !measure(fit, &measures, error)) {
            return false;
        }
        double trial_loss = measures.loss / (double)fit->held_out->inputs->rows;
        if (trial == 0 || trial_loss < *loss) {
            best = trial;
            kept = measures;
            *loss = trial_loss;
        }
    }
    fit->progress.noise = trial_levels(fit, best);
    bool ok = load_trial(fit, results, best, error);
    for (size_t index = 0; ok && index < fit->path_count; index++) {
        ev_path *path = &fit->paths[index];
        ok = ev_sum_copy(&path->sum, &path->snapshots[path->rounds++], error);
    }
    return ok && ev_boost_report_round(fit, &kept, error);
}

static void record_round(ev_boost_fit *fit, double loss) {
    ev_boost_progress *progress = &fit->progress;
    bool blind = fit->held_out_source == EV_HELD_OUT_TRAINING;
    double least = fit->objective.class_count > 0
                       ? worthwhile_rows / (double)ev_max_size(fit->held_out->inputs->rows, 100)
                       : worthwhile_variance;
    if (blind || loss < progress->best_loss * (1 - worthwhile_share) - least) {
        progress->best_round = progress->round;
        progress->best_loss = loss;
        progress->best_noise = progress->noise;
    }
    progress->stalled = !blind && loss > progress->last_loss * (1 - stalled_share);
    progress->last_loss = blind ? INFINITY : loss;
    progress->round++;
}

static bool has_converged(const ev_boost_fit *fit) {
    const ev_boost_progress *progress = &fit->progress;
    if (fit->held_out_source == EV_HELD_OUT_TRAINING) {
        return progress->round >= BLIND_ROUNDS;
    }
    size_t row = 0;
    while (fit->paths[0].snapshots[progress->best_round].count < patience[row].from_terms) {
        row++;
    }
    return progress->round == EV_MOST_ROUNDS ||
           progress->round > progress->best_round + patience[row].rounds;
}

/* Goes back to the best round, and from there to a refit or to the end. */
static bool stop_growing(ev_boost_fit *fit, ev_boost_stop reason, ev_error *error) {
    ev_boost_progress *progress = &fit->progress;
    ev_path *path = &fit->paths[0];
    progress->stop = reason;
    progress->noise = progress->best_noise;
    progress->phase = EV_BOOST_FINISHED;
    ev_sum_free(&path->sum);
    if (!ev_sum_copy(&path->snapshots[progress->best_round], &path->sum, error)) {
        return false;
    }
    progress->refitting =
        reason != EV_BOOST_HURRIED && (fit->held_out_source == EV_HELD_OUT_BEFORE_REFIT ||
                                       fit->held_out_source == EV_HELD_OUT_OUT_OF_FOLD);
    if (!progress->refitting) {
        return true;
    }
    begin_round(fit, (size_t)(refit_growth * (double)path->sum.count));
    return ev_path_use_rows(path, fit->training->examples, fit->training->seed, error);
}

bool ev_boost_absorb_tunings(ev_boost_fit *fit, const ev_bytes *results, bool hurry,
                             ev_error *error) {
    ev_boost_progress *progress = &fit->progress;
    if (progress->refitting) {
        /* A refit that was cut short has had no check, and may have a high rate's noise in it. */
        progress->phase = EV_BOOST_FINISHED;
        return hurry ? stop_growing(fit, EV_BOOST_HURRIED, error)
                     : load_trial(fit, results, 0, error);
    }
    double loss = 0;
    if (!keep_best_trial(fit, results, &loss, error)) {
        return false;
    }
    record_round(fit, loss);
    if (hurry || has_converged(fit)) {
        return stop_growing(fit, hurry ? EV_BOOST_HURRIED : EV_BOOST_CONVERGED, error);
    }
    if (progress->round_terms >= fit->settings.max_terms) {
        return stop_growing(fit, EV_BOOST_FULL, error);
    }
    grow(fit);
    return true;
}

/* Work grows with the size, and the size at which a fit will stop is known only near the end. It is
 * guessed from the number of rows and from the best size so far. */
void ev_boost_estimate(const ev_boost_fit *fit, double *start, double *end) {
    const ev_boost_progress *progress = &fit->progress;
    const ev_path *path = &fit->paths[0];
    const double growing_share = 0.8;
    double size = (double)ev_max_size(progress->round_terms, 1);
    double guess = fmax(3 * (double)path->snapshots[progress->best_round].count,
                        4 * sqrt((double)path->rows.count));
    double last_size = fmax(fmin(guess, (double)fit->settings.max_terms), size);
    double round_end = progress->refitting ? 1 : growing_share * size / last_size;
    double round_start = progress->refitting ? growing_share : round_end / (1 + growth);
    double searched = 1 - fmin(1, (double)progress->searches_left / (size * growth / (1 + growth)));
    *start = progress->phase == EV_BOOST_FINISHED
                 ? 1
                 : round_start + (round_end - round_start) * searched / 2;
    *end = progress->phase == EV_BOOST_TUNING ? round_end : *start;
}
