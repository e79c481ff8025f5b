#include "learn/sparse_coding/search.h"

#include "evolvd/parallel.h"
#include "learn/sparse_coding/expansion.h"
#include "learn/sparse_coding/revive.h"
#include "learn/sparse_coding/update.h"

#include <stdio.h>
#include <stdlib.h>

enum { USUAL_MOST_TRIES = 10, AGREEING_TRIES = 3, TRIES_WITH_CURVES = 16 };

static const double usual_work = 5e11;    /* of all tries together */
static const double agreement = 0.02;     /* in free energy */
static const double most_gathering = 0.2; /* of the time, for sending the rows' states to all */

typedef struct coding_search {
    const ev_coding_problem *problem;
    ev_coding_outcome outcome;
    ev_coding_run run;
    ev_expectation expectation;
    double gathering_seconds; /* at the end of the last step, on this process */
} coding_search;

void ev_coding_outcome_save(const ev_coding_outcome *outcome, const ev_coding_problem *problem,
                            ev_buffer *out) {
    EV_BUFFER_PUT(out, outcome->at);
    if (outcome->at.tries > 0) {
        ev_coding_run_save(&outcome->best, problem, out);
    }
}

bool ev_coding_outcome_load(ev_coding_outcome *outcome, const ev_coding_problem *problem,
                            ev_bytes *saved, ev_error *error) {
    ev_coding_run_clear(&outcome->best);
    if (!EV_BYTES_TAKE(saved, outcome->at, error)) {
        return false;
    }
    if (outcome->at.tries > 0 && !(ev_coding_run_open(&outcome->best, problem, error) &&
                                   ev_coding_run_load(&outcome->best, problem, saved, error))) {
        return false;
    }
    return outcome->best.at.iteration > 0 || (outcome->at.tries == 0 && !outcome->at.ended) ||
           EV_FAIL(error, EV_ERR_DAMAGED, "a saved search has no best try");
}

bool ev_coding_outcome_is_settled(const ev_coding_outcome *outcome) {
    return outcome->at.agreeing >= AGREEING_TRIES;
}

void ev_coding_search_close(void *state) {
    coding_search *search = state;
    ev_expectation_clear(&search->expectation);
    ev_coding_run_clear(&search->run);
    ev_coding_run_clear(&search->outcome.best);
    free(search);
}

static bool load(coding_search *search, ev_bytes saved, ev_error *error) {
    const ev_coding_problem *problem = search->problem;
    return ev_coding_outcome_load(&search->outcome, problem, &saved, error) &&
           ev_coding_run_load(&search->run, problem, &saved, error) &&
           ev_expectation_load(&search->expectation, &saved, error) &&
           (search->run.at.iteration < problem->settings.iterations ||
            EV_FAIL(error, EV_ERR_DAMAGED, "the saved try has ended"));
}

void *ev_coding_search_open(const ev_coding_problem *problem, ev_bytes saved, ev_error *error) {
    coding_search *search = EV_NEW(coding_search, 1, error);
    if (!search) {
        return NULL;
    }
    search->problem = problem;
    if (!ev_coding_run_open(&search->run, problem, error) ||
        !ev_expectation_open(&search->expectation, problem, error) ||
        (saved.size > 0 && !load(search, saved, error))) {
        ev_coding_search_close(search);
        return NULL;
    }
    if (saved.size == 0) {
        ev_coding_run_start(&search->run, problem, 0);
    }
    return search;
}

void ev_coding_search_save(const void *state, ev_buffer *out) {
    const coding_search *search = state;
    ev_coding_outcome_save(&search->outcome, search->problem, out);
    if (!search->outcome.at.ended) {
        ev_coding_run_save(&search->run, search->problem, out);
        ev_expectation_save(&search->expectation, out);
    }
}

static size_t most_tries(const ev_coding_problem *problem) {
    const ev_coding_settings *settings = &problem->settings;
    double work =
        ev_coding_row_work(&settings->model) * (double)problem->rows * (double)settings->iterations;
    return settings->tries ? settings->tries
                           : (size_t)fmin(fmax(usual_work / work, 1), USUAL_MOST_TRIES);
}

static void note_free_energy(coding_search *search) {
    const ev_coding_problem *problem = search->problem;
    ev_coding_run *run = &search->run;
    double sum = 0;
    double weight = 0;
    for (size_t row = 0; row < search->expectation.at.rows_done; row++) {
        sum += problem->weights[row] * search->expectation.evidence[row];
        weight += problem->weights[row];
    }
    run->free_energies[run->at.iteration] = sum / weight;
    size_t step = run->at.iteration + 1;
    if (search->outcome.at.tries < TRIES_WITH_CURVES &&
        (ev_curve_shows_step(step) || step == problem->settings.iterations)) {
        char series[32];
        (void)snprintf(series, sizeof series, "try %zu", search->outcome.at.tries + 1);
        ev_curve_report(problem->training->watcher,
                        (ev_curve_point){"free_energy", "iteration", series, step,
                                         ev_coding_free_energy(run, problem, step - 1), NAN});
    }
}

