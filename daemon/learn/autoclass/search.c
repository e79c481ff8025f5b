#include "learn/autoclass/search.h"

#include "evolvd/parallel.h"
#include "learn/autoclass/moves.h"

#include <stdlib.h>
#include <string.h>

enum {
    FEWEST_USUAL_TRIES = 256,
    MOST_USUAL_TRIES = 4096,
    ROUNDS = 16,                     /* if their size allows */
    LEAST_BATCH = 8,                 /* and the size of a round that refines */
    FRESH_EVERY = 8,                 /* of the tries after the first round */
    MOST_BATCH_STATISTICS = 1 << 18, /* over its tries, for each class */
    FIRST_REPEATS = 4,
    RUNNER_UP_CYCLES = 10, /* on all rows */
    MERGED_COUNTS = 4,
    MERGED_CYCLES = 3,
    MOST_PATIENT_ROWS = 2000,
    BRIEF_CYCLES = 16
};

static const size_t first_counts[] = {2, 3, 5, 7, 10, 15, 25};
static const double usual_work = 1.5e8;
static const double least_gain = 1;

static bool has_sample(const ev_class_search *search) {
    return search->problem->sample.mixture.rows > 0;
}

static bool is_refining(const ev_class_search *search) {
    return search->course.explored > 0;
}

static ev_class_rows *explored_rows(const ev_class_search *search) {
    return has_sample(search) ? &search->problem->sample : &search->problem->all;
}

static ev_class_rows *current_rows(const ev_class_search *search) {
    return is_refining(search) ? &search->problem->all : explored_rows(search);
}

static size_t most_classes(const ev_class_search *search) {
    const ev_class_settings *settings = &search->problem->settings;
    return ev_min_size(settings->classes ? settings->classes : settings->max_classes,
                       ev_class_limit(&current_rows(search)->mixture));
}

static size_t fewest_classes(const ev_class_search *search) {
    return search->problem->settings.classes ? most_classes(search) : 1;
}

static size_t exploring_tries(const ev_class_search *search) {
    const ev_class_settings *settings = &search->problem->settings;
    if (settings->block_start) {
        return 1;
    }
    double affordable = usual_work / ev_class_cycle_work(&explored_rows(search)->mixture);
    return settings->tries ? settings->tries
                           : (size_t)fmax(FEWEST_USUAL_TRIES, fmin(affordable, MOST_USUAL_TRIES));
}

static size_t refining_tries(const ev_class_search *search) {
    return search->problem->settings.moves ? LEAST_BATCH + exploring_tries(search) / ROUNDS : 0;
}

static size_t tries_left(const ev_class_search *search) {
    size_t end = is_refining(search) ? search->course.explored + refining_tries(search)
                                     : exploring_tries(search);
    return end - ev_min_size(end, search->course.tries);
}

static size_t full_batch(const ev_class_search *search) {
    size_t size = ev_min_size(exploring_tries(search) / ROUNDS, EV_CLASS_MOST_BATCH);
    size = ev_min_size(size, MOST_BATCH_STATISTICS / search->problem->all.mixture.statistics);
    if (search->course.tries == 0) { /* with no score to beat yet, its tries are the longest */
        size = ev_min_size(size, 1 + FIRST_REPEATS * EV_COUNT_OF(first_counts));
    }
    return is_refining(search) ? LEAST_BATCH : ev_max_size(size, LEAST_BATCH);
}

static bool has_stalled(const ev_class_search *search) {
    const ev_class_course *course = &search->course;
    size_t patience = is_refining(search) ? (size_t)2 * LEAST_BATCH : exploring_tries(search) / 4;
    return search->problem->settings.tries == 0 &&
           course->tries - course->last_gain >= ev_max_size(patience, 1);
}

static bool starts_afresh(const ev_class_search *search, size_t number) {
    return !is_refining(search) && (search->course.tries == 0 || !search->problem->settings.moves ||
                                    number % FRESH_EVERY == 0);
}

