/* The joint refit: every weight, intercept and constant of a sum is tuned together by Adam. */
#ifndef EVOLVD_BOOSTED_TUNER_H
#define EVOLVD_BOOSTED_TUNER_H

#include "learn/gp/boosted/batches.h"
#include "learn/gp/boosted/settings.h"
#include "learn/gp/boosted/sum.h"

/* Everything is borrowed, and outlives the tuner. */
typedef struct ev_tuning_problem {
    const ev_boost_settings *settings;
    const ev_objective *objective;
    const ev_boost_rows *rows;
    const ev_sum *start;
    ev_noise noise;
    double residual_variance; /* of a regression, as far as it is known */
    double effort;            /* 1 for an ordinary round */
    uint64_t seed;
} ev_tuning_problem;

typedef struct ev_tuner ev_tuner;

/* `saved` is empty, or what ev_tuner_save wrote before the last step. */
ev_tuner *ev_tuner_open(ev_tuning_problem problem, ev_bytes saved, ev_error *error);
bool ev_tuner_step(ev_tuner *tuner, ev_step *step, ev_error *error);

/* After the last step, this writes just the tuned sum, for ev_sum_load. */
void ev_tuner_save(const ev_tuner *tuner, ev_buffer *out);
void ev_tuner_close(ev_tuner *tuner);

#endif
