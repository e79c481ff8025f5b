/* A boosted fit.
 *
 * The model grows in rounds, each about a third larger than the last. A round finds its new terms
 * in waves of searches, each wave seeing the residuals that the last one left, and then tunes the
 * whole sum. Held-out rows say how much noise the tuning needs, which round's model to keep, and
 * when to stop. The kept model may then have one last round, on all the rows. */
#ifndef EVOLVD_BOOSTED_FIT_H
#define EVOLVD_BOOSTED_FIT_H

#include "learn/gp/boosted/batches.h"
#include "learn/gp/boosted/path.h"
#include "learn/gp/boosted/settings.h"

enum { EV_MOST_PATHS = 5, EV_WIDEST_WAVE = 32, EV_MOST_TRIALS = 3 };

typedef enum ev_boost_phase {
    EV_BOOST_SEARCHING,
    EV_BOOST_TUNING,
    EV_BOOST_FINISHED
} ev_boost_phase;
typedef enum ev_boost_stop { EV_BOOST_CONVERGED, EV_BOOST_FULL, EV_BOOST_HURRIED } ev_boost_stop;

/* Steps on the ladders of dropout and of blur. */
typedef struct ev_noise_levels {
    uint32_t dropout, blur;
} ev_noise_levels;

/* Saved as it is. */
typedef struct ev_boost_progress {
    ev_boost_phase phase;
    ev_boost_stop stop;
    uint32_t refitting;   /* this round is the last, on all rows */
    uint32_t stalled;     /* the last round gained little, so this one also tries other noise */
    uint32_t has_columns; /* every feature has been offered as a term of its own */
    ev_noise_levels noise;
    ev_noise_levels best_noise;
    size_t stage; /* counts them all, for seeds */
    size_t round;
    size_t round_terms;   /* the size that this round may reach */
    size_t searches_left; /* in this round */
    size_t best_round;
    double best_loss;
    double last_loss;
    uint64_t node_evaluations;
} ev_boost_progress;

typedef struct ev_assignment {
    size_t path;
    size_t output;
    double step_share; /* of a full Newton step */
} ev_assignment;

typedef struct ev_boost_fit {
    const ev_training *training;
    ev_boost_settings settings;
    ev_objective objective;

    /* The first path gives the model; any others, with other rows held out, only help to choose. */
    ev_path paths[EV_MOST_PATHS];
    size_t path_count;
    const ev_examples *held_out; /* the paths' held-out rows, one path after another */
    ev_examples *own_held_out;
    ev_held_out_source held_out_source;

    ev_boost_progress progress;
    ev_assignment wave[EV_MOST_PATHS * EV_WIDEST_WAVE];
    size_t wave_size;
} ev_boost_fit;

static inline size_t ev_boost_active_paths(const ev_boost_fit *fit) {
    return fit->progress.refitting ? 1 : fit->path_count;
}

/* holding_out.c: decides which rows fit and which measure, and opens the paths. */
bool ev_boost_open_paths(ev_boost_fit *fit, ev_error *error);

/* wave.c: which outputs the next searches are for, and what becomes of their results. */
void ev_boost_assign_wave(ev_boost_fit *fit);
bool ev_boost_absorb_wave(ev_boost_fit *fit, const ev_bytes *results, bool hurry, ev_error *error);

/* rounds.c: the start, the noises that this round's tunings try, and what follows from their
 * results, which come trial by trial and, within one, path by path. */
void ev_boost_begin(ev_boost_fit *fit);
size_t ev_boost_trial_count(const ev_boost_fit *fit);
ev_noise ev_boost_trial_noise(const ev_boost_fit *fit, size_t trial);
bool ev_boost_absorb_tunings(ev_boost_fit *fit, const ev_bytes *results, bool hurry,
                             ev_error *error);
/* The share of the work done before the current stage and after it. */
void ev_boost_estimate(const ev_boost_fit *fit, double *start, double *end);

/* watch.c: the learning curve's points for a round whose sums are in the paths. */
bool ev_boost_report_round(const ev_boost_fit *fit, const ev_measures *held_out, ev_error *error);

/* finish.c: as in ev_method. */
bool ev_boost_finish(void *state, ev_fit_result *result, ev_error *error);

#endif
