/* One pool of helper threads serves every loop in the process. A caller always works on its own
 * loop, so a loop finishes even if no helper comes, and helpers join only while fewer threads are
 * inside loops than there are cores, so that concurrent tasks do not oversubscribe the machine.
 * libuv's pool cannot do this job: its threads are the callers. */
#include "evolvd/parallel.h"

#include "evolvd/memory.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <uv.h>

enum { COPY_PIECE_BYTES = 128 << 10 };

typedef struct loop {
    ev_loop_body *body;
    void *context;
    size_t count;
    atomic_size_t next_index;
    atomic_size_t helpers;
    atomic_bool failed;
    ev_error *error;
    struct loop *older;
} loop;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    pthread_cond_t helper_left;
    loop *newest;
    atomic_size_t loops_posted;
    atomic_size_t threads;
    size_t helpers;
    size_t busy;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .work_arrived = PTHREAD_COND_INITIALIZER,
          .helper_left = PTHREAD_COND_INITIALIZER};

static _Thread_local bool inside_loop;

/* Waking a sleeping thread costs about as much as a short loop, and short loops come in runs. */
static const double spin_seconds = 100e-6;

static void spin_while_equal(const atomic_size_t *watched, size_t value) {
    double deadline = ev_clock_seconds() + spin_seconds;
    while (atomic_load(watched) == value && ev_clock_seconds() < deadline) {
    }
}

static void work_on(loop *work) {
    ev_error error;
    for (size_t index = work->next_index++; index < work->count; index = work->next_index++) {
        if (!work->body(work->context, index, &error)) {
            work->next_index = work->count;
            if (!atomic_exchange(&work->failed, true)) {
                *work->error = error;
            }
        }
    }
}

static loop *loop_needing_help(void) {
    loop *work = pool.busy < pool.threads ? pool.newest : NULL;
    while (work && work->next_index >= work->count) {
        work = work->older;
    }
    return work;
}

static void *help(void *unused) {
    (void)unused;
    inside_loop = true;
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        loop *work = loop_needing_help();
        if (!work) {
            pthread_cond_wait(&pool.work_arrived, &pool.lock);
            continue;
        }
        pool.busy++;
        work->helpers++;
        pthread_mutex_unlock(&pool.lock);
        work_on(work);
        pthread_mutex_lock(&pool.lock);
        pool.busy--;
        work->helpers--;
        pthread_cond_broadcast(&pool.helper_left);
        if (!loop_needing_help()) {
            size_t posted = pool.loops_posted;
            pthread_mutex_unlock(&pool.lock);
            spin_while_equal(&pool.loops_posted, posted);
            pthread_mutex_lock(&pool.lock);
        }
    }
    return NULL;
}

/* A helper that cannot be started only makes loops slower. */
static void start_helpers(size_t wanted) {
    if (pool.helpers >= wanted) {
        return;
    }
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    while (pool.helpers < wanted && pthread_create(&thread, NULL, help, NULL) == 0) {
        pthread_detach(thread);
        pool.helpers++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void post(loop *work, bool outermost) {
    size_t threads = ev_parallel_threads();
    pthread_mutex_lock(&pool.lock);
    start_helpers(threads - 1);
    work->older = pool.newest;
    pool.newest = work;
    pool.busy += outermost;
    for (size_t woken = 1; woken < work->count && pool.busy + woken <= threads; woken++) {
        pthread_cond_signal(&pool.work_arrived);
    }
    pthread_mutex_unlock(&pool.lock);
    pool.loops_posted++;
}

static void withdraw(loop *work, bool outermost) {
    for (size_t helpers = work->helpers; helpers > 0; helpers = work->helpers) {
        spin_while_equal(&work->helpers, helpers);
        if (work->helpers == helpers) {
            break;
        }
    }
    pthread_mutex_lock(&pool.lock);
    loop **link = &pool.newest;
    while (*link != work) {
        link = &(*link)->older;
    }
    *link = work->older;
    pool.busy -= outermost;
    if (loop_needing_help()) {
        pthread_cond_signal(&pool.work_arrived);
    }
    while (work->helpers > 0) {
        pthread_cond_wait(&pool.helper_left, &pool.lock);
    }
    pthread_mutex_unlock(&pool.lock);
}

bool ev_parallel_for(size_t count, ev_loop_body *body, void *context, ev_error *error) {
    if (count <= 1) {
        return count == 0 || body(context, 0, error);
    }
    loop work = {.body = body, .context = context, .count = count, .error = error};
    bool outermost = !inside_loop;
    inside_loop = true;
    post(&work, outermost);
    work_on(&work);
    withdraw(&work, outermost);
    inside_loop = !outermost;
    return !work.failed;
}

typedef struct copy {
    char *to;
    const char *from;
    size_t bytes;
} copy;

static bool copy_piece(void *context, size_t index, ev_error *error) {
    (void)error;
    const copy *whole = context;
    size_t start = index * COPY_PIECE_BYTES;
    memcpy(whole->to + start, whole->from + start,
           ev_min_size(COPY_PIECE_BYTES, whole->bytes - start));
    return true;
}

void ev_parallel_copy(void *to, const void *from, size_t bytes) {
    copy whole = {to, from, bytes};
    size_t pieces = (bytes + COPY_PIECE_BYTES - 1) / COPY_PIECE_BYTES;
    ev_error never_set;
    (void)ev_parallel_for(pieces, copy_piece, &whole, &never_set);
}

size_t ev_parallel_threads(void) {
    if (pool.threads == 0) {
        pool.threads = uv_available_parallelism();
    }
    return pool.threads;
}

void ev_parallel_set_threads(size_t threads) {
    pool.threads = threads;
}

double ev_clock_seconds(void) {
    return (double)uv_hrtime() * 1e-9;
}
