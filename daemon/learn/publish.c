/* From a finished fit to stored bytes. Each smaller candidate is kept with all that needs the
 * tables (its held-out scores, test metrics and subproblem curves), so that it can become a model
 * of its own after the tables are gone. */
#include "evolvd/training.h"

#include "learn/blob.h"
#include "learn/curves.h"
#include "learn/model_file.h"
#include "learn/params.h"
#include "learn/ranges.h"
#include "learn/scores.h"
#include "learn/smaller.h"
#include "learn/unlabelled.h"

#include <stdlib.h>

/* Held-out outputs kept for one smaller candidate (8 MB); the model itself keeps all of its own. */
enum { SMALLER_OUTPUTS = 1 << 20 };

void ev_published_free(ev_published *published) {
    ev_buffer_free(&published->model);
    ev_buffer_free(&published->scores);
    ev_buffer_free(&published->curves);
    ev_buffer_free(&published->smaller);
    json_decref(published->description);
    json_decref(published->operating_points);
    *published = (ev_published){0};
}

static bool make_operating_points(const ev_model *model, const ev_scores *scores, json_t *warnings,
                                  ev_published *out, ev_error *error) {
    const json_t *request = json_object_get(model->description, "request");
    const json_t *asked = json_object_get(request, "operating_points");
    out->operating_points = ev_json_checked(json_array(), error);
    bool ok = out->operating_points != NULL;
    for (size_t i = 0; ok && i < json_array_size(asked); i++) {
        const json_t *body = json_array_get(asked, i);
        json_t *point = ev_operating_point_make(&model->signature, scores, body, error);
        ok = point ? ev_json_push(out->operating_points, point, error)
                   : error->code == EV_ERR_INVALID &&
                         ev_warn(warnings, error, "operating_point_not_made", NULL,
                                 "the operating point \"%s\" was not made: %s",
                                 ev_member_text(body, "name"), error->message);
    }
    return ok;
}

/* What is known of a candidate once it has been scored. */
typedef struct figures {
    const ev_scores *held_out;
    json_t *test;             /* or NULL */
    json_t *size_curve;       /* or NULL */
    json_t *cross_validation; /* or NULL, as for any smaller version */
} figures;

/* Returns the summary, which the description keeps. */
static json_t *add_summary(const ev_model *model, ev_error *error) {
    json_t *summary = model->method->summarise(model->fitted, error);
    return summary && ev_json_set(model->description, "summary", summary, error) ? summary : NULL;
}

static bool add_origin(json_t *description, const json_t *origin, ev_error *error) {
    return !origin || json_object_update_new(description, json_deep_copy(origin)) == 0 ||
           EV_OUT_OF_MEMORY(error);
}

/* Completes `out->description`, which is also the model's, and writes the model's own blobs. */
static bool assemble(const ev_model *model, figures known, const json_t *origin, json_t *warnings,
                     ev_published *out, ev_error *error) {
    const ev_scores *scores = known.held_out;
    json_t *summary = add_summary(model, error);
    if (!summary || (known.size_curve &&
                     !ev_json_set(summary, "size_curve", json_incref(known.size_curve), error))) {
        return false;
    }
    json_t *validation = ev_metrics_of_rows(&scores->scored, scores->rows_used, error);
    if (!validation ||
        !ev_json_set(out->description, "metrics",
                     json_pack("{so sO* sO*}", "validation", validation, "test", known.test,
                               "cross_validation", known.cross_validation),
                     error) ||
        !add_origin(out->description, origin, error)) {
        return false;
    }
    ev_scores_save(&scores->scored, scores->rows_used, &out->scores);
    return ev_buffer_check(&out->scores, error) && ev_buffer_check(&out->curves, error) &&
           ev_buffer_check(&out->smaller, error) && ev_model_save(model, &out->model, error) &&
           make_operating_points(model, scores, warnings, out, error);
}

static json_t *describe(const ev_prepared *prepared, ev_error *error) {
    const ev_signature *signature = &prepared->signature;
    json_t *columns = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < signature->input_count; i++) {
        ok = ev_json_push(columns, ev_field_describe(&signature->inputs[i]), error);
    }
    ok = ok && ev_ranges_record(prepared->examples->inputs, columns, error);
    const json_t *request = prepared->request;
    return ev_json_checked(
        json_pack("{ss ss* ss ss* so so so* sn sn so ss}", "learner", prepared->learner->name,
                  "name", ev_member_text(request, "name"), "task", ev_member_text(request, "task"),
                  "target", ev_member_text(request, "target"), "classes",
                  ev_json_strings(signature->classes, signature->class_count), "columns",
                  ev_json_if(ok, columns), "missing", json_deep_copy(prepared->missing), "metrics",
                  "summary", "request", json_deep_copy(request), "version", EVOLVD_VERSION),
        error);
}

