/* Any JSON as a model to import. One that is accepted can be put to every use of a trained model,
 * and its json form then imports as the same model. */
#include "evolvd/decisions.h"
#include "evolvd/export.h"
#include "evolvd/json.h"
#include "evolvd/prediction.h"
#include "fuzz.h"

#include <string.h>

/* A refusal must be the request's fault, and say why. */
static void check_outcome(bool ok, const ev_error *error) {
    HOLDS(ok || (ev_error_http_status(error->code) == 422 && error->message[0]), "%s",
          error->message);
}

static void predict_for_empty_row(const ev_model *model, const json_t *point) {
    static const char rows[] = "[{\"\\u0001\": 1}]";
    ev_source source = {.bytes = {rows, sizeof rows - 1}};
    json_t *options = json_pack("{sb}", "explain", true);
    ev_buffer text = {0};
    ev_error error;
    bool ok = ev_predict(model, &source, options, point, EV_FORMAT_JSON, &text, NULL, &error);
    check_outcome(ok, &error);
    json_t *answer = ok ? json_loadb(text.data, text.size, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    HOLDS(!ok || ev_member(answer, "predictions") || ev_member(answer, "codes"), "%s", text.data);
    json_decref(answer);
    json_decref(options);
    ev_buffer_free(&text);
}

static void use_held_out_rows(const ev_model *model, ev_bytes blob) {
    ev_error error;
    ev_scores *scores = ev_scores_load(model, blob, &error);
    check_outcome(scores, &error);
    for (ev_curve_kind kind = EV_CURVE_ROC; scores && kind <= EV_CURVE_CALIBRATION; kind++) {
        ev_buffer text = {0};
        check_outcome(ev_curves_write(model, scores, kind, 3, &text, &error), &error);
        ev_buffer_free(&text);
    }
    if (scores && model->signature.class_count) {
        json_t *body = json_pack("{ss ss si si}", "name", "new", "positive",
                                 model->signature.classes[0], "cost_fp", 1, "cost_fn", 3);
        json_t *point = ev_operating_point_make(&model->signature, scores, body, &error);
        check_outcome(point, &error);
        json_decref(point);
        json_decref(body);
    }
    ev_scores_free(scores);
}

static void take_smaller_versions(const ev_model *model, ev_bytes blob) {
    const json_t *sizes = ev_member(ev_member(model->description, "summary"), "size_curve");
    for (size_t i = 0; i < json_array_size(sizes); i++) {
        json_t *body = json_pack("{sO}", "max_terms", ev_member(json_array_get(sizes, i), "terms"));
        ev_published smaller = {0};
        ev_error error;
        check_outcome(ev_publish_smaller(model, blob, body, NULL, &smaller, &error), &error);
        ev_published_free(&smaller);
        json_decref(body);
    }
}

static void export_in_every_format(const ev_export *export) {
    for (const ev_export_format *format = ev_export_formats + 1; format->name; format++) {
        ev_buffer out = {0};
        ev_error error;
        check_outcome(ev_export_format_find(export->model, format->name, &error) &&
                          format->write(export, &out, &error),
                      &error);
        ev_buffer_free(&out);
    }
}

/* Writes the json form of what was imported, or nothing if it was refused. */
static void import_and_use(const char *text, size_t size, bool use, ev_buffer *json_form) {
    json_t *document = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    ev_published published = {0};
    ev_error error;
    bool ok = ev_import(document, &published, &error);
    json_decref(document);
    check_outcome(ok, &error);
    HOLDS(ok || use, "a json form was refused: %s", error.message);
    if (!ok) {
        return;
    }
    ev_model *model = ev_model_load(ev_buffer_bytes(&published.model), &error);
    HOLDS(model, "%s", error.message);
    ev_export export = {.model = model,
                        .id = "m_1",
                        .operating_points = published.operating_points,
                        .scores = ev_buffer_bytes(&published.scores),
                        .curves = ev_buffer_bytes(&published.curves),
                        .smaller = ev_buffer_bytes(&published.smaller)};
    HOLDS(ev_export_formats[0].write(&export, json_form, &error), "%s", error.message);
    /* One past the last is no operating point. */
    for (size_t i = 0; use && i <= json_array_size(published.operating_points); i++) {
        export.operating_point = json_array_get(published.operating_points, i);
        predict_for_empty_row(model, export.operating_point);
        export_in_every_format(&export);
    }
    if (use) {
        use_held_out_rows(model, export.scores);
        take_smaller_versions(model, export.smaller);
    }
    ev_model_free(model);
    ev_published_free(&published);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ev_buffer first = {0};
    ev_buffer second = {0};
    import_and_use((const char *)data, size, true, &first);
    if (first.data) {
        import_and_use(first.data, first.size, false, &second);
        HOLDS(second.data && strcmp(first.data, second.data) == 0, "%s became %s", first.data,
              second.data);
    }
    ev_buffer_free(&first);
    ev_buffer_free(&second);
    return 0;
}
