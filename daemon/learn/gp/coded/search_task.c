/* One binary subproblem: generations until a stop, then the held-out rows judge each program that
 * was ever the best. A program's score does not depend on what it is scored with, so the clock may
 * cut a generation into batches without changing the result. */
#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "learn/gp/coded/selection.h"
#include "learn/gp/coded/tasks.h"
#include "learn/params.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_BATCH = 32, MEMBERS_WATCHED = 32 };

typedef struct progress {
    ev_course course;
    ev_work work;
    uint64_t champions; /* each generation's best, without repeats */
    uint64_t judged;    /* from the last champion backwards */
    uint64_t winner;
    double winner_auc;
} progress;

typedef struct search {
    const ev_coded_problem *problem;
    size_t member;
    ev_population population;
    ev_buffer champions; /* of ev_individual, each with genes of its own */
    progress progress;
    double programs_per_second;
    ev_program *batch;
    double *aucs;
} search;

static ev_individual *champion(const search *s, size_t index) {
    return (ev_individual *)(void *)s->champions.data + index;
}

static size_t champion_count(const search *s) {
    return s->champions.size / sizeof(ev_individual);
}

static bool add_champion(search *s, ev_individual individual, ev_error *error) {
    individual.genes = ev_duplicate(individual.genes, individual.length, sizeof(ev_gene), error);
    if (!individual.genes) {
        return false;
    }
    EV_BUFFER_PUT(&s->champions, individual);
    if (!ev_buffer_check(&s->champions, error)) {
        free(individual.genes);
        return false;
    }
    return true;
}

static bool score_batch(search *s, ev_stream *stream, double seconds, ev_error *error) {
    ev_population *population = &s->population;
    ev_individual *first = population->individuals + population->parents + population->scored;
    double affordable = fmax(seconds * s->programs_per_second, SMALLEST_BATCH);
    size_t count = (size_t)fmin(affordable, (double)(population->offspring - population->scored));
    for (size_t i = 0; i < count; i++) {
        s->batch[i] = ev_individual_program(&first[i]);
    }
    const ev_gp_rows *rows = ev_search_rows_on(s->problem->search, stream, error);
    const int8_t *sides = ev_code_sides(&s->problem->code, s->member);
    double start = ev_clock_seconds();
    if (!rows || !ev_gp_kernels_for(stream->device)
                      ->score_auc(stream, rows, sides, s->problem->settings.auc, s->batch, count,
                                  s->aucs, error)) {
        return false;
    }
    s->programs_per_second = (double)count / fmax(ev_clock_seconds() - start, 1e-6);
    uint64_t *work = s->progress.work.counts;
    for (size_t i = 0; i < count; i++) {
        first[i].auc = s->aucs[i];
        work[EV_WORK_NODE_EVALUATIONS] += first[i].length * s->problem->search->matrix.rows;
    }
    work[EV_WORK_EVALUATIONS] += count;
    population->scored += count;
    return true;
}

static void count_copies(search *s) {
    ev_population_count_copies(&s->population, s->problem->search->matrix.rows, &s->progress.work);
}

static void report_generation(const search *s, double auc) {
    const ev_course *course = &s->progress.course;
    if (s->member < MEMBERS_WATCHED &&
        (course->stop != EV_STOP_NOT_YET || ev_curve_shows_step(course->generations))) {
        char series[32];
        (void)snprintf(series, sizeof series, "member %zu", s->member + 1);
        ev_curve_report(
            s->problem->training->watcher,
            (ev_curve_point){"auc", "generation", series, course->generations, auc, NAN});
    }
}

static void report_member(const search *s, const ev_individual *winner, const json_t *member) {
    bool held_out = strcmp(ev_member_text(member, "auc_rows"), "validation") == 0;
    ev_curve_report(
        s->problem->training->watcher,
        (ev_curve_point){"auc", "member", NULL, s->member + 1,
                         winner ? ev_fitness(winner->auc) : 0.5,
                         held_out ? json_number_value(json_object_get(member, "auc")) : NAN});
}

static bool end_generation(search *s, bool hurry, ev_error *error) {
    progress *p = &s->progress;
    ev_population_cull(&s->population);
    const ev_individual *best = s->population.individuals;
    if (p->champions == 0 || champion(s, p->champions - 1)->hash != best->hash) {
        if (!add_champion(s, *best, error)) {
            return false;
        }
        p->champions++;
    }
    ev_course_advance(&p->course, &s->problem->settings, ev_fitness(best->auc), hurry);
    report_generation(s, ev_fitness(best->auc));
    if (p->course.stop == EV_STOP_NOT_YET) {
        ev_population_breed(&s->population);
        count_copies(s);
    }
    return true;
}

static bool evolve(search *s, const ev_step *step, double seconds, ev_error *error) {
    ev_population *population = &s->population;
    bool may_end = step->hurry && population->parents + population->scored > 0;
    if (!may_end && population->scored < population->offspring &&
        !score_batch(s, step->stream, step->hurry ? 0 : seconds, error)) {
        return false;
    }
    return (!step->hurry && population->scored < population->offspring) ||
           end_generation(s, step->hurry, error);
}

static size_t next_to_judge(const search *s, size_t offset) {
    return s->progress.champions - 1 - s->progress.judged - offset;
}

static bool judge_one(void *context, size_t offset, ev_error *error) {
    search *s = context;
    return ev_judge_program(s->problem, s->member, champion(s, next_to_judge(s, offset)),
                            &s->aucs[offset], error);
}

