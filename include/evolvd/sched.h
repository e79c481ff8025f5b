/* The queue and the workers. Any thread may call these, except where noted. */
#ifndef EVOLVD_SCHED_H
#define EVOLVD_SCHED_H

#include "evolvd/catalog.h"
#include "evolvd/prediction.h"
#include "evolvd/prometheus.h"

#include <uv.h>

typedef struct ev_sched ev_sched;

/* See docs/clusters.md. Each may be NULL or 0. */
typedef struct ev_mpi_settings {
    const char *hosts;
    const char *launcher;
    const char *worker;
    size_t max_ranks;
} ev_mpi_settings;

typedef struct ev_sched_settings {
    ev_mpi_settings mpi;
    const char *devices;     /* "auto", or a list such as "cuda:0,cpu" */
    size_t workers;          /* on each device; 0 chooses by the number of cores */
    size_t max_running_jobs; /* on each device */
    size_t max_attempts;
    double checkpoint_seconds;
    double express_seconds; /* how long a job waits for the express lane, and may use it; or 0 */
    size_t faults_in_a_row; /* what ev_sched_faults_in_a_row gave in the last process, or 0 */
    /* Called on a worker's thread after a fatal GPU error, which stops the scheduler; or NULL. */
    void (*on_lost)(void);
} ev_sched_settings;

/* Opens the devices and takes up the store's unfinished jobs. */
ev_sched *ev_sched_open(const ev_sched_settings *settings, ev_store *store, ev_model_cache *models,
                        ev_error *error);

/* Each worker keeps one thread of libuv's pool for itself. */
size_t ev_sched_worker_count(const ev_sched *sched);

/* On the loop's thread. The workers keep the loop running until they are stopped. The listener is
 * called once a job's end is in the store. */
void ev_sched_start(ev_sched *sched, uv_loop_t *loop, ev_job_listener *listener, void *context);

/* Asks the workers to checkpoint their jobs and return. */
void ev_sched_stop(ev_sched *sched);

/* 0 unless a fatal GPU error has spoilt this process. Otherwise, how many there have been since a
 * GPU last did a job's work well. */
size_t ev_sched_faults_in_a_row(ev_sched *sched);

/* Once the loop has ended. */
void ev_sched_close(ev_sched *sched);

/* Stores and queues a job whose request has been checked, unless it repeats an earlier one.
 * EV_ERR_NO_DEVICE if it asks for a device that is not here. */
bool ev_sched_submit(ev_sched *sched, const ev_new_job *job, ev_id *id, ev_error *error);

/* Succeeds too if the job has already ended. */
bool ev_sched_cancel(ev_sched *sched, const char *id, ev_error *error);

/* Brings a job from the store up to date: done, progress and queue_position. */
bool ev_sched_annotate(ev_sched *sched, json_t *job, ev_error *error);

/* {items, cuda: {compiled, usable, reason}} */
json_t *ev_sched_describe_devices(ev_sched *sched, ev_error *error);

/* Writes the metrics of jobs and devices. */
void ev_sched_expose(ev_sched *sched, ev_exposition *out);

/* The text in one format within a predict job's file. */
bool ev_stored_predictions(ev_bytes file, ev_format format, ev_bytes *text, ev_error *error);

#endif
