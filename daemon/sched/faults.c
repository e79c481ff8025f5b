/* Fatal GPU errors. One spoils every later CUDA call of the process, whoever makes it, so the job
 * that meets it need not be the one that caused it. The scheduler stops as it does for SIGTERM,
 * having noted in the store which jobs were using a GPU, and its owner starts a new process. */
#include "evolvd/log.h"
#include "sched/internal.h"

enum { FAULTS_THAT_FAIL_A_JOB = 2 };

typedef struct suspect {
    ev_id id;
    size_t faults;
} suspect;

static void count_against(ev_job *job, const ev_error *cause) {
    if (++job->faults >= FAULTS_THAT_FAIL_A_JOB && job->fate != EV_FATE_ENDED) {
        job->fate = EV_FATE_FAILED;
        ev_error_set(&job->error, EV_ERR_DEVICE,
                     "the job met a fatal GPU error twice while no other job was using a GPU: %s",
                     cause->message);
        ev_error_hint(&job->error, "\"device\": \"cpu\" does without the GPU; if other jobs fail "
                                   "in this way too, check it with nvidia-smi");
    }
}

/* If a suspect is not stored, the fault happens again, which the limit on restarts bounds. */
static void store_suspects(ev_sched *sched, const ev_buffer *list) {
    const suspect *suspects = (const suspect *)list->data;
    for (size_t i = 0; i < list->size / sizeof *suspects; i++) {
        ev_error error;
        const char *id = suspects[i].id.text;
        if (!ev_store_isolate_job(sched->store, id, true, suspects[i].faults, &error) &&
            error.code != EV_ERR_CONFLICT) {
            ev_log("error", "job %s was not isolated: %s", id, error.message);
        }
    }
}

void ev_device_lost(ev_sched *sched, ev_job *witness, size_t device, const ev_error *cause) {
    if (sched->lost) {
        return;
    }
    sched->lost = sched->stopping = true;
    size_t users = 0;
    for (const ev_job *job = sched->open; job; job = job->next) {
        users += job->used_gpu;
    }
    if (users == 1) {
        count_against(witness, cause);
    }
    ev_buffer suspects = {0};
    for (const ev_job *job = sched->open; job; job = job->next) {
        if (job->used_gpu) {
            ev_buffer_append(&suspects, &(suspect){job->id, job->faults}, sizeof(suspect));
        }
    }
    ev_wake_workers(sched, EV_EVERY_DEVICE);
    pthread_mutex_unlock(&sched->lock);

    ev_log("error", "fatal error on %s, with %zu job%s using GPUs: %s",
           sched->devices[device].device.name, users, users == 1 ? "" : "s", cause->message);
    store_suspects(sched, &suspects);
    ev_buffer_free(&suspects);
    if (sched->settings.on_lost) {
        sched->settings.on_lost();
    }
    pthread_mutex_lock(&sched->lock);
}

size_t ev_sched_faults_in_a_row(ev_sched *sched) {
    pthread_mutex_lock(&sched->lock);
    size_t earlier = sched->gpu_has_worked ? 0 : sched->settings.faults_in_a_row;
    size_t faults = sched->lost ? earlier + 1 : 0;
    pthread_mutex_unlock(&sched->lock);
    return faults;
}