typedef struct publication {
    const ev_prepared *prepared;
    const ev_examples *held_out;
    bool has_outputs; /* the candidates' held-out outputs are for these rows */
    json_t *rows_used;
    json_t *subproblem_rows_used;
    json_t *size_curve;
    json_t *cross_validation;
    const json_t *origin;
    json_t *warnings;
    ev_published *out;
} publication;

static bool choose_rows(publication *job, const ev_fit_result *result, ev_error *error) {
    static const char *const names[] = {[EV_HELD_OUT_VALIDATION] = "validation",
                                        [EV_HELD_OUT_BEFORE_REFIT] = "validation_before_refit",
                                        [EV_HELD_OUT_OUT_OF_FOLD] = "out_of_fold",
                                        [EV_HELD_OUT_OUT_OF_BAG] = "out_of_bag",
                                        [EV_HELD_OUT_TRAINING] = "training"};
    job->has_outputs = result->held_out && result->held_out->inputs->rows > 0;
    job->held_out = job->has_outputs ? result->held_out : job->prepared->examples;
    ev_held_out_source source = job->has_outputs ? result->held_out_source : EV_HELD_OUT_TRAINING;
    const json_t *request = job->prepared->request;
    if (json_equal(ev_member(request, "validation"), ev_member(request, "dataset"))) {
        source = EV_HELD_OUT_TRAINING;
    }
    size_t rows = job->held_out->inputs->rows;
    job->rows_used = ev_rows_used(names[source], rows, source == EV_HELD_OUT_TRAINING, error);
    /* Raw outputs come from the final model, which has seen all but plain validation rows. */
    bool seen = source != EV_HELD_OUT_VALIDATION;
    job->subproblem_rows_used = ev_rows_used(seen ? "training" : "validation", rows, seen, error);
    return job->rows_used && job->subproblem_rows_used;
}

static bool score_test_rows(const publication *job, const ev_model *model, json_t **metrics,
                            ev_error *error) {
    const ev_examples *test = job->prepared->test;
    if (!test) {
        return true;
    }
    const json_t *request = job->prepared->request;
    bool trained_on = json_equal(ev_member(request, "test"), ev_member(request, "dataset"));
    json_t *rows_used = ev_rows_used("test", test->inputs->rows, trained_on, error);
    double *outputs = rows_used ? ev_predict_table(model, test->inputs, error) : NULL;
    if (outputs) {
        ev_scored_rows scored = ev_scored_examples(&model->signature, test, outputs);
        *metrics = ev_metrics_of_rows(&scored, rows_used, error);
    }
    free(outputs);
    json_decref(rows_used);
    return *metrics != NULL;
}

static json_t *size_point(const ev_candidate *candidate, const ev_scored_rows *scored) {
    bool classifies = scored->class_count > 0;
    return json_pack("{sI sI so* so* so*}", "terms", (json_int_t)candidate->terms, "nodes",
                     (json_int_t)candidate->nodes, "accuracy",
                     classifies ? ev_json_number(ev_accuracy(scored)) : NULL, "log_loss",
                     classifies ? ev_json_number(ev_log_loss(scored)) : NULL, "rmse",
                     classifies ? NULL : ev_json_number(ev_rmse(scored)));
}

static bool keep_smaller(const publication *job, const ev_model *model,
                         const ev_scored_rows *scored, const json_t *test, ev_error *error) {
    ev_buffer parts[EV_SMALLER_PARTS] = {{0}};
    size_t max_rows = SMALLER_OUTPUTS / ev_output_count(&model->signature);
    ev_scores *sample = ev_scores_sample(scored, max_rows, job->rows_used, error);
    bool ok = sample && ev_subproblem_curves_of(model, job->held_out, job->subproblem_rows_used,
                                                &parts[EV_SMALLER_CURVES], error);
    if (ok) {
        ev_json_write(test ? test : json_null(), &parts[EV_SMALLER_TEST_METRICS]);
        model->method->model_save(model->fitted, &parts[EV_SMALLER_FITTED]);
        ev_scores_save(&sample->scored, sample->rows_used, &parts[EV_SMALLER_SCORES]);
    }
    if (job->out->smaller.size == 0) {
        ev_blob_begin(&job->out->smaller);
    }
    for (size_t i = 0; i < EV_SMALLER_PARTS; i++) {
        ev_blob_move(&job->out->smaller, &parts[i]);
    }
    ev_scores_free(sample);
    return ok;
}

