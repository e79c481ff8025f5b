/* How a fit tells those who watch it how well it is doing. Reporting is quick, cannot fail, and may
 * be done from any thread. A point that is reported again after a restart is dropped. */
#ifndef EVOLVD_LEARNING_CURVE_H
#define EVOLVD_LEARNING_CURVE_H

#include "evolvd/json.h"

/* Points with the same metric, axis and series form one curve. */
typedef struct ev_curve_point {
    const char *metric;
    const char *axis;   /* what `step` counts, such as "terms" or "generation" */
    const char *series; /* or NULL */
    uint64_t step;
    double train, validation; /* NaN if unknown */
} ev_curve_point;

/* The data of its event; NULL if memory is short. */
static inline json_t *ev_curve_point_to_json(const ev_curve_point *point) {
    return json_pack("{ss ss ss? sI so so}", "metric", point->metric, "axis", point->axis, "series",
                     point->series, "step", (json_int_t)point->step, "train",
                     ev_json_number(point->train), "validation", ev_json_number(point->validation));
}

typedef struct ev_curve_watcher {
    void (*report)(void *context, const ev_curve_point *point); /* NULL if nobody watches */
    void *context;
} ev_curve_watcher;

static inline void ev_curve_report(ev_curve_watcher watcher, ev_curve_point point) {
    if (watcher.report) {
        watcher.report(watcher.context, &point);
    }
}

/* Thins a curve whose length is not known: every step up to 16, then eight to each doubling. */
static inline bool ev_curve_shows_step(uint64_t step) {
    while (step > 16 && step % 2 == 0) {
        step /= 2;
    }
    return step <= 16;
}

#endif
