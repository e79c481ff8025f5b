/* The scheduler's state.
 *
 * Each worker takes the lock, chooses the most deserving action that its device allows (choose.c),
 * does it without the lock, and records the outcome (worker.c). No thread coordinates them, so a
 * task costs two turns at the lock, and the store is written only when a job starts, is
 * checkpointed or ends.
 *
 * A job is `queued` or `open`. An open job is in one worker's hands alone while it is loaded,
 * advanced to its next stage or closed; otherwise any number of workers step its tasks, while one
 * may write its checkpoint. The store has the last word on a job's state: cancelling ends the job
 * there first, and whatever a worker then tries to store for it is refused. */
#ifndef EVOLVD_SCHED_INTERNAL_H
#define EVOLVD_SCHED_INTERNAL_H

#include "evolvd/sched.h"
#include "sched/launcher.h"

#include <pthread.h>

/* A bit for each of the scheduler's devices. */
typedef uint64_t ev_device_set;

/* The device of the jobs that have several ranks. It is not among the `device_count` real ones. */
enum { EV_CLUSTER = EV_MAX_DEVICES };

#define EV_EVERY_DEVICE (~(ev_device_set)0)

static inline ev_device_set ev_device_bit(size_t index) {
    return (ev_device_set)1 << index;
}

typedef struct ev_task {
    void *running;   /* the method's task, while it is open */
    size_t device;   /* or the rank, where it was opened */
    ev_buffer state; /* its result once it is done; before, a state on its way to or from disk */
    double fraction;
    size_t followers; /* the tasks after it in its batch */
    double began;     /* its batch */
    size_t batch_size;
    bool taken;
    bool done;
    bool unsaved;
    struct ev_task *next_idle;
} ev_task;

/* A stage and its tasks. */
typedef struct ev_round {
    ev_stage plan;
    ev_task *tasks;
    size_t next_unopened;
    size_t open_count;
    size_t done_count;
    double fraction_sum;
    ev_task *idle;                  /* open tasks between steps, longest waiting first */
    size_t batches[EV_MAX_DEVICES]; /* that are open */
    double batched_task_seconds;    /* of the last batch to end; 0 before one has */
    bool left_to_gpus;              /* the CPU opens no more tasks */
    double tasks_per_second;        /* in the last turn of its ranks */
} ev_round;

/* What a job has done, in this process and in earlier ones. */
typedef struct ev_history {
    double earlier_fit_seconds;
    uint64_t earlier_tasks; /* of the stages before this one */
    uint64_t hardware;      /* bit 0 for the CPU, and bit N + 1 for cuda:N */
    uint64_t hurried;       /* 1 once the time limit has cut anything short */
} ev_history;

typedef struct ev_progress {
    double fraction;
    size_t tasks_done;
    size_t tasks_total;
} ev_progress;

typedef enum ev_fate {
    EV_FATE_CONTINUE,
    EV_FATE_ENDED, /* the store has its end */
    EV_FATE_FAILED,
    EV_FATE_RESTART, /* its checkpoint turned out to be unusable */
    EV_FATE_YIELD,   /* its express trial is over, a suspect's is due, or the disk is full */
    EV_FATE_CLEARED, /* it has run in isolation for long enough */
} ev_fate;

typedef struct ev_job ev_job;
typedef struct ev_rank_group ev_rank_group;

/* The two ends of a kind of job; between them, its method is stepped. */
typedef struct ev_job_kind {
    /* Sets `method`, `fit` and `context`. */
    bool (*open)(ev_sched *sched, ev_job *job, ev_error *error);
    /* Makes the result and stores the job's success. */
    bool (*conclude)(ev_sched *sched, ev_job *job, ev_error *error);
    /* Releases whatever `open` set, even if that failed. */
    void (*close)(ev_sched *sched, ev_job *job);
} ev_job_kind;

extern const ev_job_kind ev_training_job;
extern const ev_job_kind ev_prediction_job;

/* A queued job's node in the tree of waiting.c. */
typedef struct ev_place {
    ev_job *before, *after;
    uint64_t height;
    size_t count;
    ev_device_set wanted[2]; /* by any job of the subtree, and by its untried ones */
} ev_place;

typedef struct ev_waiting {
    ev_job *root;
    ev_job *by_id[16384];
    uint64_t arrivals;
} ev_waiting;

struct ev_job {
    /* Fixed. */
    ev_id id;
    const ev_job_kind *kind;
    int64_t priority;
    double time_limit; /* infinite if there is none */
    bool cpu_only;     /* in this process */
    size_t rank_count;

    /* Changed only by a worker that has the job alone, and not read under the lock alone. */
    json_t *request; /* only while the job is open, so that a long queue takes little memory */
    const ev_method *method;
    void *fit;
    void *context;
    ev_rank_group *ranks; /* NULL unless it has several */
    json_t *warnings;
    double fit_started;
    bool resumed;
    bool checkpoint_discarded; /* at any time, for the warning */