/* Of equals the later wins, as it did better on the search rows. */
static bool judge_batch(search *s, bool hurry, ev_error *error) {
    progress *p = &s->progress;
    size_t most = hurry ? 1 : ev_min_size(ev_parallel_threads(), s->problem->settings.population);
    size_t count = ev_min_size(most, p->champions - p->judged);
    if (!ev_parallel_for(count, judge_one, s, error)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (p->judged + i == 0 || s->aucs[i] > p->winner_auc) {
            p->winner = next_to_judge(s, i);
            p->winner_auc = s->aucs[i];
        }
    }
    p->judged += count;
    return true;
}

static json_t *conclude(const search *s, ev_error *error) {
    const progress *p = &s->progress;
    const ev_individual *winner = p->champions > 0 ? champion(s, p->winner) : NULL;
    json_t *member = ev_describe_member(s->problem, s->member, winner, error);
    bool ok = member &&
              ev_json_set(member, "generations", json_integer((json_int_t)p->course.generations),
                          error) &&
              (s->problem->shared || ev_work_write(&p->work, member, error)) &&
              ev_json_set(member, "stop_reason", json_string(ev_course_ending(&p->course)), error);
    if (ok) {
        report_member(s, winner, member);
    }
    return ev_json_if(ok, member);
}

static bool advance(void *state, ev_step *step, double seconds, json_t **result, ev_error *error) {
    search *s = state;
    const progress *p = &s->progress;
    if (p->course.stop == EV_STOP_NOT_YET) {
        step->fraction =
            0.95 * (double)p->course.generations / (double)s->problem->settings.generations;
        return evolve(s, step, seconds, error);
    }
    step->fraction = 0.95;
    if (p->judged < p->champions && !(step->hurry && p->judged > 0)) {
        return judge_batch(s, step->hurry, error);
    }
    *result = conclude(s, error);
    return *result != NULL;
}

static void save(const void *state, ev_buffer *out) {
    const search *s = state;
    EV_BUFFER_PUT(out, s->progress);
    for (size_t i = 0; i < champion_count(s); i++) {
        ev_individual_save(champion(s, i), out);
    }
    if (s->progress.course.stop == EV_STOP_NOT_YET) {
        ev_population_save(&s->population, out);
    }
}

static bool restore(search *s, ev_bytes saved, ev_error *error) {
    progress *p = &s->progress;
    bool ok = EV_BYTES_TAKE(&saved, s->progress, error) &&
              ev_course_is_possible(&p->course, &s->problem->settings) &&
              p->judged <= p->champions &&
              (p->course.stop == EV_STOP_NOT_YET ? p->winner == 0 && p->judged == 0
                                                 : p->winner < p->champions);
    for (size_t i = 0; ok && i < p->champions; i++) {
        ev_gene genes[EV_PROGRAM_MAX_NODES];
        ev_individual individual = {.genes = genes};
        if (!ev_individual_restore(&individual, &s->population.variation, &saved, error) ||
            !add_champion(s, individual, error)) {
            return false;
        }
    }
    ok = ok && (p->course.stop != EV_STOP_NOT_YET ||
                ev_population_restore(&s->population, &saved, error));
    return (ok && saved.size == 0) || EV_FAIL(error, EV_ERR_DAMAGED, "a saved search is damaged");
}

static void close_search(void *state) {
    search *s = state;
    for (size_t i = 0; i < champion_count(s); i++) {
        free(champion(s, i)->genes);
    }
    ev_buffer_free(&s->champions);
    ev_population_close(&s->population);
    free(s->batch);
    free(s->aucs);
    free(s);
}

const ev_coded_task_kind ev_search_task = {advance, save, close_search};

static bool take_finalists(search *s, const ev_shared_search *shared, ev_error *error) {
    s->progress.course = shared->courses[s->member];
    s->progress.champions = shared->finalists.counts[s->member];
    bool ok = true;
    for (size_t rank = s->progress.champions; ok && rank-- > 0;) {
        ev_place place = ev_elite(&shared->finalists, s->member)[rank];
        ev_gene *genes = (ev_gene *)ev_elite_program(&shared->finalists, place).genes;
        ok = add_champion(
            s, (ev_individual){genes, .auc = 0.5 + place.lead, .length = place.length}, error);
    }
    return ok;
}

void *ev_search_task_open(const ev_coded_problem *problem, const ev_shared_search *shared,
                          size_t member, ev_bytes saved, ev_error *error) {
    search *s = EV_NEW(search, 1, error);
    if (!s) {
        return NULL;
    }
    *s = (search){problem, member, .batch = EV_NEW(ev_program, problem->settings.population, error),
                  .aucs = EV_NEW(double, problem->settings.population, error)};
    ev_variation variation = {&problem->settings, problem->features.count,
                              ev_random_stream(problem->training->seed, EV_STREAM_MEMBERS + member),
                              0};
    bool ok = s->batch && s->aucs && ev_population_open(&s->population, variation, error);
    if (problem->features.count == 0) {
        s->progress.course.stop = EV_STOP_NO_FEATURES;
    } else if (ok && saved.size > 0) {
        ok = restore(s, saved, error);
    } else if (ok && shared) {
        ok = take_finalists(s, shared, error);
    } else if (ok) {
        ev_population_start(&s->population, &problem->features);
        count_copies(s);
    }
    if (!ok) {
        close_search(s);
        return NULL;
    }
    return s;
}
