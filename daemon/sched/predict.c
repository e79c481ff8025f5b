/* A job that predicts. To the scheduler it is a fit of one stage with one task, which predicts and
 * then writes the rows in both formats. Its file is the JSON, the CSV and the JSON's 64-bit size.
 */
#include "evolvd/parallel.h"
#include "sched/internal.h"

#include <stdlib.h>
#include <string.h>

typedef struct prediction_job {
    const ev_stored_model *model;
    ev_prediction *prediction;
    ev_draft *file;
    ev_prediction_cursor cursor;
    uint64_t json_size;
    double predicted_at;
    bool on_gpu;
    bool predicted;
    bool absorbed;
} prediction_job;

static ev_stage plan(const void *fit) {
    const prediction_job *job = fit;
    return (ev_stage){
        .task_count = !job->absorbed, .fraction_start = job->absorbed, .fraction_end = 1};
}

static bool absorb(void *fit, const ev_bytes *results, bool hurry, ev_error *error) {
    (void)results, (void)hurry;
    prediction_job *job = fit;
    job->absorbed = true;
    return ev_draft_write(job->file, (ev_bytes){&job->json_size, sizeof job->json_size}, error) &&
           ev_draft_seal(job->file, error);
}

static void *open_task(void *fit, size_t index, ev_bytes saved, ev_error *error) {
    (void)index, (void)saved, (void)error;
    return fit;
}

static bool write_piece(prediction_job *job, ev_error *error) {
    ev_buffer text = {0};
    bool ok = ev_prediction_write(job->prediction, &job->cursor, &text, error) &&
              ev_draft_write(job->file, ev_buffer_bytes(&text), error);
    if (job->cursor.format == EV_FORMAT_JSON) {
        job->json_size += text.size;
        if (job->cursor.done) {
            job->cursor = (ev_prediction_cursor){.format = EV_FORMAT_CSV};
        }
    }
    ev_buffer_free(&text);
    return ok;
}

static bool step_task(void *task, ev_step *step, ev_error *error) {
    prediction_job *job = task;
    bool ok = true;
    if (!job->predicted) {
        step->stream = job->on_gpu ? step->stream : NULL;
        ok = ev_prediction_step(job->prediction, step, error);
        job->predicted = step->done;
        job->predicted_at = ev_clock_seconds();
        step->fraction /= 2;
    } else {
        double deadline = ev_clock_seconds() + step->seconds;
        do {
            ok = write_piece(job, error);
        } while (ok && !job->cursor.done && ev_clock_seconds() < deadline);
        step->fraction = job->cursor.format == EV_FORMAT_JSON ? 0.5 : 0.75;
    }
    step->done = job->cursor.done;
    return ok;
}

static void save_task(const void *task, ev_buffer *out) {
    (void)task, (void)out;
}

static void close_task(void *task) {
    (void)task;
}

/* Having no fit_save, it gets no checkpoints. */
static const ev_method prediction_method = {.plan = plan,
                                            .absorb = absorb,
                                            .task_open = open_task,
                                            .task_step = step_task,
                                            .task_save = save_task,
                                            .task_close = close_task};

static bool read_rows(ev_sched *sched, const json_t *request, prediction_job *job,
                      ev_error *error) {
    const char *model = ev_member_text(request, "model");
    ev_request_tables tables = {0};
    job->model = ev_model_acquire(sched->models, model, error);
    json_t *point = job->model ? ev_chosen_point(sched->store, model, request, error) : NULL;
    if (point && ev_request_tables_open(sched->store, request, NULL, 0, &tables, error)) {
        job->prediction = ev_prediction_open(job->model->model, tables.sources.dataset, request,
                                             json_is_null(point) ? NULL : point, error);
    }
    ev_request_tables_close(&tables);
    json_decref(point);
    return job->prediction != NULL;
}

/* A job that named a GPU is there already; one that left the choice to us moves if that pays. */
static bool choose_device(ev_sched *sched, ev_job *job, ev_error *error) {
    prediction_job *state = job->context;
    const char *wanted = ev_member_text(job->request, "device");
    wanted = wanted ? wanted : "auto";
    if (ev_is_gpu_name(wanted)) {
        state->on_gpu = ev_prediction_can_use_gpu(state->prediction);
        return state->on_gpu ||
               ev_warn(job->warnings, error, "predicted_on_cpu", NULL,
                       "this kind of model predicts on the CPU, not on %s", wanted);
    }
    ev_device_set gpus = 0;
    ev_error no_gpu;
    state->on_gpu = strcmp(wanted, "cpu") != 0 && ev_prediction_gains_from_gpu(state->prediction) &&
                    ev_devices_select(sched, "cuda", &gpus, &no_gpu);
    if (state->on_gpu) {
        pthread_mutex_lock(&sched->lock);
        job->devices = gpus;
        pthread_mutex_unlock(&sched->lock);
    }
    return true;
}

static bool open_prediction(ev_sched *sched, ev_job *job, ev_error *error) {
    prediction_job *state = job->fit = job->context = EV_NEW(prediction_job, 1, error);
    job->method = &prediction_method;
    if (!state || !read_rows(sched, job->request, state, error) ||
        !choose_device(sched, job, error)) {
        return false;
    }
    job->fit_started = ev_clock_seconds();
    state->cursor.format = EV_FORMAT_JSON;
    state->file = ev_draft_open(sched->store, error);
    return state->file && ev_round_begin(job, error);
}

static bool conclude_prediction(ev_sched *sched, ev_job *job, ev_error *error) {
    const prediction_job *state = job->context;
    const json_t *outcome = ev_prediction_result(state->prediction);
    json_t *result =
        json_pack("{sO sO sO*}", "model", json_object_get(job->request, "model"), "rows",
                  json_object_get(outcome, "rows"), "metrics", json_object_get(outcome, "metrics"));
    json_t *stats = json_pack("{so sf sf sf}", "devices",
                              state->on_gpu ? ev_hardware_names(job->history.hardware)
                                            : json_pack("[s]", "cpu"),
                              "load_seconds", job->fit_started - job->opened_at, "predict_seconds",
                              state->predicted_at - job->fit_started, "store_seconds",
                              ev_clock_seconds() - state->predicted_at);
    ev_job_end end = {.state = "succeeded",
                      .result = result,
                      .stats = stats,
                      .warnings = job->warnings,
                      .rows = state->file};
    bool whole = result && stats &&
                 json_array_extend(job->warnings, json_object_get(outcome, "warnings")) == 0;
    bool ok = (whole || EV_OUT_OF_MEMORY(error)) && ev_job_end_with(sched, job, end, error);
    json_decref(result);
    json_decref(stats);
    return ok;
}

static void close_prediction(ev_sched *sched, ev_job *job) {
    prediction_job *state = job->context;
    if (state) {
        ev_draft_close(state->file);
        ev_prediction_free(state->prediction);
        ev_model_release(sched->models, state->model);
        free(state);
    }
}

const ev_job_kind ev_prediction_job = {open_prediction, conclude_prediction, close_prediction};

bool ev_stored_predictions(ev_bytes file, ev_format format, ev_bytes *text, ev_error *error) {
    uint64_t json_size = UINT64_MAX;
    size_t both = 0;
    if (file.size >= sizeof json_size) {
        both = file.size - sizeof json_size;
        memcpy(&json_size, (const char *)file.data + both, sizeof json_size);
    }
    if (json_size > both) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "the stored predictions end early");
    }
    *text = format == EV_FORMAT_JSON
                ? (ev_bytes){file.data, json_size}
                : (ev_bytes){(const char *)file.data + json_size, both - json_size};
    return true;
}
