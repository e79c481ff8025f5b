#include "toy.h"

#include "check.h"
#include "evolvd/json.h"
#include "learn/metrics.h"

#include <string.h>

enum { MOST_CLASSES = 4, CANDIDATES = 3 };

typedef struct toy_model {
    double scale;
    size_t classes;
    int8_t sides[MOST_CLASSES][MOST_CLASSES];
} toy_model;

static void *new_model(double scale, size_t classes, ev_error *error) {
    toy_model model = {.scale = scale, .classes = classes};
    memset(model.sides, -1, sizeof model.sides);
    for (size_t i = 0; i < MOST_CLASSES; i++) {
        model.sides[i][i] = 1;
    }
    return ev_duplicate(&model, 1, sizeof model, error);
}

static void save(const void *model, ev_buffer *out) {
    EV_BUFFER_PUT(out, ((const toy_model *)model)->scale);
}

static void *load(const ev_signature *signature, ev_bytes saved, ev_error *error) {
    double scale = 0;
    return EV_BYTES_TAKE(&saved, scale, error) ? new_model(scale, signature->class_count, error)
                                               : NULL;
}

static json_t *summarise(const void *model, ev_error *error) {
    return ev_json_checked(json_pack("{sf}", "scale", ((const toy_model *)model)->scale), error);
}

static bool predict(const void *model, const ev_table *table, size_t first, size_t count,
                    double *outputs, ev_error *error) {
    (void)error;
    const toy_model *toy = model;
    size_t width = ev_max_size(toy->classes, 1);
    for (size_t row = 0; row < count; row++) {
        for (size_t i = 0; i < width; i++) {
            double cell = table->columns[i].numbers[first + row];
            outputs[row * width + i] = isnan(cell) ? 0 : toy->scale * cell;
        }
        if (toy->classes) {
            ev_softmax(outputs + row * width, width);
        }
    }
    return true;
}

static json_t *explain(const void *model, const ev_table *table, size_t row, ev_error *error) {
    (void)model;
    (void)table;
    return ev_json_checked(json_pack("{sI}", "row", (json_int_t)row), error);
}

static const int8_t *sides(const void *model, size_t index) {
    const toy_model *toy = model;
    return index < toy->classes ? toy->sides[index] : NULL;
}

static bool raw_outputs(const void *model, size_t index, const ev_table *table, double *outputs,
                        ev_error *error) {
    (void)model;
    (void)error;
    memcpy(outputs, table->columns[index].numbers, table->rows * sizeof *outputs);
    return true;
}

static const ev_method toy = {.model_save = save,
                              .model_load = load,
                              .model_free = free,
                              .summarise = summarise,
                              .predict = predict,
                              .explain = explain,
                              .subproblem_sides = sides,
                              .subproblem_outputs = raw_outputs};

static bool complete_params(json_t *params, const ev_signature *signature, ev_error *error) {
    return !json_is_null(json_object_get(params, "rounds")) ||
           ev_json_set(params, "rounds", json_integer(1 + (json_int_t)signature->class_count),
                       error);
}

static const char *const colours[] = {"red", "green", NULL};

static const ev_param params[] = {
    {"population", EV_PARAM_INTEGER, "10", 2, 100, NULL, "A whole number."},
    {"rounds", EV_PARAM_INTEGER, "null", 1, 100, NULL, "Settled by the classes."},
    {"rate", EV_PARAM_NUMBER, "0.5", 0, 1, NULL, "A number."},
    {"refit", EV_PARAM_BOOLEAN, "true", 0, 0, NULL, "A switch."},
    {"colour", EV_PARAM_CHOICE, "\"red\"", 0, 0, colours, "One colour."},
    {"palette", EV_PARAM_CHOICES, "[\"red\"]", 0, 0, colours, "Some colours."},
    {"code", EV_PARAM_MATRIX, "null", -1, 1, NULL, "A matrix."},
};

const ev_learner toy_learner = {.name = "toy",
                                .description = "Fits nothing.",
                                .params = params,
                                .param_count = EV_COUNT_OF(params),
                                .complete_params = complete_params,
                                .method = &toy};

ev_fit_result toy_result(const ev_prepared *prepared) {
    ev_error error;
    ev_fit_result result = {.candidates = EV_NEW(ev_candidate, CANDIDATES, &error),
                            .candidate_count = CANDIDATES,
                            .held_out = prepared->validation};
    ASSERT_OK(result.candidates, error);
    for (size_t i = 0; i < CANDIDATES; i++) {
        size_t terms = (size_t)1 << i;
        void *model = new_model((double)terms / 4, prepared->signature.class_count, &error);
        result.candidates[i] = (ev_candidate){.model = model, .terms = terms, .nodes = 3 * terms};
    }
    return result;
}

toy_trained toy_train(const char *csv, const char *request, const char *validation,
                      const char *test) {
    ev_error error;
    ev_source tables[] = {fixture_source(csv), fixture_source(validation ? validation : csv),
                          fixture_source(test ? test : csv)};
    ev_sources sources = {&tables[0], validation ? &tables[1] : NULL, test ? &tables[2] : NULL};
    json_t *checked = fixture_request(request, &sources, &error);
    ASSERT_OK(checked, error);
    toy_trained trained = {.warnings = json_array()};
    ev_prepared *prepared = ev_prepare(checked, &sources, trained.warnings, &error);
    ASSERT_OK(prepared, error);
    ev_fit_result result = toy_result(prepared);
    json_t *origin = fixture_json("{'sha256': 'abc', 'created_at': 'then'}");
    ASSERT_OK(ev_publish(prepared, &result, origin, trained.warnings, &trained.published, &error),
              error);
    trained.model = ev_model_load(ev_buffer_bytes(&trained.published.model), &error);
    ASSERT_OK(trained.model, error);
    json_decref(origin);
    ev_fit_result_free(prepared->method, &result);
    ev_prepared_free(prepared);
    json_decref(checked);
    for (size_t i = 0; i < EV_COUNT_OF(tables); i++) {
        fixture_source_free(&tables[i]);
    }
    return trained;
}

void toy_trained_free(toy_trained *trained) {
    ev_published_free(&trained->published);
    ev_model_free(trained->model);
    json_decref(trained->warnings);
}

json_t *at_path(const json_t *value, const char *path) {
    while (value && *path) {
        size_t length = strcspn(path, ".");
        value = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                     : json_object_getn(value, path, length);
        path += length + (path[length] == '.');
    }
    return (json_t *)value;
}

double number_at(const json_t *value, const char *path) {
    REQUIRE(json_is_number(at_path(value, path)), "%s is not a number", path);
    return json_number_value(at_path(value, path));
}

void assert_at(const json_t *value, const char *path, const char *expected) {
    json_t *wanted = fixture_json(expected);
    const json_t *found = at_path(value, path);
    REQUIRE(json_equal(found, wanted), "%s is %s, not %s", path,
            found ? json_dumps(found, JSON_ENCODE_ANY) : "absent", expected);
    json_decref(wanted);
}

json_t *parsed(ev_buffer *text) {
    json_error_t fault;
    json_t *value = json_loadb(text->data, text->size, JSON_REJECT_DUPLICATES, &fault);
    REQUIRE(value, "%s in %.300s", fault.text, text->data);
    ev_buffer_free(text);
    return value;
}