    /* Under the lock, or by a worker that has the job alone. */
    ev_round round;
    ev_history history;
    bool checkpoint_unusable; /* until the next one is written */
    bool fit_saved;
    size_t rank_losses; /* since any task's work was kept */
    bool changed;       /* since the last checkpoint */
    double saved_at;

    /* Under the lock. */
    ev_job *next;
    ev_device_set devices;
    ev_place place;
    uint64_t arrival;
    double queued_at;
    bool suspect; /* the daemon keeps dying while it runs, so it runs by itself until it is saved */
    size_t faults; /* fatal GPU errors that it met on its own */
    bool isolated; /* it may have caused one, so no other job may use a GPU beside it */
    bool used_gpu; /* since it was opened */
    bool express;
    bool tried; /* it has had its trial in the express lane */
    size_t busy;
    bool alone;
    bool saving;
    double opened_at;
    double served;        /* workers' seconds, on a scale shared by the open jobs */
    double served_before; /* where on that scale it began */
    uint64_t reserved[EV_MAX_DEVICES];
    ev_progress progress;
    double eta_seconds; /* NaN while unknown */
    bool progress_frozen;
    ev_fate fate;
    ev_error error;
};

typedef struct ev_worker {
    uv_work_t request;
    ev_sched *sched;
    size_t device;
    ev_stream streams[EV_MAX_DEVICES]; /* by device; those on others are opened when needed */
} ev_worker;

typedef struct ev_device_state {
    ev_device device;
    size_t workers;
    size_t idle_workers;
    uint64_t reserved;
    uint64_t steps;
    double busy_seconds;
    pthread_cond_t work_arrived;
} ev_device_state;

enum { EV_JOB_KINDS = 2, EV_JOB_ENDINGS = 3 };

/* The jobs of one kind that have ended in this process. */
typedef struct ev_job_tally {
    uint64_t ended[EV_JOB_ENDINGS];
    ev_histogram waited, ran;
} ev_job_tally;

struct ev_sched {
    ev_sched_settings settings;
    ev_store *store;
    ev_model_cache *models;
    ev_job_listener *listener;
    void *listener_context;
    ev_worker *workers;
    size_t worker_count;
    size_t most_ranks;
    ev_error no_gpu; /* why no GPU is in use; EV_OK if one is */

    pthread_mutex_t lock;
    ev_device_state devices[EV_CLUSTER + 1];
    size_t device_count;
    ev_waiting queued;
    ev_job *open;
    double queue_held_until; /* 0 once a job has started since */
    bool stopping;
    bool lost; /* a fatal GPU error has spoilt the process */
    bool gpu_has_worked;
    ev_job_tally tallies[EV_JOB_KINDS];
    uint64_t failed_checkpoints;
};

/* devices.c */

bool ev_devices_open(ev_sched *sched, ev_error *error);
void ev_devices_close(ev_sched *sched);
bool ev_devices_select(const ev_sched *sched, const char *wanted, ev_device_set *set,
                       ev_error *error);
uint64_t ev_hardware_bit(const ev_device *device);
json_t *ev_hardware_names(uint64_t hardware);

/* cluster.c */

/* Checks the settings, and adds the cluster's worker. */
bool ev_cluster_open(ev_sched *sched, ev_error *error);
bool ev_cluster_admits(const ev_sched *sched, size_t ranks, const char *device, ev_error *error);
/* What to ask of the ranks, for a request's `device`. */
const char *ev_cluster_device(const ev_sched *sched, const char *wanted);
ev_launcher *ev_cluster_launch(const ev_sched *sched, const ev_job *job, ev_interrupt interrupt,
                               ev_error *error);

/* choose.c, under the lock */

/* Without a time limit, a job finishes its open tasks before it opens more, so it has no more open
 * than there are workers. With one, up to this many take turns, so that the time is spread over
 * them and is not all spent on the first few. */
enum { EV_TASKS_TAKING_TURNS = 64 };

bool ev_spreads_its_time(const ev_job *job);

typedef enum ev_action_kind {
    EV_ACTION_NONE,
    EV_ACTION_OPEN,
    EV_ACTION_TRY, /* open in the express lane */
    EV_ACTION_STEP,
    EV_ACTION_TURN, /* of its ranks */
    EV_ACTION_SAVE,
    EV_ACTION_ADVANCE,
    EV_ACTION_CLOSE,
} ev_action_kind;

typedef struct ev_action {
    ev_action_kind kind;
    ev_job *job;
    ev_task *task;
} ev_action;

/* Changes nothing. */
ev_action ev_choose_action(const ev_sched *sched, size_t device);
bool ev_stage_has_room(const ev_sched *sched, const ev_job *job, size_t device);

/* admit.c, under the lock */

enum { EV_HOLD_SECONDS = 1 };

