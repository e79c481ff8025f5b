/* When the search for a member ends, and what a search has cost. */
#ifndef EVOLVD_CODED_COURSE_H
#define EVOLVD_CODED_COURSE_H

#include "learn/gp/coded/settings.h"

typedef enum ev_stop {
    EV_STOP_NOT_YET,
    EV_STOP_NO_FEATURES,
    EV_STOP_TARGET,
    EV_STOP_CONVERGED,
    EV_STOP_GENERATIONS,
    EV_STOP_TIME_LIMIT
} ev_stop;

typedef struct ev_course {
    uint64_t stop;
    uint64_t generations;
    uint64_t last_gain; /* the generation of the last real progress, and the fitness then */
    double gained_fitness;
} ev_course;

/* Counts a generation whose best program has this fitness, and decides `stop` afresh. */
void ev_course_advance(ev_course *course, const ev_coded_settings *settings, double fitness,
                       bool hurry);
bool ev_course_is_possible(const ev_course *course, const ev_coded_settings *settings);
const char *ev_course_ending(const ev_course *course);

typedef enum ev_work_kind {
    EV_WORK_EVALUATIONS,
    EV_WORK_NODE_EVALUATIONS,
    EV_WORK_DUPLICATES,
    EV_WORK_RACED_OUT,
    EV_WORK_SKIPPED_NODE_EVALUATIONS,
    EV_WORK_KINDS
} ev_work_kind;

typedef struct ev_work {
    uint64_t counts[EV_WORK_KINDS];
} ev_work;

void ev_work_add(ev_work *work, const ev_work *more);

/* Adds the counts that `object` holds, if any. */
void ev_work_add_json(ev_work *work, const json_t *object);
bool ev_work_write(const ev_work *work, json_t *object, ev_error *error);

#endif
