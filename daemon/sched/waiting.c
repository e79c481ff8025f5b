/* The queued jobs in order: suspects, isolated ones, then by falling priority, then by age.
 *
 * They form a treap whose nodes are the jobs themselves, so queueing cannot fail. Each node sums up
 * its subtree, which gives a job's position and a device's first job in logarithmic time. */
#include "evolvd/parallel.h"
#include "evolvd/random.h"
#include "sched/internal.h"

#include <string.h>

static bool precedes(const ev_job *job, const ev_job *other) {
    if (job->suspect != other->suspect) {
        return job->suspect;
    }
    if (job->isolated != other->isolated) {
        return job->isolated;
    }
    return job->priority != other->priority ? job->priority > other->priority
                                            : job->arrival < other->arrival;
}

static size_t count_of(const ev_job *tree) {
    return tree ? tree->place.count : 0;
}

static ev_device_set wanted_by(const ev_job *job, bool untried) {
    return untried && job->tried ? 0 : job->devices;
}

static ev_device_set wanted_in(const ev_job *tree, bool untried) {
    return tree ? tree->place.wanted[untried] : 0;
}

static ev_job *summed(ev_job *tree) {
    ev_place *place = &tree->place;
    place->count = 1 + count_of(place->before) + count_of(place->after);
    for (int untried = 0; untried < 2; untried++) {
        place->wanted[untried] = wanted_by(tree, untried) | wanted_in(place->before, untried) |
                                 wanted_in(place->after, untried);
    }
    return tree;
}

static ev_job *joined(ev_job *front, ev_job *back) {
    if (!front || !back) {
        return front ? front : back;
    }
    if (front->place.height > back->place.height) {
        front->place.after = joined(front->place.after, back);
        return summed(front);
    }
    back->place.before = joined(front, back->place.before);
    return summed(back);
}

/* Into the jobs before `job` and those after it, leaving out `job` itself. */
static void split(ev_job *tree, const ev_job *job, ev_job **front, ev_job **back) {
    if (!tree || tree == job) {
        *front = tree ? tree->place.before : NULL;
        *back = tree ? tree->place.after : NULL;
    } else if (precedes(tree, job)) {
        split(tree->place.after, job, &tree->place.after, back);
        *front = summed(tree);
    } else {
        split(tree->place.before, job, front, &tree->place.before);
        *back = summed(tree);
    }
}

static uint64_t hash_of(const char *id) {
    uint64_t hash = 0;
    for (; *id; id++) {
        hash = hash * 31 + (unsigned char)*id;
    }
    return ev_mix_bits(hash);
}

void ev_waiting_add(ev_waiting *waiting, ev_job *job) {
    job->arrival = job->arrival ? job->arrival : ++waiting->arrivals;
    job->queued_at = ev_clock_seconds();
    job->place = (ev_place){.height = hash_of(job->id.text)};
    ev_job *front = NULL;
    ev_job *back = NULL;
    split(waiting->root, job, &front, &back);
    waiting->root = joined(joined(front, summed(job)), back);

    ev_job **bucket = &waiting->by_id[job->place.height % EV_COUNT_OF(waiting->by_id)];
    job->next = *bucket;
    *bucket = job;
}

void ev_waiting_remove(ev_waiting *waiting, ev_job *job) {
    ev_job *front = NULL;
    ev_job *back = NULL;
    split(waiting->root, job, &front, &back);
    waiting->root = joined(front, back);
    ev_unlink_job(&waiting->by_id[job->place.height % EV_COUNT_OF(waiting->by_id)], job);
}

size_t ev_waiting_count(const ev_waiting *waiting) {
    return count_of(waiting->root);
}

ev_job *ev_waiting_find(const ev_waiting *waiting, const char *id, size_t *position) {
    ev_job *job = waiting->by_id[hash_of(id) % EV_COUNT_OF(waiting->by_id)];
    while (job && strcmp(job->id.text, id) != 0) {
        job = job->next;
    }
    *position = 0;
    for (const ev_job *tree = job ? waiting->root : NULL; tree;) {
        bool behind = precedes(job, tree);
        *position += behind ? 0 : count_of(tree->place.before) + 1;
        tree = behind ? tree->place.before : tree->place.after;
    }
    return job;
}

ev_job *ev_waiting_first(const ev_waiting *waiting, ev_device_set devices, bool untried) {
    ev_job *tree = waiting->root;
    while (wanted_in(tree, untried) & devices) {
        if (wanted_in(tree->place.before, untried) & devices) {
            tree = tree->place.before;
        } else if (wanted_by(tree, untried) & devices) {
            return tree;
        } else {
            tree = tree->place.after;
        }
    }
    return NULL;
}