/* Changes nothing. */
ev_action ev_choose_opening(const ev_sched *sched, size_t device, double now);
/* No job opens for a moment. Otherwise a full disk would fail the whole queue, one job at a time.
 */
void ev_hold_queue(ev_sched *sched, const ev_error *cause);
/* After each action: ends a job's isolation or its trial, if that is due. */
void ev_review_stay(ev_sched *sched, ev_job *job);

/* waiting.c, under the lock. What orders a job, and its devices, are fixed while it is queued. */

/* A job that comes back keeps its age. */
void ev_waiting_add(ev_waiting *waiting, ev_job *job);
void ev_waiting_remove(ev_waiting *waiting, ev_job *job);
size_t ev_waiting_count(const ev_waiting *waiting);
/* `position` counts from 1, and is 0 if the job is not queued. */
ev_job *ev_waiting_find(const ev_waiting *waiting, const char *id, size_t *position);
/* The first job that may use any of `devices`. */
ev_job *ev_waiting_first(const ev_waiting *waiting, ev_device_set devices, bool untried);

/* batches.c, under the lock */

/* The least that the stage needs on a device. */
uint64_t ev_stage_bytes(const ev_sched *sched, const ev_job *job, size_t device);
/* What it should reserve there, which is more if that makes room for larger batches. */
uint64_t ev_stage_reservation(const ev_sched *sched, const ev_job *job, size_t device);
bool ev_may_open_batch(const ev_sched *sched, const ev_job *job, size_t device);
/* Takes the first unopened task, and any that the device batches with it, once it has reserved. */
void ev_batch_begin(const ev_sched *sched, ev_job *job, size_t device);
/* For a task that is done: the next of its batch, which takes over from it, or NULL. */
ev_task *ev_batch_pass_on(const ev_sched *sched, ev_job *job, ev_task *task);
/* Puts an unfinished task of the CPU's back among the unopened, if a GPU would finish it sooner.
 * The caller must then close what it had running. */
bool ev_leave_to_gpus(const ev_sched *sched, ev_job *job, ev_task *task);

/* team.c */

/* The devices that a task uses if a worker of `device` steps it. */
ev_device_set ev_devices_of_task(const ev_job *job, size_t device);
bool ev_may_step_on(const ev_job *job, size_t device);
/* Without the lock. `streams` has room for every device. */
bool ev_team_gather(ev_worker *worker, ev_device_set devices, ev_stream *streams, ev_team *team,
                    ev_error *error);
bool ev_team_is_lost(const ev_team *team);

/* faults.c */

/* Called under the lock, which it releases while it writes, by a worker that is busy with
 * `witness`. */
void ev_device_lost(ev_sched *sched, ev_job *witness, size_t device, const ev_error *cause);

/* worker.c */

void ev_worker_run(uv_work_t *request);

/* queue.c */

void ev_unlink_job(ev_job **list, const ev_job *job);
void ev_wake_workers(ev_sched *sched, ev_device_set devices);
/* Stores a job's end, with its progress, and tells the listener. Called without the lock. */
bool ev_job_end_with(ev_sched *sched, ev_job *job, ev_job_end end, ev_error *error);

/* report.c, without the lock */

/* Once the store has the job as "queued" or "running". */
void ev_report_state(ev_sched *sched, const char *id, const char *state);
/* Taken before a job ends, since it may be deleted at once. It may be NULL. */
json_t *ev_report_brief(ev_sched *sched, const char *id);
void ev_report_end(ev_sched *sched, const char *id, const json_t *brief, const ev_job_end *end);

/* round.c */

/* Makes the tasks of the stage that the fit is at. */
bool ev_round_begin(ev_job *job, ev_error *error);
void ev_round_clear(ev_job *job);
void ev_round_skip_done(ev_round *round);
bool ev_round_absorb(ev_job *job, bool hurry, ev_error *error);
/* Under the lock. The first takes over `state`. */
void ev_round_keep_state(ev_job *job, ev_task *task, ev_buffer state);
void ev_round_note_step(ev_round *round, ev_task *task, double fraction, bool done);
double ev_fit_seconds(const ev_job *job);
/* Before the current stage must hurry. */
double ev_seconds_allowed(const ev_job *job);
/* Under the lock. Progress never falls, even when a fit starts again. */
void ev_progress_update(ev_sched *sched, ev_job *job);
/* Makes it an event. */
void ev_progress_post(ev_sched *sched, const ev_job *job, ev_progress progress, double eta_seconds);
json_t *ev_progress_to_json(ev_progress progress, double eta_seconds);

/* checkpoint.c */

/* Sets the job's fit, round and history, from its checkpoint if it has a usable one. */
bool ev_checkpoint_resume(ev_sched *sched, ev_job *job, const ev_training *training,
                          ev_error *error);
/* Called under the lock, which it releases while it writes. A failure is logged. */
void ev_checkpoint_save(ev_sched *sched, ev_job *job);

#endif
