#include "learn/sparse_coding/learner.h"

#include "learn/params.h"
#include "learn/sparse_coding/model.h"

#include <ctype.h>
#include <stdlib.h>

enum { USUAL_MOST_CAUSES = 256, FEW_CAUSES = 16 };

static const char *const repartition_names[] = {[EV_REPARTITION_STATIC] = "static",
                                                [EV_REPARTITION_LOCAL] = "local",
                                                [EV_REPARTITION_GLOBAL] = "global",
                                                NULL};
static const char *const start_names[] = {
    [EV_START_AT_MEAN] = "mean", [EV_START_AT_ROWS] = "rows", NULL};

static const ev_param params_table[] = {
    {"causes", EV_PARAM_INTEGER, "null", 1, EV_CODING_MAX_CAUSES, NULL,
     "The size of the dictionary; null takes one cause for each column, up to 256."},
    {"prior", EV_PARAM_CHOICE, "\"bernoulli\"", 0, 0, ev_coding_prior_names,
     "How strongly a cause shows in a row: 0 or 1, 0 or a normal number, or a heavy-tailed one."},
    {"superposition", EV_PARAM_CHOICE, "\"linear\"", 0, 0, ev_coding_superposition_names,
     "How causes combine in a cell: their sum, the largest, the frontmost, or the largest in "
     "magnitude."},
    {"inference", EV_PARAM_CHOICE, "null", 0, 0, ev_coding_inference_names,
     "How a row's states are found; null takes truncation, or sampling for laplace and cauchy."},
    {"shape", EV_PARAM_STRING, "null", 0, 0, NULL,
     "A row as an image, such as 8x8 or 8x8x3, so that causes are drawn as tiles."},
    {"candidates", EV_PARAM_INTEGER, "null", 1, EV_CODING_MAX_CANDIDATES, NULL,
     "The causes that are selected for each row; null takes 8, 6 for occlusion, or 16 for "
     "sampling."},
    {"most_active", EV_PARAM_INTEGER, "null", 1, EV_CODING_MAX_ACTIVE, NULL,
     "In truncation, the most causes of one state; null takes 5, or 4 for occlusion."},
    {"sweeps", EV_PARAM_INTEGER, "null", 1, EV_CODING_MAX_SWEEPS, NULL,
     "In sampling, the Gibbs sweeps over a row's candidates in each iteration; null takes 20, or "
     "40 for laplace and cauchy."},
    {"burn_in", EV_PARAM_INTEGER, "null", 0, EV_CODING_MAX_SWEEPS - 1, NULL,
     "How many of the first sweeps are discarded; null takes half."},
    {"states", EV_PARAM_INTEGER, "20", 2, EV_CODING_MAX_KEPT, NULL,
     "In evolution, the states that each row keeps."},
    {"generations", EV_PARAM_INTEGER, "2", 1, EV_CODING_MAX_GENERATIONS, NULL,
     "In evolution, how often a row's states breed in each iteration."},
    {"iterations", EV_PARAM_INTEGER, "150", 1, 1e5, NULL, "The iterations of EM in one try."},
    {"tries", EV_PARAM_INTEGER, "null", 1, 1000, NULL,
     "Fits from fresh starts, of which the best is kept; null makes up to 10 on a small table, "
     "and stops once three agree."},
    {"temperature", EV_PARAM_NUMBER, "null", 1, 1000, NULL,
     "Where annealing starts, with 1 for none; null suits the model."},
    {"start", EV_PARAM_CHOICE, "\"mean\"", 0, 0, start_names,
     "Whether causes start near the mean row, or at rows that are drawn."},
    {"row_cut", EV_PARAM_BOOLEAN, "true", 0, 0, NULL,
     "Whether truncation with bernoulli leaves out the share of rows that would need more causes "
     "than a state has."},
    {"revive", EV_PARAM_BOOLEAN, "true", 0, 0, NULL,
     "Whether causes that are unused, or copies of others, start again."},
    {"repartition", EV_PARAM_CHOICE, "null", 0, 0, repartition_names,
     "Whether rows with the same candidates are brought together: never, within each shard, or "
     "across shards; null suits the model and the device."},
};

/* Leaves zeros unless the text is two or three sides. */
static void parse_shape(const char *text, size_t *shape) {
    size_t sides[3] = {0, 0, 1};
    for (size_t i = 0; text && i < 3 && isdigit((unsigned char)*text); i++) {
        char *end = NULL;
        sides[i] = strtoul(text, &end, 10);
        for (size_t side = 0; *end == '\0' && i > 0 && side < 3; side++) {
            shape[side] = sides[side];
        }
        text = *end == 'x' ? end + 1 : NULL;
    }
}

