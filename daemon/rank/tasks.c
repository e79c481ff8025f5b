/* A rank's part in a turn. */
#include "rank/rank.h"

#include "evolvd/parallel.h"
#include "learn/shards.h"

#include <math.h>
#include <stdlib.h>

typedef struct dealt_task {
    size_t index;
    ev_bytes saved;
} dealt_task;

typedef struct turn {
    ev_rank *rank;
    ev_command command;
    double began;
    dealt_task *tasks;
    size_t count;
    size_t lanes, batch;
    size_t next; /* under the rank's lock */
} turn;

void ev_rank_report_on(ev_rank *rank, ev_rank_report report, ev_bytes bytes) {
    report.rank = rank->world.rank;
    pthread_mutex_lock(&rank->lock);
    ev_buffer_put_part(&rank->reports, (ev_bytes){&report, sizeof report});
    ev_buffer_put_part(&rank->reports, bytes);
    pthread_mutex_unlock(&rank->lock);
}

static bool speaks(const ev_rank *rank) {
    return !rank->stage.sharded || rank->world.rank == 0;
}

static bool report_task(const turn *now, size_t index, const void *task, const ev_step *step,
                        ev_error *error) {
    ev_rank *rank = now->rank;
    ev_buffer state = {0};
    if (step->done || now->command.save) {
        rank->method->task_save(task, &state);
    }
    bool ok = ev_buffer_check(&state, error);
    ev_rank_report report = {
        .kind = EV_REPORT_TASK, .task = index, .fraction = step->fraction, .done = step->done};
    if (ok) {
        ev_rank_report_on(rank, report, ev_buffer_bytes(&state));
    }
    ev_buffer_free(&state);
    return ok;
}

static double seconds_left(const turn *now) {
    return fmax(now->began + now->command.seconds - ev_clock_seconds(), 0);
}

/* A step may overrun by half, and all the other ranks would wait for that. Ranks that share a step
 * end it together, and it may cost them an exchange. */
static double seconds_of_step(const turn *now, double left) {
    const double shortest = 0.01;
    double seconds = now->rank->stage.sharded ? left : fmin(left, fmax(left / 2, shortest));
    return fmin(fmax(seconds, 0), now->command.seconds);
}

/* A step may end early. Ranks that share one must agree whether another follows. */
static bool step_for(const turn *now, void *task, ev_step *step, double seconds, ev_error *error) {
    double began = ev_clock_seconds();
    const ev_step whole = {.team = step->team, .seconds = seconds};
    bool ok = true;
    for (bool over = false; ok && !step->done && !over;) {
        step->seconds = seconds_of_step(now, began + seconds - ev_clock_seconds());
        ok = now->rank->method->task_step(task, step, error) &&
             ev_step_is_over(&whole, began, &over, error);
    }
    return ok;
}

/* A batch of several is finished within the turn, since its later tasks cannot be dealt again. */
static bool work_on(const turn *now, dealt_task first, size_t followers, const ev_team *team,
                    ev_error *error) {
    ev_rank *rank = now->rank;
    void **task = &rank->open_tasks[first.index];
    if (!*task) {
        *task = rank->method->task_open(rank->fit, first.index, first.saved, error);
    }
    double share = now->command.seconds * fmin((double)now->lanes / (double)now->count, 1);
    double seconds = followers > 0 ? INFINITY : now->command.spread ? share : seconds_left(now);
    bool ok = *task != NULL;
    ev_step step = {0};
    for (size_t i = 0; ok && i <= followers; i++) {
        step = (ev_step){.stream = team->streams,
                         .team = team,
                         .hurry = now->command.hurry,
                         .tasks_to_follow = followers - i};
        ok = step_for(now, *task, &step, seconds, error) &&
             (!speaks(rank) || report_task(now, first.index + i, *task, &step, error));
    }
    if (ok && step.done) {
        rank->method->task_close(*task);
        *task = NULL;
    }
    return ok;
}

