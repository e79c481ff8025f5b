/* A model's curves and operating points. */
#include "evolvd/decisions.h"
#include "call.h"

#include <stdio.h>

static bool open_dataset(ev_store *store, const char *id, ev_dataset *dataset, ev_error *error) {
    bool ok = ev_dataset_open(store, id, dataset, error);
    if (!ok) {
        ev_error_field(error, "dataset");
    }
    return ok;
}

/* The model's outputs on a dataset, or on its held-out rows if `id` is NULL. */
static ev_scores *scores_on(ev_store *store, const ev_stored_model *stored, const char *id,
                            ev_error *error) {
    if (!id) {
        return ev_scores_load(stored->model, stored->scores, error);
    }
    ev_dataset dataset = {0};
    ev_scores *scores = open_dataset(store, id, &dataset, error)
                            ? ev_scores_of_table(stored->model, &dataset.source, id, error)
                            : NULL;
    ev_dataset_close(&dataset);
    return scores;
}

static bool write_class_curves(const ev_call *call, const ev_stored_model *stored,
                               ev_curve_kind kind, ev_buffer *out, ev_error *error) {
    int64_t max_points = 0;
    if (!ev_query_integer(call, "max_points", 2, INT32_MAX, &max_points, error)) {
        return false;
    }
    ev_scores *scores = scores_on(call->api->store, stored, ev_query_text(call, "dataset"), error);
    bool ok =
        scores && ev_curves_write(stored->model, scores, kind, (size_t)max_points, out, error);
    ev_scores_free(scores);
    return ok;
}

static bool write_subproblem_curves(const ev_call *call, const ev_stored_model *stored,
                                    ev_buffer *out, ev_error *error) {
    if (ev_query_text(call, "max_points")) {
        return EV_FAIL_FIELD(error, "max_points",
                             "max_points applies only to the curves of classes");
    }
    const char *id = ev_query_text(call, "dataset");
    if (!id) {
        ev_buffer_append(out, stored->curves.data, stored->curves.size);
        return ev_require_held_out(stored->curves, error) && ev_buffer_check(out, error);
    }
    ev_dataset dataset = {0};
    bool ok = open_dataset(call->api->store, id, &dataset, error) &&
              ev_subproblem_curves_write(stored->model, &dataset.source, id, out, error);
    ev_dataset_close(&dataset);
    return ok;
}

static bool get_curves(ev_call *call, ev_curve_kind kind, ev_error *error) {
    static const char *const subjects[] = {"classes", "subproblems", NULL};
    size_t of_subproblems = 0;
    ev_buffer text = {0};
    const ev_stored_model *stored = ev_model_acquire(call->api->models, call->id, error);
    bool ok = stored && ev_require_target(stored->model, error) &&
              ev_query_choice(call, "of", subjects, &of_subproblems, error) &&
              (of_subproblems ? write_subproblem_curves(call, stored, &text, error)
                              : write_class_curves(call, stored, kind, &text, error)) &&
              ev_reply_text(call, MHD_HTTP_OK, EV_FORMAT_JSON, &text, error);
    ev_buffer_free(&text);
    ev_model_release(call->api->models, stored);
    return ok;
}

bool ev_get_roc(ev_call *call, ev_error *error) {
    return get_curves(call, EV_CURVE_ROC, error);
}

bool ev_get_precision_recall(ev_call *call, ev_error *error) {
    return get_curves(call, EV_CURVE_PRECISION_RECALL, error);
}

bool ev_get_calibration(ev_call *call, ev_error *error) {
    return get_curves(call, EV_CURVE_CALIBRATION, error);
}

bool ev_post_point(ev_call *call, ev_error *error) {
    ev_store *store = call->api->store;
    const ev_stored_model *stored = ev_model_acquire(call->api->models, call->id, error);
    json_t *body =
        stored && ev_require_target(stored->model, error) ? ev_body_json(call, error) : NULL;
    ev_scores *scores =
        body ? scores_on(store, stored, ev_member_text(body, "dataset"), error) : NULL;
    json_t *point =
        scores ? ev_operating_point_make(&stored->model->signature, scores, body, error) : NULL;
    char folder[96];
    (void)snprintf(folder, sizeof folder, "/models/%s/operating-points", call->id);
    bool ok = point && ev_store_add_point(store, call->id, point, error) &&
              ev_reply_item(call, MHD_HTTP_CREATED, json_incref(point), folder,
                            ev_member_text(point, "name"), error);
    json_decref(point);
    ev_scores_free(scores);
    json_decref(body);
    ev_model_release(call->api->models, stored);
    return ok;
}

bool ev_list_points(ev_call *call, ev_error *error) {
    json_t *points = ev_store_list_points(call->api->store, call->id, error);
    return points &&
           ev_reply_json(call, MHD_HTTP_OK,
                         ev_json_checked(json_pack("{so sn}", "items", points, "next"), error),
                         error);
}

bool ev_get_point(ev_call *call, ev_error *error) {
    return ev_reply_json(call, MHD_HTTP_OK,
                         ev_store_get_point(call->api->store, call->id, call->name, error), error);
}

bool ev_delete_point(ev_call *call, ev_error *error) {
    return ev_store_delete_point(call->api->store, call->id, call->name, error) &&
           ev_reply_nothing(call, error);
}