/* From a log-normal that is fitted to the best starts' counts. */
static size_t draw_count(const ev_class_course *course, ev_random *random) {
    const double least_spread = 0.2;
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < EV_CLASS_NOTED_STARTS && course->best_starts[i].classes > 0; i++) {
        double value = log(course->best_starts[i].classes);
        count++;
        sum += value;
        squares += value * value;
    }
    double mean = sum / count;
    double spread = sqrt(fmax(squares / count - mean * mean, least_spread * least_spread));
    double drawn = exp(mean + spread * ev_random_normal(random));
    return (size_t)fmin(ceil(drawn), EV_MIXTURE_MOST_CLASSES);
}

static ev_mixture_try *propose(const ev_class_search *search, size_t number, ev_error *error) {
    const ev_mixture *mixture = &current_rows(search)->mixture;
    ev_random random = ev_random_stream(search->problem->training->seed, number);
    size_t fewest = fewest_classes(search);
    size_t most = most_classes(search);
    if (search->problem->settings.block_start) {
        return ev_try_from_runs(mixture, most, error);
    }
    if (!starts_afresh(search, number)) {
        double unit = ev_random_unit(&random);
        size_t place =
            is_refining(search) ? 0 : (size_t)(unit * unit * unit * (double)search->ranking.count);
        return ev_try_moved(mixture, search->ranking.best[place], fewest, most, &random, error);
    }
    size_t classes = number == 0 ? 1
                     : search->course.tries == 0
                         ? first_counts[(number - 1) % EV_COUNT_OF(first_counts)]
                         : draw_count(&search->course, &random);
    return ev_try_from_seeds(mixture, ev_max_size(fewest, ev_min_size(classes, most)), &random,
                             error);
}

/* Many rows keep a try creeping upwards for a hundred cycles. A move takes up where its parent
 * stopped, so those cycles do more good when they are spent on further tries. */
static size_t cycles_of_a_try(const ev_class_search *search) {
    const ev_class_settings *settings = &search->problem->settings;
    bool brief = settings->moves && !settings->block_start &&
                 current_rows(search)->mixture.rows > MOST_PATIENT_ROWS;
    return brief ? ev_min_size(BRIEF_CYCLES, settings->max_cycles) : settings->max_cycles;
}

static bool propose_one(void *context, size_t index, ev_error *error) {
    ev_class_search *search = context;
    ev_mixture_try *made = search->batch[index] =
        propose(search, search->course.tries + index, error);
    if (made) {
        const ev_class_settings *settings = &search->problem->settings;
        size_t kept = ev_min_size(is_refining(search) ? 1 : settings->keep, search->ranking.count);
        made->most_cycles = (uint32_t)cycles_of_a_try(search);
        made->bar = kept > 0 ? search->ranking.best[kept - 1]->score : -INFINITY;
    }
    return made != NULL;
}

static bool begin_round(ev_class_search *search, bool hurry, ev_error *error) {
    search->batch_count = ev_min_size(hurry ? LEAST_BATCH : full_batch(search), tries_left(search));
    /* A failure leaves some unmade, and the last round's tries are not the batch's to free. */
    memset((void *)search->batch, 0, sizeof search->batch);
    return ev_parallel_for(search->batch_count, propose_one, search, error);
}

static bool enlist(ev_class_search *search, ev_mixture_try *attempt, size_t most_cycles) {
    if (attempt) {
        attempt->most_cycles =
            (uint32_t)ev_min_size(most_cycles, search->problem->settings.max_cycles);
        search->batch[search->batch_count++] = attempt;
    }
    return attempt != NULL;
}

/* The sample's best go on to all rows. So do a few mergers of the very best, briefly, since the
 * sample's scores cannot be set beside the table's. */
