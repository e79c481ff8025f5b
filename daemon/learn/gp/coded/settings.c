#include "learn/gp/coded/settings.h"

#include "evolvd/json.h"
#include "learn/gp/coded/method.h"
#include "learn/gp/learner.h"
#include "learn/params.h"

#include <string.h>

/* A search holds twice its population at full size, and ranking a code's members, which cannot be
 * interrupted, takes the square of its entries. */
enum { MAX_POPULATION_NODES = 5000000, MAX_CODE_ENTRIES = 65536 };

/* 0 for a null. */
static double number(const json_t *params, const char *name) {
    return json_number_value(json_object_get(params, name));
}

static bool is(const json_t *params, const char *name, const char *choice) {
    const char *text = ev_member_text(params, name);
    return text && strcmp(text, choice) == 0;
}

ev_coded_settings ev_coded_settings_from(const json_t *params) {
    ev_coded_settings settings = {
        .population = (size_t)number(params, "population"),
        .generations = (size_t)number(params, "generations"),
        .tournament = (size_t)number(params, "tournament"),
        .patience = (size_t)number(params, "patience"),
        .max_nodes = (size_t)number(params, "max_nodes"),
        .max_depth = (size_t)number(params, "max_depth"),
        .max_terms =
            ev_member(params, "max_terms") ? (size_t)number(params, "max_terms") : SIZE_MAX,
        .crossover = number(params, "crossover"),
        .mutation = number(params, "mutation"),
        .constant_mutation = number(params, "constant_mutation"),
        .shared = is(params, "search", "shared"),
        .constants = json_is_true(json_object_get(params, "constants")),
        .auc = is(params, "auc", "paper") ? EV_AUC_PAPER : EV_AUC_FINE,
        .target_auc = number(params, "target_auc"),
        .min_auc = number(params, "min_auc"),
        .costs = {number(params, "cost_fp"), number(params, "cost_fn"),
                  ev_member(params, "prior") ? number(params, "prior") : NAN},
        .hamming = is(params, "decoder", "hamming"),
        .ridge = number(params, "ridge"),
    };
    bool allowed[EV_OPERATOR_COUNT];
    ev_gp_allowed_operators(params, allowed);
    for (uint32_t op = 0; op < EV_OPERATOR_COUNT; op++) {
        bool binary = ev_op_arity(op) == 2;
        if (allowed[op]) {
            settings.operators[binary][settings.operator_counts[binary]++] = op;
        }
    }
    settings.logarithms = allowed[EV_OP_LOG];
    return settings;
}

static bool read_own_code(const json_t *params, const ev_signature *signature, ev_code *code,
                          ev_error *error) {
    if (!ev_code_from_json(ev_member(params, "code"), signature, code, error)) {
        ev_error_field(error, "params.code");
        return false;
    }
    return true;
}

bool ev_coded_make_code(const ev_training *training, uint64_t seed, ev_code *code,
                        ev_error *error) {
    const json_t *params = training->params;
    size_t classes = training->signature->class_count;
    if (ev_member(params, "code")) {
        return read_own_code(params, training->signature, code, error);
    }
    return is(params, "strategy", "ova")
               ? ev_code_one_versus_rest(classes, code, error)
               : ev_code_error_correcting(classes, (size_t)number(params, "members"), seed, code,
                                          error);
}

/* What needs the classes waits until they are known. */
static bool check_code_params(const json_t *params, const ev_signature *signature,
                              ev_error *error) {
    if (ev_member(params, "code") && ev_member(params, "members")) {
        return EV_FAIL_FIELD(error, "params.members",
                             "give params.members or params.code, not both");
    }
    size_t fewest = ev_code_fewest_members(signature->class_count);
    if (ev_member(params, "members") && number(params, "members") < (double)fewest) {
        return EV_FAIL_FIELD(error, "params.members", "%zu classes need at least %zu members",
                             signature->class_count, fewest);
    }
    const json_t *first_row = json_array_get(ev_member(params, "code"), 0);
    size_t members = first_row ? json_array_size(first_row) : (size_t)number(params, "members");
    if (members * signature->class_count > MAX_CODE_ENTRIES) {
        return EV_FAIL_FIELD(error, first_row ? "params.code" : "params.members",
                             "%zu classes may have at most %zu members", signature->class_count,
                             MAX_CODE_ENTRIES / signature->class_count);
    }
    ev_code code = {0};
    bool ok = !ev_member(params, "code") || signature->class_count == 0 ||
              read_own_code(params, signature, &code, error);
    ev_code_free(&code);
    return ok;
}

/* Sharing costs accuracy when members are few, or when the decoder cannot allow for their errors
 * being alike. */
static bool settle_search(json_t *params, ev_error *error) {
    bool shared = !is(params, "strategy", "ova") && is(params, "decoder", "refit");
    return ev_member(params, "search") ||
           ev_json_set(params, "search", json_string(shared ? "shared" : "separate"), error);
}

bool ev_coded_complete_params(json_t *params, const ev_signature *signature, ev_error *error) {
    if (signature->task != EV_CLASSIFICATION) {
        (void)EV_FAIL_FIELD(error, "params.strategy", "the strategy \"%s\" cannot do regression",
                            ev_member_text(params, "strategy"));
        ev_error_hint(error, "use the strategy \"boosted\"");
        return false;
    }
    ev_coded_settings settings = ev_coded_settings_from(params);
    if (settings.crossover + settings.mutation + settings.constant_mutation > 1 + 1e-9) {
        return EV_FAIL_FIELD(error, "params.crossover",
                             "crossover (%g), mutation (%g) and constant_mutation (%g) add up to "
                             "more than 1",
                             settings.crossover, settings.mutation, settings.constant_mutation);
    }
    if (settings.population * settings.max_nodes > MAX_POPULATION_NODES) {
        return EV_FAIL_FIELD(error, "params.population",
                             "population (%zu) times max_nodes (%zu) may be at most %d",
                             settings.population, settings.max_nodes, MAX_POPULATION_NODES);
    }
    /* Only the Hamming decoder decides by the thresholds, which is what costs are for. */
    bool has_costs = settings.costs.false_positive != settings.costs.false_negative ||
                     !isnan(settings.costs.prior);
    return check_code_params(params, signature, error) &&
           (ev_member(params, "decoder") ||
            ev_json_set(params, "decoder", json_string(has_costs ? "hamming" : "refit"), error)) &&
           settle_search(params, error);
}
