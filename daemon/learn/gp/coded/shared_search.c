#include "learn/gp/coded/shared_search.h"

#include <stdlib.h>

enum { ELITE = 32, FINALISTS = 12, LAST_FINALISTS = 3 };

static ev_variation limits_of(const ev_coded_problem *problem) {
    return (ev_variation){.settings = &problem->settings, .features = problem->features.count};
}

/* The race compares an offspring with the elite's mean on the same rows, so that most of their luck
 * is the same too. */
static void set_bars(ev_shared_search *search, size_t member) {
    const ev_place *elite = ev_elite(&search->elites, member);
    size_t count = search->elites.counts[member];
    search->bars[member] = search->race_bars[member] = INFINITY;
    if (count == search->elites.capacity) {
        float sum = 0;
        for (size_t rank = 0; rank < count; rank++) {
            sum += ev_shortfall(elite[rank].race_lead, elite[rank].length);
        }
        search->bars[member] = ev_shortfall(elite[count - 1].lead, elite[count - 1].length);
        search->race_bars[member] = sum / (float)count;
    }
}

static void prepare_generation(ev_shared_search *search) {
    search->breeder_count = 0;
    for (size_t member = 0; member < search->elites.members; member++) {
        set_bars(search, member);
        if (search->courses[member].stop == EV_STOP_NOT_YET) {
            search->breeders[search->breeder_count++] = member;
        } else {
            search->race_bars[member] = -INFINITY;
        }
    }
}

/* The more members there are, the more each gains from the offspring of others. */
size_t ev_shared_broods(const ev_shared_search *search) {
    return (size_t)ceil(sqrt((double)search->breeder_count));
}

void ev_brood_harvest_save(const ev_brood_harvest *harvest, ev_buffer *out) {
    EV_BUFFER_PUT(out, harvest->scored);
    EV_BUFFER_PUT(out, harvest->work);
    ev_elites_save(&harvest->entrants, out);
}

static bool damaged(ev_error *error) {
    return EV_FAIL(error, EV_ERR_DAMAGED, "a saved shared search is damaged");
}

bool ev_brood_harvest_restore(ev_brood_harvest *harvest, const ev_coded_problem *problem,
                              ev_bytes saved, ev_error *error) {
    ev_variation limits = limits_of(problem);
    return EV_BYTES_TAKE(&saved, harvest->scored, error) &&
           EV_BYTES_TAKE(&saved, harvest->work, error) &&
           ev_elites_restore(&harvest->entrants, &limits, &saved, error) &&
           (saved.size == 0 || damaged(error));
}

static bool take_in_broods(ev_shared_search *search, const ev_bytes *results, ev_error *error) {
    ev_elites *elites = &search->elites;
    ev_brood_harvest harvest = {0};
    bool ok = ev_elites_open(&harvest.entrants, elites->members, elites->capacity, error);
    for (size_t brood = 0; ok && brood < ev_shared_broods(search); brood++) {
        ok = ev_brood_harvest_restore(&harvest, search->problem, results[brood], error) &&
             ev_elites_merge(elites, &harvest.entrants, elites->capacity, error);
        ev_work_add(&search->work, &harvest.work);
    }
    ev_elites_close(&harvest.entrants);
    return ok && ev_elites_tidy(elites, error);
}

/* Every member has parents after the first generation, and finalists after the last. */
static bool has_programs(const ev_elites *elites) {
    size_t member = 0;
    while (member < elites->members && elites->counts[member] > 0) {
        member++;
    }
    return member == elites->members;
}

/* 1, 2, 3, 4, 6, 8, 12, 16, ... */
static bool is_milestone(size_t generation) {
    size_t rest = generation % 3 == 0 ? generation / 3 : generation;
    return (rest & (rest - 1)) == 0;
}

bool ev_shared_search_absorb(ev_shared_search *search, const ev_bytes *results, bool hurry,
                             ev_error *error) {
    if (!take_in_broods(search, results, error) ||
        !(has_programs(&search->elites) || damaged(error))) {
        return false;
    }
    double total = 0;
    for (size_t member = 0; member < search->elites.members; member++) {
        double fitness = 0.5 + fabsf(ev_elite(&search->elites, member)->lead);
        total += fitness;
        ev_course_advance(&search->courses[member], &search->problem->settings, fitness, hurry);
    }
    prepare_generation(search);
    bool over = search->breeder_count == 0;
    if (over || ev_curve_shows_step(ev_shared_generations(search))) {
        ev_curve_report(search->problem->training->watcher,
                        (ev_curve_point){"auc", "generation", NULL, ev_shared_generations(search),
                                         total / (double)search->elites.members, NAN});
    }
    return !(over || is_milestone(ev_shared_generations(search))) ||
           (ev_elites_merge(&search->finalists, &search->elites, over ? LAST_FINALISTS : 1,
                            error) &&
            ev_elites_tidy(&search->finalists, error));
}

void ev_shared_search_save(const ev_shared_search *search, ev_buffer *out) {
    EV_BUFFER_PUT(out, search->work);
    ev_buffer_append(out, search->courses, search->elites.members * sizeof(ev_course));
    ev_elites_save(&search->elites, out);
    ev_elites_save(&search->finalists, out);
}

static bool restore(ev_shared_search *search, ev_bytes saved, ev_error *error) {
    size_t members = search->elites.members;
    ev_variation limits = limits_of(search->problem);
    if (!EV_BYTES_TAKE(&saved, search->work, error) ||
        !ev_bytes_take(&saved, search->courses, members * sizeof(ev_course), error) ||
        !ev_elites_restore(&search->elites, &limits, &saved, error) ||
        !ev_elites_restore(&search->finalists, &limits, &saved, error)) {
        return false;
    }
    size_t generations = ev_shared_generations(search);
    bool ok =
        saved.size == 0 &&
        (generations == 0 || (has_programs(&search->elites) && has_programs(&search->finalists)));
    for (const ev_course *course = search->courses; course < search->courses + members; course++) {
        ok = ok && ev_course_is_possible(course, limits.settings) &&
             course->generations == generations &&
             (generations > 0 || course->stop == EV_STOP_NOT_YET);
    }
    return ok || damaged(error);
}

ev_shared_search *ev_shared_search_open(const ev_coded_problem *problem, ev_bytes saved,
                                        ev_error *error) {
    ev_shared_search *search = EV_NEW(ev_shared_search, 1, error);
    if (!search) {
        return NULL;
    }
    search->problem = problem;
    size_t members = problem->code.members;
    if (!ev_member_aucs_open(&search->mixer, &problem->code, &problem->search->matrix, error) ||
        !ev_elites_open(&search->elites, members, ELITE, error) ||
        !ev_elites_open(&search->finalists, members, FINALISTS, error) ||
        (saved.size > 0 && !restore(search, saved, error))) {
        ev_shared_search_close(search);
        return NULL;
    }
    prepare_generation(search);
    return search;
}

void ev_shared_search_close(ev_shared_search *search) {
    if (search) {
        ev_member_aucs_close(&search->mixer);
        ev_elites_close(&search->elites);
        ev_elites_close(&search->finalists);
        free(search);
    }
}