static bool keep_whole(const publication *job, const ev_model *model, const ev_scored_rows *scored,
                       json_t *test, bool counts_terms, ev_error *error) {
    ev_published *out = job->out;
    if (out->smaller.size > 0) {
        ev_blob_end(&out->smaller, EV_BLOB_SMALLER);
    }
    ev_scores borrowed = {*scored, job->rows_used};
    figures known = {&borrowed, test, counts_terms ? job->size_curve : NULL, job->cross_validation};
    return ev_subproblem_curves_of(model, job->held_out, job->subproblem_rows_used, &out->curves,
                                   error) &&
           assemble(model, known, job->origin, job->warnings, out, error);
}

static bool publish_candidate(const publication *job, const ev_fit_result *result, size_t index,
                              ev_error *error) {
    const ev_candidate *candidate = &result->candidates[index];
    const ev_prepared *prepared = job->prepared;
    ev_model model = {job->out->description, prepared->signature, prepared->method,
                      candidate->model};
    const double *given = job->has_outputs ? candidate->held_out_outputs : NULL;
    double *predicted = given ? NULL : ev_predict_table(&model, job->held_out->inputs, error);
    ev_scored_rows scored =
        ev_scored_examples(&model.signature, job->held_out, given ? given : predicted);
    json_t *test = NULL;
    bool ok = scored.outputs && score_test_rows(job, &model, &test, error) &&
              ev_json_push(job->size_curve, size_point(candidate, &scored), error) &&
              (index + 1 < result->candidate_count
                   ? keep_smaller(job, &model, &scored, test, error)
                   : keep_whole(job, &model, &scored, test, index > 0 || candidate->terms, error));
    json_decref(test);
    free(predicted);
    return ok;
}

static bool publish_candidates(publication *job, const ev_fit_result *result, ev_error *error) {
    bool ok = choose_rows(job, result, error);
    for (size_t i = 0; ok && i < result->candidate_count; i++) {
        ok = publish_candidate(job, result, i, error);
    }
    return ok;
}

static bool publish_unlabelled(const publication *job, void *fitted, ev_error *error) {
    ev_published *out = job->out;
    ev_model model = {out->description, job->prepared->signature, job->prepared->method, fitted};
    out->operating_points = ev_json_checked(json_array(), error);
    return out->operating_points && ev_describe_unlabelled(job->prepared, &model, error) &&
           add_summary(&model, error) && add_origin(out->description, job->origin, error) &&
           ev_model_save(&model, &out->model, error);
}

bool ev_publish(const ev_prepared *prepared, const ev_fit_result *result, const json_t *origin,
                json_t *warnings, ev_published *out, ev_error *error) {
    publication job = {.prepared = prepared,
                       .size_curve = json_array(),
                       .cross_validation = result->cross_validation,
                       .origin = origin,
                       .warnings = warnings,
                       .out = out};
    out->description = describe(prepared, error);
    bool ok =
        out->description &&
        (result->candidate_count > 0 || EV_FAIL(error, EV_ERR_INTERNAL, "the fit gave no model")) &&
        (ev_has_target(prepared->signature.task)
             ? publish_candidates(&job, result, error)
             : publish_unlabelled(&job, result->candidates[0].model, error));
    json_decref(job.rows_used);
    json_decref(job.subproblem_rows_used);
    json_decref(job.size_curve);
    if (!ok) {
        ev_published_free(out);
    }
    return ok;
}

static json_t *size_curve_of(const json_t *description) {
    return json_object_get(json_object_get(description, "summary"), "size_curve");
}

static json_int_t terms_at(const json_t *size_curve, size_t index) {
    return json_integer_value(json_object_get(json_array_get(size_curve, index), "terms"));
}