/* Where rows seldom have the same candidates, grouping them costs more than it saves. */
static bool grouping_pays(const ev_coding_parameters *model) {
    const double most_groups = 256;
    double groups = 1;
    for (size_t i = 0; i < ev_min_size(model->candidates, model->causes); i++) {
        groups = groups * (double)(model->causes - i) / (double)(i + 1);
    }
    return model->prior == EV_CODING_SPIKE_AND_SLAB && model->inference == EV_CODING_TRUNCATION &&
           groups <= most_groups;
}

ev_coding_settings ev_coding_settings_of(const json_t *params, size_t dimensions) {
    ev_coding_settings settings = {
        .model = {.prior = ev_param_choice(params, "prior", ev_coding_prior_names),
                  .superposition =
                      ev_param_choice(params, "superposition", ev_coding_superposition_names),
                  .inference = ev_param_choice(params, "inference", ev_coding_inference_names),
                  .dimensions = dimensions,
                  .causes = ev_param_count(params, "causes", 0),
                  .temperature = 1,
                  .candidates = ev_param_count(params, "candidates", 0),
                  .most_active = ev_param_count(params, "most_active", 0),
                  .sweeps = ev_param_count(params, "sweeps", 0),
                  .burn_in = ev_param_count(params, "burn_in", 0),
                  .kept = ev_param_count(params, "states", 0),
                  .generations = ev_param_count(params, "generations", 0)},
        .iterations = ev_param_count(params, "iterations", 0),
        .tries = ev_param_count(params, "tries", 0),
        .temperature = json_number_value(ev_member(params, "temperature")),
        .start = ev_param_choice(params, "start", start_names),
        .repartition = ev_param_choice(params, "repartition", repartition_names),
        .repartitions_gpus = ev_member(params, "repartition") != NULL,
        .row_cut = json_is_true(ev_member(params, "row_cut")),
        .revive = json_is_true(ev_member(params, "revive"))};
    if (!settings.repartitions_gpus && grouping_pays(&settings.model)) {
        settings.repartition = EV_REPARTITION_LOCAL;
    }
    parse_shape(ev_member_text(params, "shape"), settings.shape);
    return settings;
}

/* Takes over `value`. */
static bool settle(json_t *params, const char *name, json_t *value, ev_error *error) {
    if (ev_member(params, name)) {
        json_decref(value);
        return true;
    }
    return ev_json_set(params, name, value, error);
}

static bool settle_count(json_t *params, const char *name, size_t usual, size_t most,
                         ev_error *error) {
    return settle(params, name, json_integer((json_int_t)ev_min_size(usual, most)), error);
}

/* Heat leads a few causes past poor optima. Many that add up would melt into copies of one another,
 * and lack the time to part again. */
static double usual_temperature(const ev_coding_parameters *model, size_t causes) {
    if (ev_coding_is_heavy_tailed(model->prior)) {
        return 1;
    }
    if (model->superposition != EV_CODING_LINEAR) {
        return 4;
    }
    return causes <= FEW_CAUSES ? 5 : 1.2;
}

static bool settle_kinds(json_t *params, size_t dimensions, ev_error *error) {
    ev_coding_parameters model = ev_coding_settings_of(params, dimensions).model;
    bool heavy_tailed = ev_coding_is_heavy_tailed(model.prior);
    const char *inference =
        ev_coding_inference_names[heavy_tailed ? EV_CODING_SAMPLING : EV_CODING_TRUNCATION];
    return settle_count(params, "causes", ev_max_size(dimensions, 1), USUAL_MOST_CAUSES, error) &&
           settle_count(params, "sweeps", heavy_tailed ? 40 : 20, SIZE_MAX, error) &&
           settle(params, "inference", json_string(inference), error) &&
           settle(params, "temperature",
                  json_real(usual_temperature(&model, ev_param_count(params, "causes", 0))), error);
}

static bool settle_sizes(json_t *params, ev_error *error) {
    ev_coding_parameters model = ev_coding_settings_of(params, 0).model;
    bool occludes = model.superposition == EV_CODING_OCCLUSION;
    size_t candidates = model.inference == EV_CODING_SAMPLING ? 16 : occludes ? 6 : 8;
    return settle_count(params, "candidates", ev_max_size(candidates, model.most_active),
                        model.causes, error) &&
           settle_count(params, "most_active", occludes ? 4 : 5,
                        ev_param_count(params, "candidates", 0), error) &&
           settle_count(params, "burn_in", model.sweeps / 2, model.sweeps, error);
}

