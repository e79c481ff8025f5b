#include "learn/gp/coded/course.h"

#include "evolvd/json.h"

static const char *const work_names[EV_WORK_KINDS] = {
    "evaluations", "node_evaluations", "duplicates", "raced_out", "skipped_node_evaluations"};

/* Progress is measured against what is left to gain, which is tiny for an easy class. */
static ev_stop find_stop(ev_course *course, const ev_coded_settings *settings, double fitness) {
    if (fitness - course->gained_fitness > 0.002 * (1 - course->gained_fitness)) {
        course->gained_fitness = fitness;
        course->last_gain = course->generations;
    }
    if (fitness >= settings->target_auc) {
        return EV_STOP_TARGET;
    }
    if (course->generations >= settings->generations) {
        return EV_STOP_GENERATIONS;
    }
    bool stale =
        settings->patience > 0 && course->generations - course->last_gain >= settings->patience;
    return stale ? EV_STOP_CONVERGED : EV_STOP_NOT_YET;
}

void ev_course_advance(ev_course *course, const ev_coded_settings *settings, double fitness,
                       bool hurry) {
    course->generations++;
    course->stop = hurry ? EV_STOP_TIME_LIMIT : find_stop(course, settings, fitness);
}

bool ev_course_is_possible(const ev_course *course, const ev_coded_settings *settings) {
    return course->stop <= EV_STOP_TIME_LIMIT && course->stop != EV_STOP_NO_FEATURES &&
           course->generations <= settings->generations;
}

const char *ev_course_ending(const ev_course *course) {
    static const char *const names[] = {[EV_STOP_NO_FEATURES] = "no_features",
                                        [EV_STOP_TARGET] = "target_auc",
                                        [EV_STOP_CONVERGED] = "converged",
                                        [EV_STOP_GENERATIONS] = "generations",
                                        [EV_STOP_TIME_LIMIT] = "time_limit"};
    return names[course->stop];
}

void ev_work_add(ev_work *work, const ev_work *more) {
    for (size_t kind = 0; kind < EV_WORK_KINDS; kind++) {
        work->counts[kind] += more->counts[kind];
    }
}

void ev_work_add_json(ev_work *work, const json_t *object) {
    for (size_t kind = 0; kind < EV_WORK_KINDS; kind++) {
        work->counts[kind] +=
            (uint64_t)json_integer_value(json_object_get(object, work_names[kind]));
    }
}

bool ev_work_write(const ev_work *work, json_t *object, ev_error *error) {
    bool ok = true;
    for (size_t kind = 0; ok && kind < EV_WORK_KINDS; kind++) {
        ok = ev_json_set(object, work_names[kind], json_integer((json_int_t)work->counts[kind]),
                         error);
    }
    return ok;
}
