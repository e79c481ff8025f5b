/* A learner is a table of parameters and a table of functions.
 *
 * A fit is stages of tasks. The scheduler asks `plan` for the current stage, runs its tasks in any
 * order on any workers, and hands their results to `absorb`, until a stage has no tasks. A fit
 * changes only in `absorb`; during a stage, tasks, `plan` and `fit_save` may read it from many
 * threads at once. A task's result depends only on the training data, the seed, its index and the
 * fit, so a checkpoint is the saved fit and the saved state of the current stage's tasks. */
#ifndef EVOLVD_LEARNER_H
#define EVOLVD_LEARNER_H

#include "evolvd/computation.h"
#include "evolvd/device.h"
#include "evolvd/examples.h"
#include "evolvd/formula_sum.h"
#include "evolvd/learning_curve.h"
#include "evolvd/outputs.h"
#include "evolvd/team.h"

typedef enum ev_param_type {
    EV_PARAM_INTEGER,
    EV_PARAM_NUMBER,
    EV_PARAM_BOOLEAN,
    EV_PARAM_CHOICE,  /* one of `choices` */
    EV_PARAM_CHOICES, /* a list of one or more of `choices` */
    EV_PARAM_STRINGS, /* a list of strings */
    EV_PARAM_MATRIX,  /* a list of equally long lists of numbers */
    EV_PARAM_STRING,  /* not empty */
    EV_PARAM_OBJECT,  /* its members are checked by whoever reads them */
    EV_PARAM_OBJECTS, /* a list of those */
    EV_PARAM_ROWS,    /* a share from 0 up to 1, or a dataset's id */
    EV_PARAM_WEIGHTS, /* one of `choices`, or an object of numbers */
} ev_param_type;

typedef struct ev_param {
    const char *name;
    ev_param_type type;
    const char *fallback;       /* the default as JSON, which a request's null also asks for */
    double minimum, maximum;    /* inclusive, for numbers and a matrix's entries */
    const char *const *choices; /* ends with NULL */
    const char *description;
} ev_param;

typedef enum ev_task_kind {
    EV_CLASSIFICATION,
    EV_REGRESSION,
    EV_CLUSTERING,
    EV_CODING
} ev_task_kind;

static inline bool ev_has_target(ev_task_kind task) {
    return task == EV_CLASSIFICATION || task == EV_REGRESSION;
}

/* What goes into a model and what comes out. It outlives every fit and model made with it. */
typedef struct ev_signature {
    ev_task_kind task;
    ev_field *inputs;
    size_t input_count;
    char **classes;
    size_t class_count;          /* 0 for regression, and for a clustering until it is stored */
    struct ev_name_index *index; /* or NULL; see learn/name_index.h */
} ev_signature;

/* With a target, the outputs per row: a probability for each class, or one number. */
static inline size_t ev_output_count(const ev_signature *signature) {
    return signature->task == EV_CLASSIFICATION ? signature->class_count : 1;
}

/* All of it outlives the fit. The examples' columns are the signature's inputs, in order. */
typedef struct ev_training {
    const ev_signature *signature;
    const ev_examples *examples;
    /* NULL if the request named no validation rows: the learner then holds some out itself. It has
     * no rows if the request asked for none. */
    const ev_examples *validation;
    const double *class_weights; /* multiply the rows' weights in fitting; NULL for none */
    const json_t *params;        /* checked, with every default */
    uint64_t seed;
    ev_curve_watcher watcher;
} ev_training;

/* For tasks that a GPU does better several at a time. Its worker then opens the first of a batch
 * of consecutive tasks, and that one stands for each in turn: once it is done and saved, its next
 * step is the next task's. The stage must be `in_turn`, as the CPU gives up a task near the end if
 * a GPU would finish it sooner. */
typedef struct ev_batching {
    size_t tasks;          /* the most in a batch; 0 if the stage has no batches */
    size_t at_once;        /* the most batches on one GPU */
    uint64_t shared_bytes; /* what they need there together ... */
    uint64_t task_bytes;   /* ... and for each of their tasks */
} ev_batching;

