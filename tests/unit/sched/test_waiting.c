/* The queue's tree against a plain scan of all the jobs. */
#include "check.h"
#include "evolvd/random.h"
#include "sched/internal.h"

#include <stdio.h>

enum { JOBS = 300, DEVICES = 3 };

static ev_waiting waiting;
static ev_job jobs[JOBS];
static bool queued[JOBS];

/* Lower goes first. */
static int64_t rank_of(const ev_job *job) {
    return (int64_t)job->arrival - 1000000 * job->priority - 1000000000 * (int64_t)job->isolated;
}

static const ev_job *first_by_scan(ev_device_set devices, bool untried) {
    const ev_job *first = NULL;
    for (size_t i = 0; i < JOBS; i++) {
        if (queued[i] && (jobs[i].devices & devices) && !(untried && jobs[i].tried) &&
            (!first || rank_of(&jobs[i]) < rank_of(first))) {
            first = &jobs[i];
        }
    }
    return first;
}

static size_t position_by_scan(size_t index) {
    size_t position = 0;
    for (size_t i = 0; queued[index] && i < JOBS; i++) {
        position += queued[i] && rank_of(&jobs[i]) <= rank_of(&jobs[index]);
    }
    return position;
}

static void toggle(size_t index, ev_random *random) {
    ev_job *job = &jobs[index];
    if (queued[index]) {
        ev_waiting_remove(&waiting, job);
    } else {
        (void)snprintf(job->id.text, sizeof job->id.text, "j_%zu", index);
        job->priority = (int64_t)ev_random_below(random, 5) - 2;
        job->isolated = ev_random_below(random, 50) == 0;
        job->tried = ev_random_below(random, 10) > 0;
        /* The last device is rarely wanted. */
        job->devices = 1 + ev_random_below(random, ev_random_below(random, 40) ? 3 : 7);
        ev_waiting_add(&waiting, job);
    }
    queued[index] = !queued[index];
}

TEST(the_tree_answers_as_a_scan_does) {
    ev_random random = ev_random_stream(1, 0);
    size_t count = 0;
    for (size_t step = 0; step < 5000; step++) {
        size_t index = ev_random_below(&random, JOBS);
        toggle(index, &random);
        count = queued[index] ? count + 1 : count - 1;
        assert_int_equal(ev_waiting_count(&waiting), count);

        size_t asked = ev_random_below(&random, JOBS);
        size_t position = 0;
        assert_ptr_equal(ev_waiting_find(&waiting, jobs[asked].id.text, &position),
                         queued[asked] ? &jobs[asked] : NULL);
        assert_int_equal(position, position_by_scan(asked));
        for (size_t i = 0; i < 2 * DEVICES; i++) {
            ev_device_set device = ev_device_bit(i / 2);
            assert_ptr_equal(ev_waiting_first(&waiting, device, i % 2),
                             first_by_scan(device, i % 2));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_tree_answers_as_a_scan_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