static bool choose_smaller(const json_t *size_curve, const json_t *body, size_t *chosen,
                           ev_error *error) {
    static const ev_param field = {"max_terms",
                                   EV_PARAM_INTEGER,
                                   NULL,
                                   0,
                                   1e9,
                                   NULL,
                                   "The most terms that the new model may have."};
    json_t *asked = ev_params_complete((ev_param_table){&field, 1, ""}, body, error);
    if (!asked) {
        return false;
    }
    json_int_t max_terms = json_integer_value(json_object_get(asked, field.name));
    json_decref(asked);
    size_t count = json_array_size(size_curve);
    if (count == 0) {
        return EV_FAIL_FIELD(error, field.name, "this model has no smaller versions");
    }
    ev_buffer sizes = {0};
    *chosen = count;
    for (size_t i = 0; i < count; i++) {
        *chosen = terms_at(size_curve, i) <= max_terms ? i : *chosen;
        ev_buffer_printf(&sizes, "%s%lld", i ? ", " : "", terms_at(size_curve, i));
    }
    bool ok =
        ev_buffer_check(&sizes, error) &&
        (*chosen < count ||
         EV_FAIL_FIELD(error, field.name, "no version has at most %lld terms; the sizes are %s",
                       max_terms, sizes.data));
    ev_buffer_free(&sizes);
    return ok;
}

/* Finds the chosen entry's parts, and copies the entries before it to a blob of their own. */
static bool take_entry(ev_bytes smaller, size_t chosen, ev_bytes *parts, ev_buffer *before,
                       ev_error *error) {
    if (smaller.size == 0) {
        return EV_FAIL_FIELD(error, "max_terms",
                             "this model was imported without its smaller versions");
    }
    if (!ev_blob_open(&smaller, EV_BLOB_SMALLER, error)) {
        return false;
    }
    ev_bytes earlier = smaller;
    for (size_t i = 0; i < (chosen + 1) * EV_SMALLER_PARTS; i++) {
        if (i == chosen * EV_SMALLER_PARTS) {
            earlier.size -= smaller.size;
        }
        if (!ev_bytes_take_part(&smaller, &parts[i % EV_SMALLER_PARTS], error)) {
            return false;
        }
    }
    if (chosen > 0) {
        ev_blob_begin(before);
        ev_buffer_append(before, earlier.data, earlier.size);
        ev_blob_end(before, EV_BLOB_SMALLER);
    }
    return true;
}

static bool publish_entry(const ev_model *parent, const ev_bytes *parts, size_t chosen,
                          const json_t *origin, ev_published *out, ev_error *error) {
    out->description = ev_json_checked(json_deep_copy(parent->description), error);
    json_t *size_curve = json_incref(size_curve_of(out->description));
    while (json_array_size(size_curve) > chosen + 1) {
        json_array_remove(size_curve, chosen + 1);
    }
    json_t *test =
        ev_json_checked(json_loadb(parts[EV_SMALLER_TEST_METRICS].data,
                                   parts[EV_SMALLER_TEST_METRICS].size, JSON_DECODE_ANY, NULL),
                        error);
    ev_scores *scores = ev_scores_load(parent, parts[EV_SMALLER_SCORES], error);
    ev_model model = {
        out->description, parent->signature, parent->method,
        parent->method->model_load(&parent->signature, parts[EV_SMALLER_FITTED], error)};
    ev_buffer_append(&out->curves, parts[EV_SMALLER_CURVES].data, parts[EV_SMALLER_CURVES].size);
    figures known = {scores, json_is_object(test) ? test : NULL, size_curve, NULL};
    bool ok = out->description && test && scores && model.fitted &&
              assemble(&model, known, origin, NULL, out, error);
    if (model.fitted) {
        model.method->model_free(model.fitted);
    }
    ev_scores_free(scores);
    json_decref(test);
    json_decref(size_curve);
    return ok;
}

bool ev_publish_smaller(const ev_model *model, ev_bytes smaller, const json_t *body,
                        const json_t *origin, ev_published *out, ev_error *error) {
    size_t chosen = 0;
    ev_bytes parts[EV_SMALLER_PARTS] = {{0}};
    const json_t *size_curve = size_curve_of(model->description);
    bool ok = choose_smaller(size_curve, body, &chosen, error) &&
              (chosen + 1 == json_array_size(size_curve) ||
               (take_entry(smaller, chosen, parts, &out->smaller, error) &&
                publish_entry(model, parts, chosen, origin, out, error)));
    if (!ok) {
        ev_published_free(out);
    }
    return ok;
}