typedef struct ev_stage {
    size_t task_count;     /* 0 when only `finish` is left */
    double fraction_start; /* of the whole fit, done before this stage ... */
    double fraction_end;   /* ... and after it; estimates */
    uint64_t device_bytes; /* what the fit keeps on each device that runs its tasks */
    ev_batching batching;
    bool in_turn; /* an unfinished task is of no use, so a time limit is not spread over many */
    bool sharded; /* each task shares its rows among all the job's devices; see learn/shards.h */
    bool same_on_any_device; /* in the last stage: the kinds of device had no bearing on the fit */
} ev_stage;

/* What a GPU needs while it has this many of a batched stage's tasks open. */
static inline uint64_t ev_batched_bytes(const ev_stage *stage, size_t tasks) {
    return stage->device_bytes + stage->batching.shared_bytes + tasks * stage->batching.task_bytes;
}

typedef struct ev_step {
    ev_stream *stream;      /* a task's steps may come on different streams, of one device */
    const ev_team *team;    /* `stream` alone, unless the stage is sharded; NULL means that too */
    double seconds;         /* return about this soon, but make some progress even if it is 0 */
    bool hurry;             /* the time limit has passed: end as soon as there is any result */
    size_t tasks_to_follow; /* in its batch */
    double fraction;        /* out: of this task */
    bool done;              /* out */
    uint64_t *traffic;      /* if not NULL, counts the bytes given to sums over ranks */
} ev_step;

/* Where the rows that measure a model came from. */
typedef enum ev_held_out_source {
    EV_HELD_OUT_VALIDATION,   /* they fitted no coefficient */
    EV_HELD_OUT_BEFORE_REFIT, /* they were scored, and then joined a last refit */
    EV_HELD_OUT_OUT_OF_FOLD,  /* each was scored by a like model that was fitted without it */
    EV_HELD_OUT_OUT_OF_BAG,   /* each was scored by the trees that had not drawn it */
    EV_HELD_OUT_TRAINING,     /* they fitted the model, so the figures are optimistic */
} ev_held_out_source;

typedef struct ev_candidate {
    void *model;
    size_t terms;
    size_t nodes;
    double *held_out_outputs; /* rows x outputs; NULL if `predict` gives them */
} ev_candidate;

/* The caller takes over the array, its models and their outputs, and the JSON, even on failure. */
typedef struct ev_fit_result {
    ev_candidate *candidates; /* smaller models by rising size, then the model itself */
    size_t candidate_count;
    const ev_examples *held_out; /* valid until the fit is closed */
    ev_held_out_source held_out_source;
    const char *stop_reason;  /* static text */
    json_t *warnings;         /* an array, or NULL */
    json_t *stats;            /* an object for the job's stats, or NULL */
    json_t *cross_validation; /* learners leave it NULL */
} ev_fit_result;

/* A table on its way through a GPU. */
typedef struct ev_gpu_prediction {
    const ev_table *table;
    double *outputs;   /* for all of its rows; they start as zeros */
    ev_stream *stream; /* each call may bring another, of the same device */
    size_t rows_done;  /* the rows before this one have their outputs */
    void *kept;        /* the predictor's own, such as the model's copy there; it starts as NULL */
} ev_gpu_prediction;

/* Gives what a method's `predict` does, up to rounding. */
typedef struct ev_gpu_predictor {
    /* Whether a GPU would be done sooner than the CPU, with the model's upload counted. */
    bool (*pays)(const void *model, size_t rows);
    /* Works for 100 ms or less, which need not finish a row. It is called until all are done. */
    bool (*advance)(const void *model, ev_gpu_prediction *prediction, ev_error *error);
    /* Frees `kept`, unless that is NULL, on any thread and after a failure too. */
    void (*release)(void *kept);
} ev_gpu_predictor;