static bool check_pairing(const ev_coding_settings *settings, ev_error *error) {
    const ev_coding_parameters *model = &settings->model;
    bool linear = model->superposition == EV_CODING_LINEAR;
    const char *prior = ev_coding_prior_names[model->prior];
    const char *superposition = ev_coding_superposition_names[model->superposition];
    if (!linear && model->prior != EV_CODING_BERNOULLI) {
        return EV_FAIL_FIELD(error, "params.superposition",
                             "the prior %s does not work with %s: linear works with bernoulli, "
                             "spike_and_slab, laplace and cauchy, and maximum, signed_maximum and "
                             "occlusion with bernoulli",
                             prior, superposition);
    }
    if (!linear && model->inference != EV_CODING_TRUNCATION) {
        return EV_FAIL_FIELD(error, "params.inference",
                             "%s works with truncation; sampling and evolution need linear",
                             superposition);
    }
    if (ev_coding_is_heavy_tailed(model->prior) && model->inference != EV_CODING_SAMPLING) {
        return EV_FAIL_FIELD(error, "params.inference",
                             "the prior %s works with sampling; truncation and evolution need "
                             "bernoulli or spike_and_slab",
                             prior);
    }
    return model->inference != EV_CODING_EVOLUTION ||
           settings->repartition == EV_REPARTITION_STATIC ||
           EV_FAIL_FIELD(error, "params.repartition",
                         "evolution has no candidates to group rows by, so params.repartition "
                         "must be static");
}

static bool check_sizes(const ev_coding_parameters *model, ev_error *error) {
    if (model->candidates > model->causes) {
        return EV_FAIL_FIELD(error, "params.candidates",
                             "params.candidates must be at most params.causes, %zu", model->causes);
    }
    if (model->most_active > model->candidates) {
        return EV_FAIL_FIELD(error, "params.most_active",
                             "params.most_active must be at most params.candidates, %zu",
                             model->candidates);
    }
    if (model->burn_in >= model->sweeps) {
        return EV_FAIL_FIELD(error, "params.burn_in",
                             "params.burn_in must be under params.sweeps, %zu", model->sweeps);
    }
    bool linear = model->superposition == EV_CODING_LINEAR;
    size_t most = linear ? EV_CODING_MAX_SUBSETS : EV_CODING_MAX_LAYERINGS;
    size_t states = linear ? ev_coding_subsets(model->candidates, model->most_active)
                           : ev_coding_layerings(model);
    return model->inference != EV_CODING_TRUNCATION || states <= most ||
           EV_FAIL_FIELD(error, "params.most_active",
                         "%zu candidates with up to %zu active make over %zu states; lower either",
                         model->candidates, model->most_active, most);
}

static bool check_columns(const json_t *params, const size_t *shape, const ev_signature *signature,
                          ev_error *error) {
    for (size_t i = 0; i < signature->input_count; i++) {
        const ev_field *input = &signature->inputs[i];
        if (input->type != EV_NUMBER) {
            ev_error_set(error, EV_ERR_INVALID,
                         "sparse coding takes numbers, and the column \"%.200s\" holds categories",
                         input->name);
            ev_error_field(error, "ignore");
            ev_error_column(error, input->name);
            ev_error_hint(error, "list it in ignore, or upload the table with its type as number");
            return false;
        }
    }
    double cells = (double)shape[0] * (double)shape[1] * (double)shape[2];
    return !ev_member(params, "shape") || cells == (double)signature->input_count ||
           EV_FAIL_FIELD(error, "params.shape",
                         "params.shape must be HEIGHTxWIDTH or HEIGHTxWIDTHxCHANNELS, with a place "
                         "for each of the %zu columns",
                         signature->input_count);
}

static bool complete_params(json_t *params, const ev_signature *signature, ev_error *error) {
    if (!settle_kinds(params, signature->input_count, error) || !settle_sizes(params, error)) {
        return false;
    }
    ev_coding_settings settings = ev_coding_settings_of(params, signature->input_count);
    return check_pairing(&settings, error) && check_sizes(&settings.model, error) &&
           check_columns(params, settings.shape, signature, error);
}

static bool needs_cublas(const json_t *params) {
    return ev_param_choice(params, "superposition", ev_coding_superposition_names) ==
           EV_CODING_LINEAR;
}

const ev_learner ev_sparse_coding_learner = {
    .name = "sparse_coding",
    .description = "A dictionary of causes, a few of which explain each row. It takes no target.",
    .params = params_table,
    .param_count = EV_COUNT_OF(params_table),
    .complete_params = complete_params,
    .method = &ev_sparse_coding_method,
    .needs_cublas = needs_cublas,
    .own_task = EV_CODING,
};