static bool begin_refining(ev_class_search *search, bool hurry, ev_error *error) {
    const ev_mixture *all = &search->problem->all.mixture;
    const ev_class_ranking *ranking = &search->ranking;
    search->course.explored = search->course.tries;
    size_t promoted = hurry ? 1 : ev_min_size(search->problem->settings.keep, ranking->count);
    bool ok = true;
    for (size_t place = 0; ok && place < promoted; place++) {
        const ev_mixture_try *best = ranking->best[place];
        ok = enlist(search, ev_try_from(all, ev_mixture_class(all, best, 0), best->classes, error),
                    place == 0 ? SIZE_MAX : RUNNER_UP_CYCLES);
    }
    ev_random random = ev_random_stream(search->problem->training->seed, search->course.tries);
    size_t best_count = ranking->best[0]->classes;
    size_t step = (best_count + MERGED_COUNTS - 1) / MERGED_COUNTS;
    bool merges = !hurry && search->problem->settings.classes == 0;
    for (size_t classes = 1; ok && merges && classes < best_count; classes += step) {
        ok = enlist(search, ev_try_merged(all, ranking->best[0], classes, &random, error),
                    MERGED_CYCLES);
    }
    ev_class_ranking_clear(&search->ranking);
    return ok;
}

static void note_start(ev_class_course *course, const ev_mixture_try *attempt) {
    struct ev_class_start start = {attempt->score, attempt->room};
    for (size_t i = 0; i < EV_CLASS_NOTED_STARTS && start.classes > 0; i++) {
        struct ev_class_start there = course->best_starts[i];
        if (there.classes == 0 || start.score > there.score) {
            course->best_starts[i] = start;
            start = there;
        }
    }
}

static double best_score(const ev_class_ranking *ranking) {
    return ranking->count > 0 ? ranking->best[0]->score : -INFINITY;
}

static bool rank_batch(ev_class_search *search, ev_error *error) {
    ev_class_course *course = &search->course;
    const ev_mixture *mixture = &current_rows(search)->mixture;
    double before = best_score(&search->ranking);
    for (size_t i = 0; i < search->batch_count; i++) {
        if (search->batch[i]->classes == 0 || !isfinite(search->batch[i]->score)) {
            return EV_FAIL(error, EV_ERR_INTERNAL, "a classification's score is not a number");
        }
    }
    for (size_t i = 0; i < search->batch_count; i++) {
        course->cycles += search->batch[i]->cycles;
        if (starts_afresh(search, course->tries + i)) {
            note_start(course, search->batch[i]);
        }
        course->duplicates += !ev_class_rank(&search->ranking, mixture, search->batch[i]);
    }
    course->tries += search->batch_count;
    search->batch_count = 0;
    /* Tries of many rows stop far enough apart that running on looks like a gain. */
    if (best_score(&search->ranking) > before + least_gain + 1e-4 * mixture->weight) {
        course->last_gain = course->tries;
    }
    ev_curve_report(search->problem->training->watcher,
                    (ev_curve_point){"score_per_row", "tries", NULL, course->tries,
                                     best_score(&search->ranking) / mixture->weight, NAN});
    return true;
}

/* If the winner was cut short, it leaves the ranking and runs on, as the last round's only try. */
static bool resume_winner(ev_class_search *search) {
    ev_mixture_try *best = search->ranking.best[0];
    size_t max_cycles = search->problem->settings.max_cycles;
    if (best->cycles < best->most_cycles || best->cycles >= max_cycles) {
        return false;
    }
    ev_class_unrank_best(&search->ranking);
    search->course.tries--;
    search->course.cycles -= best->cycles;
    best->done = false;
    best->bar = -INFINITY;
    return enlist(search, best, max_cycles);
}

