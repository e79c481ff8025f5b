#include "ranks.h"

#include "check.h"

#include <pthread.h>
#include <string.h>

typedef struct process {
    const ev_method *method;
    const ev_training *training;
    rank_plan plan;
    ev_buffer *saved; /* shared */
    size_t rank;
    const void *offered;
    size_t count;
    ev_summand summand;
    ev_error error;
    bool ok;
} process;

static pthread_barrier_t meeting;
static process processes[MOST_RANKS];
static _Thread_local process *own;

static void add_offer(const process *other, void *sums) {
    for (size_t i = 0; i < other->count; i++) {
        if (other->summand == EV_SUM_DOUBLES) {
            ((double *)sums)[i] += ((const double *)other->offered)[i];
        } else {
            ((uint64_t *)sums)[i] += ((const uint64_t *)other->offered)[i];
        }
    }
}

static bool sum_over_threads(ev_summand summand, void *values, size_t count, ev_error *error) {
    uint64_t *sums = EV_NEW(uint64_t, count, error);
    own->offered = values;
    own->count = count;
    own->summand = summand;
    pthread_barrier_wait(&meeting);
    bool ok = sums != NULL;
    for (const process *other = processes; ok && other < processes + own->plan.ranks; other++) {
        ok = (other->count == count && other->summand == summand) ||
             EV_FAIL(error, EV_ERR_INTERNAL, "the ranks are out of step");
        if (ok) {
            add_offer(other, sums);
        }
    }
    pthread_barrier_wait(&meeting);
    if (ok) {
        memcpy(values, sums, count * sizeof *sums);
    }
    free(sums);
    return ok;
}

static void *run_process(void *context) {
    static const ev_device cpu = {.kind = EV_DEVICE_CPU, .name = "cpu"};
    own = context;
    const ev_method *method = own->method;
    rank_plan plan = own->plan;
    ev_stream stream = {.device = &cpu};
    ev_team team = {&stream, 1, own->rank, plan.ranks, plan.ranks > 1 ? sum_over_threads : NULL};
    ev_step step = {&stream, &team, .seconds = plan.reopen && own->rank + 1 == plan.ranks ? 0 : 1e6,
                    .hurry = plan.hurry};
    void *fit = method->fit_open(own->training, (ev_bytes){0}, &own->error);
    own->ok = fit != NULL;
    for (size_t left = plan.most_steps ? plan.most_steps : SIZE_MAX; own->ok && !step.done && left;
         left--) {
        void *task = method->task_open(fit, 0, ev_buffer_bytes(own->saved), &own->error);
        own->ok = task && method->task_step(task, &step, &own->error);
        if (own->ok && own->rank == 0) {
            ev_buffer_free(own->saved);
            method->task_save(task, own->saved);
        }
        if (task) {
            method->task_close(task);
        }
        pthread_barrier_wait(&meeting);
    }
    if (fit) {
        method->fit_close(fit);
    }
    return NULL;
}

void run_on_ranks(const ev_method *method, const ev_training *training, rank_plan plan,
                  ev_buffer *saved) {
    pthread_t threads[MOST_RANKS];
    assert_int_equal(pthread_barrier_init(&meeting, NULL, (unsigned)plan.ranks), 0);
    for (size_t rank = 0; rank < plan.ranks; rank++) {
        processes[rank] = (process){method, training, plan, saved, .rank = rank};
        assert_int_equal(pthread_create(&threads[rank], NULL, run_process, &processes[rank]), 0);
    }
    for (size_t rank = 0; rank < plan.ranks; rank++) {
        pthread_join(threads[rank], NULL);
    }
    pthread_barrier_destroy(&meeting);
    for (size_t rank = 0; rank < plan.ranks; rank++) {
        ASSERT_OK(processes[rank].ok, processes[rank].error);
    }
}