static bool end_iteration(coding_search *search, const ev_step *step, ev_error *error) {
    const ev_coding_problem *problem = search->problem;
    ev_expectation *done = &search->expectation;
    ev_coding_run *run = &search->run;
    note_free_energy(search);
    if (!ev_coding_update(run, problem, done->sums, error) ||
        !ev_coding_expand(run, problem, done->matrix.values, step, error)) {
        return false;
    }
    run->at.iteration++;
    search->outcome.at.iterations++;
    done->at.rows_done = 0;
    ev_coding_run_constrain(run, problem);
    size_t revivals = run->at.revivals;
    bool ok = ev_coding_revive(run, done, error) &&
              ev_coding_find_cut(run, problem, done->evidence, &done->at.cut, error);
    if (run->at.revivals > revivals) {
        ev_coding_run_constrain(run, problem);
        done->at.cut = -INFINITY; /* it would hide the rows that they are meant for */
    }
    return ok;
}

static double last_free_energy(const ev_coding_run *run) {
    return run->free_energies[run->at.iteration - 1];
}

static void keep_if_best(ev_coding_outcome *outcome, ev_coding_run *run) {
    double gain = outcome->at.tries++ == 0
                      ? INFINITY
                      : last_free_energy(run) - last_free_energy(&outcome->best);
    outcome->at.agreeing = gain > agreement ? 1 : outcome->at.agreeing + (gain >= -agreement);
    if (gain > 0) {
        ev_coding_run beaten = outcome->best;
        outcome->best = *run;
        *run = beaten;
    }
}

static bool end_try(coding_search *search, bool hurry, ev_error *error) {
    const ev_coding_problem *problem = search->problem;
    ev_coding_outcome *outcome = &search->outcome;
    keep_if_best(outcome, &search->run);
    outcome->at.ended = hurry || outcome->at.tries >= most_tries(problem) ||
                        (!problem->settings.tries && ev_coding_outcome_is_settled(outcome));
    if (outcome->at.ended) {
        return true;
    }
    if (!search->run.dictionary && !ev_coding_run_open(&search->run, problem, error)) {
        return false;
    }
    ev_coding_run_start(&search->run, problem, outcome->at.tries);
    ev_expectation_restart(&search->expectation);
    return true;
}

/* In a hurry, a try that has no iteration yet makes one from the rows that it has seen. */
static bool advance(coding_search *search, const ev_step *step, bool on_gpus, ev_error *error) {
    ev_coding_run *run = &search->run;
    if (step->hurry && run->at.iteration > 0) {
        return end_try(search, true, error);
    }
    if (step->hurry && search->outcome.at.tries > 0) {
        search->outcome.at.ended = true;
        return true;
    }
    if (!ev_expectation_advance(&search->expectation, run, step, on_gpus, error)) {
        return false;
    }
    if (search->expectation.at.rows_done < search->problem->rows && !step->hurry) {
        return true;
    }
    return end_iteration(search, step, error) &&
           (run->at.iteration < search->problem->settings.iterations ||
            end_try(search, step->hurry, error));
}

static double fraction_done(const coding_search *search) {
    const ev_coding_problem *problem = search->problem;
    double iterations = (double)search->outcome.at.iterations +
                        (double)search->expectation.at.rows_done / (double)problem->rows;
    return iterations / (double)(most_tries(problem) * problem->settings.iterations);
}

bool ev_coding_search_step(void *state, ev_step *step, ev_error *error) {
    coding_search *search = state;
    double began = ev_clock_seconds();
    struct {
        uint64_t on_gpus, hurried;
    } processes = {step->stream->cuda != NULL, step->hurry};
    bool ok = ev_step_merge(step, &processes, 2, error);
    ev_step agreed = *step;
    agreed.traffic = &search->expectation.at.costs.traffic_bytes;
    agreed.hurry = processes.hurried > 0;
    /* Processes may differ in this, since the first whose time is up ends the step for all. */
    agreed.seconds = fmax(step->seconds, search->gathering_seconds * (1 / most_gathering - 1));
    for (bool over = false; ok && !over && !search->outcome.at.ended;) {
        ok = advance(search, &agreed, processes.on_gpus > 0, error) &&
             ev_step_is_over(&agreed, began, &over, error);
    }
    step->done = search->outcome.at.ended;
    step->fraction = fraction_done(search);
    search->outcome.at.costs = search->expectation.at.costs;
    double worked_until = ev_clock_seconds();
    ok = ok && (step->done || ev_expectation_gather(&search->expectation, &agreed, error));
    search->gathering_seconds = ev_clock_seconds() - worked_until;
    return ok;
}