static bool end_round(ev_class_search *search, bool hurry, ev_error *error) {
    if (!rank_batch(search, error)) {
        return false;
    }
    if (search->course.closing) {
        search->course.ended = true;
        return true;
    }
    bool stalled = has_stalled(search);
    if (!hurry && !stalled && tries_left(search) > 0) {
        return true;
    }
    if (has_sample(search) && !is_refining(search)) {
        return begin_refining(search, hurry, error);
    }
    search->course.out_of_tries = !stalled;
    search->course.closing = !hurry && resume_winner(search);
    search->course.ended = !search->course.closing;
    return true;
}

/* In a hurry, a try may end once it has a score. */
static size_t count_finished(const ev_class_search *search, bool hurry) {
    size_t finished = 0;
    for (size_t i = 0; i < search->batch_count; i++) {
        finished += search->batch[i]->done || (hurry && search->batch[i]->cycles > 0);
    }
    return finished;
}

/* Tries begin in order. In a hurry the rest are dropped, once any has a score. */
static void drop_unbegun(ev_class_search *search) {
    bool any = search->ranking.count > 0 || search->batch[0]->cycles > 0;
    while (any && search->batch_count > 0 && search->batch[search->batch_count - 1]->cycles == 0) {
        free(search->batch[--search->batch_count]);
    }
}

static double fraction_of(const ev_class_search *search) {
    double exploring_share = has_sample(search) ? 0.3 : 1;
    double tries =
        (double)(search->course.tries + search->course.closing + count_finished(search, false));
    if (!is_refining(search)) {
        return exploring_share * tries / (double)exploring_tries(search);
    }
    tries -= (double)search->course.explored;
    return exploring_share +
           (1 - exploring_share) * tries / (double)(refining_tries(search) + LEAST_BATCH);
}

bool ev_class_search_step(ev_class_search *search, ev_step *step, ev_error *error) {
    double began = ev_clock_seconds();
    bool ok = true;
    for (bool over = false; ok && !over && !search->course.ended;) {
        if (search->batch_count == 0 && !(step->hurry && search->ranking.count > 0)) {
            ok = begin_round(search, step->hurry, error);
        }
        if (ok && step->hurry) {
            drop_unbegun(search);
        }
        if (ok && count_finished(search, step->hurry) < search->batch_count) {
            ok = ev_class_run_cycles(current_rows(search), search->batch, search->batch_count,
                                     &search->shards, step, error);
        }
        if (ok && count_finished(search, step->hurry) == search->batch_count) {
            ok = end_round(search, step->hurry, error);
        }
        ok = ok && ev_step_is_over(step, began, &over, error);
    }
    step->done = ok && search->course.ended;
    step->fraction = !ok ? 0 : step->done ? 1 : fmin(fraction_of(search), 1);
    return ok;
}

void ev_class_search_save(const ev_class_search *search, ev_buffer *out) {
    const ev_mixture *mixture = &search->problem->all.mixture;
    EV_BUFFER_PUT(out, search->course);
    ev_class_ranking_save(&search->ranking, mixture, out);
    ev_tries_put(mixture, search->batch, search->batch_count, out);
}

bool ev_class_search_load(ev_class_search *search, ev_bytes saved, ev_error *error) {
    const ev_mixture *mixture = &search->problem->all.mixture;
    if (!EV_BYTES_TAKE(&saved, search->course, error) ||
        !ev_class_ranking_load(&search->ranking, mixture, &saved, error) ||
        !ev_tries_take(mixture, &saved, search->batch, EV_CLASS_MOST_BATCH, &search->batch_count,
                       error)) {
        return false;
    }
    bool needs_ranking =
        search->course.ended || (search->course.tries > 0 && search->batch_count == 0);
    return (saved.size == 0 && (search->ranking.count > 0 || !needs_ranking)) ||
           EV_FAIL(error, EV_ERR_DAMAGED, "a saved search does not suit its table");
}

void ev_class_search_clear(ev_class_search *search) {
    ev_class_ranking_clear(&search->ranking);
    for (size_t i = 0; i < search->batch_count; i++) {
        free(search->batch[i]);
    }
    search->batch_count = 0;
}
