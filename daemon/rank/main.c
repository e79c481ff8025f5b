/* evolvd-worker, which the daemon starts through a launcher: it obeys commands until told to end.
 */
#include "rank/rank.h"

#include "learn/blob.h"

#include <stdio.h>
#include <stdlib.h>

static void report_point(void *context, const ev_curve_point *point) {
    ev_rank *rank = context;
    json_t *event = rank->reports_points ? ev_curve_point_to_json(point) : NULL;
    ev_buffer text = {0};
    if (event) {
        ev_json_write(event, &text);
    }
    if (event && !text.failed) {
        ev_rank_report_on(rank, (ev_rank_report){.kind = EV_REPORT_POINT}, ev_buffer_bytes(&text));
    }
    ev_buffer_free(&text);
    json_decref(event);
}

static bool prepare(ev_rank *rank, const json_t *head, ev_bytes parts, ev_error *error) {
    ev_source tables[EV_TABLE_ROLES];
    const ev_source *given[EV_TABLE_ROLES];
    for (size_t role = 0; role < EV_TABLE_ROLES; role++) {
        const json_t *record = json_array_get(json_object_get(head, "tables"), role);
        ev_bytes bytes;
        if (!ev_bytes_take_part(&parts, &bytes, error)) {
            return false;
        }
        tables[role] = ev_source_of(bytes, record);
        given[role] = json_is_object(record) ? &tables[role] : NULL;
    }
    rank->prepared = ev_prepare(json_object_get(head, "request"),
                                &(ev_sources){given[0], given[1], given[2]}, NULL, error);
    if (rank->prepared) {
        rank->prepared->training.watcher = (ev_curve_watcher){report_point, rank};
        rank->method = ev_fitting_method(rank->prepared);
    }
    return rank->prepared != NULL;
}

static bool load(ev_rank *rank, ev_bytes parts, ev_error *error) {
    json_t *head = ev_blob_take_json(&parts, error);
    bool ok =
        head &&
        ev_rank_place(rank, ev_member(head, "request"), ev_member_text(head, "device"), error) &&
        prepare(rank, head, parts, error);
    json_decref(head);
    ev_rank_device device = {rank->device.kind == EV_DEVICE_CUDA ? rank->device.ordinal : -1,
                             rank->lanes};
    ev_rank_report_on(rank, (ev_rank_report){.kind = EV_REPORT_DEVICE},
                      (ev_bytes){&device, sizeof device});
    return ok;
}

static bool begin_stage(ev_rank *rank, ev_error *error) {
    rank->stage = rank->method->plan(rank->fit);
    free(rank->open_tasks);
    rank->open_tasks = EV_NEW(void *, rank->stage.task_count, error);
    return rank->open_tasks != NULL;
}

static bool open_fit(ev_rank *rank, ev_bytes parts, ev_error *error) {
    ev_bytes saved;
    if (!ev_bytes_take_part(&parts, &saved, error)) {
        return false;
    }
    rank->fit = rank->method->fit_open(&rank->prepared->training, saved, error);
    return rank->fit && begin_stage(rank, error);
}

static bool absorb(ev_rank *rank, bool hurry, ev_bytes parts, ev_error *error) {
    ev_bytes *results = EV_NEW(ev_bytes, rank->stage.task_count, error);
    bool ok = results != NULL;
    for (size_t i = 0; ok && i < rank->stage.task_count; i++) {
        ok = ev_bytes_take_part(&parts, &results[i], error);
    }
    ok = ok && rank->method->absorb(rank->fit, results, hurry, error) && begin_stage(rank, error);
    free(results);
    return ok;
}

static bool answer(ev_rank *rank, ev_error *error) {
    bool ok = ev_world_answer(&rank->reports, error);
    ev_buffer_free(&rank->reports);
    return ok;
}

static bool obey(ev_rank *rank, ev_bytes parts, ev_error *error) {
    ev_command command;
    if (!ev_take_exact_part(&parts, &command, sizeof command, error)) {
        return false;
    }
    if (command.kind == EV_COMMAND_END) {
        ev_world_leave();
    } else if (command.kind == EV_COMMAND_LOAD && !rank->method) {
        return load(rank, parts, error) && answer(rank, error);
    } else if (command.kind == EV_COMMAND_OPEN_FIT && rank->method) {
        return open_fit(rank, parts, error);
    } else if (command.kind == EV_COMMAND_TAKE_TURN && rank->fit) {
        return ev_rank_take_turn(rank, command, parts, error) && answer(rank, error);
    } else if (command.kind == EV_COMMAND_ABSORB && rank->fit) {
        return absorb(rank, command.hurry, parts, error);
    }
    return EV_FAIL(error, EV_ERR_INTERNAL, "a command came out of turn");
}

int main(int count, char **arguments) {
    (void)arguments;
    if (count > 1) {
        (void)printf(
            "evolvd-worker %s is one rank of a job. evolvd starts it, with no arguments.\n",
            EVOLVD_VERSION);
        return EXIT_SUCCESS;
    }
    static ev_rank rank = {.lock = PTHREAD_MUTEX_INITIALIZER};
    ev_error error;
    for (bool ok = ev_world_join(&rank.world, &error); ok;) {
        ev_buffer command = {0};
        ok = ev_world_receive(&command, &error) && obey(&rank, ev_buffer_bytes(&command), &error);
        ev_buffer_free(&command);
    }
    ev_world_fail(&error);
}