/* Returns how many neighbours it took, from `*first` on; 0 once the turn is over. */
static size_t take_next(turn *now, dealt_task *first) {
    void *const *open = now->rank->open_tasks;
    pthread_mutex_lock(&now->rank->lock);
    const dealt_task *run = &now->tasks[now->next];
    size_t count =
        now->next < now->count && (now->next == 0 || now->command.spread || seconds_left(now) > 0);
    while (count > 0 && count < now->batch && now->next + count < now->count &&
           run[count].index == run->index + count && !open[run->index] && !open[run[count].index]) {
        count++;
    }
    now->next += count;
    pthread_mutex_unlock(&now->rank->lock);
    *first = count > 0 ? *run : *first;
    return count;
}

static bool run_lane(void *context, size_t lane, ev_error *error) {
    turn *now = context;
    ev_team alone = {.streams = &now->rank->streams[lane], .stream_count = 1, .ranks = 1};
    dealt_task first = {0};
    bool ok = true;
    for (size_t count = 0; ok && (count = take_next(now, &first)) > 0;) {
        ok = work_on(now, first, count - 1, &alone, error);
    }
    return ok;
}

static bool run_together(const turn *now, ev_error *error) {
    const ev_rank *rank = now->rank;
    ev_team team = {rank->streams, 1, rank->world.rank, rank->world.ranks, ev_world_sum};
    const ev_step whole = {.team = &team,
                           .seconds = now->command.spread ? INFINITY : now->command.seconds};
    bool ok = true;
    bool over = false;
    for (size_t i = 0; ok && !over && i < now->count; i++) {
        ok = work_on(now, now->tasks[i], 0, &team, error) &&
             ev_step_is_over(&whole, now->began, &over, error);
    }
    return ok;
}

/* Batches shrink, and then there are fewer at once, until they fit. */
static bool size_lanes(turn *now, ev_error *error) {
    const ev_rank *rank = now->rank;
    const ev_stage *stage = &rank->stage;
    bool batched = stage->batching.tasks > 0 && rank->device.kind == EV_DEVICE_CUDA;
    now->lanes =
        stage->sharded ? 1 : ev_min_size(rank->lanes, batched ? stage->batching.at_once : SIZE_MAX);
    now->batch = batched ? stage->batching.tasks : 1;
    for (;;) {
        uint64_t bytes =
            batched ? ev_batched_bytes(stage, now->lanes * now->batch) : stage->device_bytes;
        if (ev_device_has_room(&rank->device, 0, bytes)) {
            return true;
        }
        if (!batched || now->lanes * now->batch == 1) {
            return EV_FAIL(error, EV_ERR_NO_MEMORY, "the job needs %zu MiB on %s, which lacks that",
                           (size_t)(bytes >> 20U), rank->device.name);
        }
        --*(now->batch > 1 ? &now->batch : &now->lanes);
    }
}

static bool find_own_tasks(turn *now, ev_bytes assignments, ev_bytes states, ev_error *error) {
    const ev_rank *rank = now->rank;
    while (assignments.size > 0) {
        ev_assignment one;
        ev_bytes saved;
        if (!EV_BYTES_TAKE(&assignments, one, error) ||
            !ev_bytes_take_part(&states, &saved, error)) {
            return false;
        }
        if (one.task >= rank->stage.task_count) {
            return EV_FAIL(error, EV_ERR_INTERNAL, "its fit is not at the daemon's stage");
        }
        if (rank->stage.sharded || one.rank == rank->world.rank) {
            now->tasks[now->count++] = (dealt_task){one.task, saved};
        }
    }
    return true;
}

bool ev_rank_take_turn(ev_rank *rank, ev_command command, ev_bytes parts, ev_error *error) {
    turn now = {.rank = rank, .command = command, .began = ev_clock_seconds()};
    ev_bytes assignments;
    if (!ev_bytes_take_part(&parts, &assignments, error)) {
        return false;
    }
    now.tasks = EV_NEW(dealt_task, assignments.size / sizeof(ev_assignment), error);
    rank->reports_points = speaks(rank);
    bool ok = now.tasks && find_own_tasks(&now, assignments, parts, error) &&
              size_lanes(&now, error) &&
              (rank->stage.sharded
                   ? run_together(&now, error)
                   : ev_parallel_for(ev_min_size(now.lanes, now.count), run_lane, &now, error));
    rank->reports_points = false;
    free(now.tasks);
    return ok;
}