/* One way to fit and to use a model. */
typedef struct ev_method {
    /* `saved` is empty, or what `fit_save` wrote for the same training. EV_ERR_DAMAGED, here or
     * from `task_open`, means that the checkpoint is unusable and the fit should start again. */
    void *(*fit_open)(const ev_training *training, ev_bytes saved, ev_error *error);
    ev_stage (*plan)(const void *fit);
    /* `results` has what `task_save` wrote for each finished task of the stage, in order. */
    bool (*absorb)(void *fit, const ev_bytes *results, bool hurry, ev_error *error);
    void (*fit_save)(const void *fit, ev_buffer *out);
    bool (*finish)(void *fit, ev_fit_result *result, ev_error *error);
    void (*fit_close)(void *fit);

    /* Optional: the share of the time limit after which the current stage must hurry, if not 1. */
    double (*time_share)(const void *fit);

    /* `saved` is empty, or what `task_save` wrote for this task before it was done. */
    void *(*task_open)(void *fit, size_t index, ev_bytes saved, ev_error *error);
    bool (*task_step)(void *task, ev_step *step, ev_error *error);
    void (*task_save)(const void *task, ev_buffer *out);
    void (*task_close)(void *task);

    /* A model never changes, and any number of threads may use it at once. Tables given to it have
     * the signature's inputs as their first columns, in order. It is saved as a JSON object, and
     * `model_load` must check all of that, since users may import any. */
    void (*model_save)(const void *model, ev_buffer *out);
    void *(*model_load)(const ev_signature *signature, ev_bytes saved, ev_error *error);
    void (*model_free)(void *model);
    json_t *(*summarise)(const void *model, ev_error *error);
    /* Writes count x outputs finite numbers for the rows from `first` on, on the calling thread. */
    bool (*predict)(const void *model, const ev_table *table, size_t first, size_t count,
                    double *outputs, ev_error *error);

    /* Optional: how many rows a thread should predict at once, where `usual` may not suit. */
    size_t (*block_rows)(const void *model, size_t usual);

    /* Only without a target: the parts of a row's outputs. Such a fit gives one candidate and no
     * held-out rows; its metrics are the means of the parts that name one. */
    ev_output_list (*list_outputs)(const void *model);

    /* Optional: how a job predicts on a GPU. */
    const ev_gpu_predictor *gpu_predictor;

    /* Optional: the model as a sum that gives what `predict` does. A GPU then needs no predictor.
     */
    ev_formula_sum (*as_sum)(const void *model);

    /* Optional: describes what `predict` does, so that the model can be exported as code. */
    void (*compute)(const void *model, ev_computation *computation);

    /* Optional, in place of `compute`: the model as trees, which exported code holds in tables. */
    const struct ev_forest *(*as_forest)(const void *model);

    /* Optional, likewise: the model as sparse grids. */
    const struct ev_grid_model *(*as_grid)(const void *model);

    /* Optional: what each part of the model added to one row's prediction. */
    json_t *(*explain)(const void *model, const ev_table *table, size_t row, ev_error *error);

    /* Optional: a binary subproblem's side for each class (1, -1, or 0 if left out), or NULL when
     * `index` is past the last one; and its raw output for every row. */
    const int8_t *(*subproblem_sides)(const void *model, size_t index);
    bool (*subproblem_outputs)(const void *model, size_t index, const ev_table *table,
                               double *outputs, ev_error *error);
} ev_method;

typedef struct ev_learner {
    const char *name;
    const char *description;
    const ev_param *params;
    size_t param_count;

    /* Given parameters that each suit their row of the table, checks them against each other and
     * the signature, and fills in the nulls that they settle. Running it again changes nothing.
     * The inputs' levels may not be known yet. */
    bool (*complete_params)(json_t *params, const ev_signature *signature, ev_error *error);

    /* One of the two: its only method, or the one that these completed parameters choose. */
    const ev_method *method;
    const ev_method *(*choose_method)(const json_t *params);

    /* Optional, if one parameter decides which others apply: {"parameter": its name, "defaults":
     * for each of its choices, the parameters that apply and their defaults}. */
    json_t *(*describe_variants)(ev_error *error);

    /* Optional: whether a fit on a GPU needs cuBLAS. `params` may be NULL, or lack its defaults. */
    bool (*needs_cublas)(const json_t *params);

    /* Set by a learner that takes no target; the request chooses the others' task. */
    ev_task_kind own_task;
} ev_learner;

static inline const ev_method *ev_method_of(const ev_learner *learner, const json_t *params) {
    return learner->method ? learner->method : learner->choose_method(params);
}

/* The registry; it ends with NULL, and its first learner is the default. */
extern const ev_learner *const ev_learners[];

/* Checks `given` (an object, or NULL) against the learner's table and `complete_params`, and
 * returns a new object with every parameter. */
json_t *ev_params_resolve(const ev_learner *learner, const json_t *given,
                          const ev_signature *signature, ev_error *error);

#endif
