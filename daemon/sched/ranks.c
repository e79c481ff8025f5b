/* A job's ranks from their start to their end, and what follows if they are lost. */
#include "sched/ranks.h"

#include "evolvd/log.h"
#include "evolvd/parallel.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const double longest_pause_seconds = 60;

enum { MOST_SENT_AHEAD = 1 << 20 };

static bool is_unwanted(void *context) {
    const ev_rank_group *group = context;
    pthread_mutex_lock(&group->sched->lock);
    bool unwanted = group->sched->stopping || group->job->fate != EV_FATE_CONTINUE;
    pthread_mutex_unlock(&group->sched->lock);
    return unwanted;
}

/* Ranks that are lost again and again may be on a host that is restarting. */
static bool pause_after_losses(ev_rank_group *group, ev_error *error) {
    const useconds_t between_looks = 20000;
    double losses = (double)group->job->rank_losses;
    double end =
        ev_clock_seconds() + (losses < 2 ? 0 : fmin(exp2(losses - 2), longest_pause_seconds));
    while (ev_clock_seconds() < end) {
        if (is_unwanted(group)) {
            return EV_FAIL(error, EV_ERR_UNAVAILABLE, "the ranks were stopped");
        }
        (void)usleep(between_looks);
    }
    return true;
}

static bool send_tables(const ev_rank_group *group, const ev_request_tables *tables,
                        ev_error *error) {
    const json_t *request = group->job->request;
    const ev_dataset *stored = tables->stored;
    const char *device = ev_cluster_device(group->sched, ev_member_text(request, "device"));
    json_t *head =
        ev_json_checked(json_pack("{sO ss s[O? O? O?]}", "request", request, "device", device,
                                  "tables", stored[0].record, stored[1].record, stored[2].record),
                        error);
    ev_buffer text = {0};
    if (head) {
        ev_json_write(head, &text);
    }
    const ev_bytes parts[] = {ev_buffer_bytes(&text), stored[0].source.bytes,
                              stored[1].source.bytes, stored[2].source.bytes};
    bool ok = head && ev_buffer_check(&text, error) &&
              ev_launcher_send(group->launcher, (ev_command){.kind = EV_COMMAND_LOAD}, parts,
                               EV_COUNT_OF(parts), error);
    ev_buffer_free(&text);
    json_decref(head);
    return ok;
}

bool ev_ranks_start(ev_sched *sched, ev_job *job, const ev_request_tables *tables,
                    ev_error *error) {
    ev_rank_group *group = job->ranks = EV_NEW(ev_rank_group, 1, error);
    if (!group) {
        return false;
    }
    *group = (ev_rank_group){sched, job, .devices = EV_NEW(ev_rank_device, job->rank_count, error)};
    if (group->devices && pause_after_losses(group, error)) {
        group->launcher = ev_cluster_launch(sched, job, (ev_interrupt){is_unwanted, group}, error);
    }
    return group->launcher && send_tables(group, tables, error);
}

bool ev_ranks_take_report(const ev_job *job, ev_bytes *answer, ev_rank_report *report,
                          ev_bytes *bytes, ev_error *error) {
    return ev_take_exact_part(answer, report, sizeof *report, error) &&
           ev_bytes_take_part(answer, bytes, error) &&
           (report->rank < job->rank_count ||
            EV_FAIL(error, EV_ERR_NO_DEVICE, "the launcher started more than %zu ranks",
                    job->rank_count));
}

bool ev_ranks_await_loading(ev_job *job, ev_error *error) {
    ev_buffer answer = {0};
    bool ok = ev_launcher_receive(job->ranks->launcher, &answer, error);
    size_t started = 0;
    for (ev_bytes rest = ev_buffer_bytes(&answer); ok && rest.size > 0; started++) {
        ev_rank_report report;
        ev_bytes bytes;
        ok = ev_ranks_take_report(job, &rest, &report, &bytes, error) &&
             EV_BYTES_TAKE(&bytes, job->ranks->devices[report.rank], error);
    }
    ev_buffer_free(&answer);
    if (ok && started != job->rank_count) {
        ok = EV_FAIL(error, EV_ERR_NO_DEVICE,
                     "the launcher started %zu of the %zu ranks as one MPI job", started,
                     job->rank_count);
        ev_error_hint(error, "the launcher must suit the MPI that evolvd-worker was built with");
    }
    return ok;
}

void ev_ranks_open_fit(ev_job *job, ev_bytes saved) {
    ev_error shown_later;
    (void)ev_launcher_send(job->ranks->launcher, (ev_command){.kind = EV_COMMAND_OPEN_FIT}, &saved,
                           1, &shown_later);
}

static void send_results(ev_job *job, const ev_bytes *results, bool hurry) {
    ev_error shown_later;
    (void)ev_launcher_send(job->ranks->launcher,
                           (ev_command){.kind = EV_COMMAND_ABSORB, .hurry = hurry}, results,
                           job->round.plan.task_count, &shown_later);
}

/* Small results go first, so that the ranks absorb while the daemon does. Large ones, such as a
 * forest's trees, are worth sending only once another stage is known to follow. */
bool ev_ranks_absorb(ev_job *job, const ev_bytes *results, bool hurry, ev_error *error) {
    size_t bytes = 0;
    for (size_t i = 0; i < job->round.plan.task_count; i++) {
        bytes += results[i].size;
    }
    if (bytes <= MOST_SENT_AHEAD) {
        send_results(job, results, hurry);
    }
    bool ok = job->method->absorb(job->fit, results, hurry, error);
    if (ok && bytes > MOST_SENT_AHEAD && job->method->plan(job->fit).task_count > 0) {
        send_results(job, results, hurry);
    }
    return ok;
}

void ev_ranks_dismiss(ev_job *job) {
    ev_error harmless;
    (void)ev_launcher_send(job->ranks->launcher, (ev_command){.kind = EV_COMMAND_END}, NULL, 0,
                           &harmless);
}

void ev_ranks_close(ev_job *job) {
    if (job->ranks) {
        ev_launcher_stop(job->ranks->launcher);
        free(job->ranks->devices);
        free(job->ranks);
    }
    job->ranks = NULL;
}

bool ev_ranks_may_retry(const ev_sched *sched, ev_job *job, ev_error *error) {
    /* A new process gets over a fatal GPU error, unless the job itself causes it. */
    bool lost =
        error->code == EV_ERR_UNAVAILABLE || (error->code == EV_ERR_DEVICE && job->faults++ == 0);
    if (!lost || sched->stopping) {
        return lost;
    }
    /* MPI's start fails by chance now and then. If it does so twice, it is set up wrongly. */
    bool has_run = job->progress.tasks_total > 0;
    if (++job->rank_losses < sched->settings.max_attempts && (has_run || job->rank_losses == 1)) {
        ev_log("warning", "job %s lost its ranks, and will %s: %s", job->id.text,
               has_run ? "resume" : "start again", error->message);
        return true;
    }
    if (has_run) {
        ev_error_set(error, EV_ERR_NO_DEVICE, "the ranks were lost %zu times in a row: %s",
                     job->rank_losses, error->message);
    } else {
        ev_error_set(error, EV_ERR_NO_DEVICE, "the ranks did not start: %s", error->message);
    }
    ev_error_field(error, "ranks");
    return false;
}
