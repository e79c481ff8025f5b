#include "learn/gp/learner.h"

#include "evolvd/json.h"
#include "learn/gp/boosted/method.h"
#include "learn/gp/coded/method.h"
#include "learn/gp/formula.h"
#include "learn/params.h"

#include <string.h>

typedef enum strategy { BOOSTED, OVA, ECOC, ECOC_FILTERED } strategy;

static const char *const strategy_names[] = {
    [BOOSTED] = "boosted", [OVA] = "ova", [ECOC] = "ecoc", [ECOC_FILTERED] = "ecoc_filtered", NULL};

#define ONLY(strategy) (1U << (strategy))
#define CORRECTING (ONLY(ECOC) | ONLY(ECOC_FILTERED))
#define CODED (ONLY(OVA) | CORRECTING)

static const char *const auc_names[] = {"fine", "paper", NULL};
static const char *const search_names[] = {"shared", "separate", NULL};
static const char *const decoder_names[] = {"refit", "hamming", NULL};

static const ev_param params_table[] = {
    {"strategy", EV_PARAM_CHOICE, "\"boosted\"", 0, 0, strategy_names,
     "How formulas are found and combined."},
    {"population", EV_PARAM_INTEGER, "null", 2, 100000, NULL, "Programs in each search."},
    {"generations", EV_PARAM_INTEGER, "null", 1, 100000, NULL,
     "The most generations of each search."},
    {"max_nodes", EV_PARAM_INTEGER, "null", 1, EV_PROGRAM_MAX_NODES, NULL,
     "The size limit of one formula."},
    {"max_terms", EV_PARAM_INTEGER, "null", 1, 100000, NULL,
     "The most formulas in the whole model."},
    {"functions", EV_PARAM_CHOICES, "null", 0, 0, ev_operator_names,
     "The operators that the search may use."},
    {"seed_formulas", EV_PARAM_STRINGS, "[]", 0, 0, NULL,
     "Formulas of your own, planted in the first population."},

    {"l1", EV_PARAM_NUMBER, "null", 0, 1e6, NULL,
     "The penalty on the weights' sizes; more gives fewer terms and weights."},
    {"l2", EV_PARAM_NUMBER, "null", 0, 1e6, NULL,
     "The penalty on squared weights and scales; more gives a smoother model."},
    {"refit", EV_PARAM_BOOLEAN, "null", 0, 0, NULL,
     "Whether rows that the learner held out join a last round."},

    {"search", EV_PARAM_CHOICE, "null", 0, 0, search_names,
     "Whether offspring compete in all members of the code, or each member has its own search."},
    {"max_depth", EV_PARAM_INTEGER, "null", 1, 254, NULL,
     "The most operators between a program's root and a leaf."},
    {"constants", EV_PARAM_BOOLEAN, "null", 0, 0, NULL, "Whether programs may hold constants."},
    {"crossover", EV_PARAM_NUMBER, "null", 0, 1, NULL,
     "The share of offspring that take a subtree from a second parent."},
    {"mutation", EV_PARAM_NUMBER, "null", 0, 1, NULL,
     "The share of offspring that get a random subtree."},
    {"constant_mutation", EV_PARAM_NUMBER, "null", 0, 1, NULL,
     "The share of offspring that have a constant nudged."},
    {"tournament", EV_PARAM_INTEGER, "null", 1, 100, NULL,
     "How many programs compete to be each parent."},
    {"auc", EV_PARAM_CHOICE, "null", 0, 0, auc_names,
     "How the search measures AUC: by fine histograms, or at the paper's 11 thresholds."},
    {"patience", EV_PARAM_INTEGER, "null", 0, 100000, NULL,
     "Generations without progress that end a search; 0 turns this off."},
    {"target_auc", EV_PARAM_NUMBER, "null", 0.5, 1, NULL,
     "The AUC on the search rows that ends a search."},
    {"cost_fp", EV_PARAM_NUMBER, "null", 1e-9, 1e9, NULL,
     "The cost of a false positive, for each member's threshold."},
    {"cost_fn", EV_PARAM_NUMBER, "null", 1e-9, 1e9, NULL,
     "The cost of a false negative, for each member's threshold."},
    {"prior", EV_PARAM_NUMBER, "null", 0, 1, NULL,
     "The positive side's probability, for each member's threshold; null takes its share."},
    {"decoder", EV_PARAM_CHOICE, "null", 0, 0, decoder_names,
     "How the members' outputs become probabilities; hamming if costs or a prior are set."},
    {"ridge", EV_PARAM_NUMBER, "null", 1e-6, 1e6, NULL,
     "The refitted decoder's penalty on squared weights, per member and class."},
    {"members", EV_PARAM_INTEGER, "null", 1, EV_CODE_MAX_MEMBERS, NULL,
     "The code's length; null takes every split up to 10 classes, and 127 beyond."},
    {"code", EV_PARAM_MATRIX, "null", -1, 1, NULL,
     "A code of your own, with a row for each class and a column for each member."},
    {"min_auc", EV_PARAM_NUMBER, "null", 0, 1, NULL,
     "Members with a lower held-out AUC are dropped."},
};

/* A parameter with rows here applies only to the strategies that they name, and takes its default
 * from them. Any other applies to all. */
static const struct {
    const char *param;
    unsigned strategies;
    const char *fallback;
} strategy_defaults[] = {
    {"population", ONLY(BOOSTED), "96"},
    {"generations", ONLY(BOOSTED), "40"},
    {"max_nodes", ONLY(BOOSTED), "31"},
    {"max_terms", ONLY(BOOSTED), "1500"},
    {"functions", ONLY(BOOSTED),
     "[\"add\", \"sub\", \"mul\", \"min\", \"max\", \"abs\", \"square\", \"log\", \"tanh\"]"},
    {"l1", ONLY(BOOSTED), "0.3"},
    {"l2", ONLY(BOOSTED), "1"},
    {"refit", ONLY(BOOSTED), "true"},

    {"population", CODED, "1000"},
    {"generations", CODED, "100"},
    {"max_nodes", CODED, "47"},
    {"max_terms", CODED, "null"},
    {"functions", CODED,
     "[\"add\", \"sub\", \"mul\", \"div\", \"min\", \"max\", \"square\", \"cube\", \"fourth\", "
     "\"sqrt\", \"log\", \"exp\", \"sin\", \"cos\"]"},
    {"search", CODED, "null"},
    {"max_depth", CODED, "17"},
    {"constants", CODED, "true"},
    {"crossover", CODED, "0.7"},
    {"mutation", CODED, "0.1"},
    {"constant_mutation", CODED, "0.1"},
    {"tournament", CODED, "7"},
    {"auc", CODED, "\"fine\""},
    {"patience", CODED, "25"},
    {"target_auc", CODED, "1"},
    {"cost_fp", CODED, "1"},
    {"cost_fn", CODED, "1"},
    {"prior", CODED, "null"},
    {"decoder", CODED, "null"},
    {"ridge", CODED, "0.1"},
    {"members", CORRECTING, "null"},
    {"code", CORRECTING, "null"},
    {"min_auc", ONLY(ECOC_FILTERED), "0.7"},
};

static strategy strategy_of(const json_t *params) {
    return (strategy)ev_param_choice(params, "strategy", strategy_names);
}

void ev_gp_allowed_operators(const json_t *params, bool allowed[EV_OPERATOR_COUNT]) {
    const json_t *functions = json_object_get(params, "functions");
    memset(allowed, 0, EV_OPERATOR_COUNT * sizeof *allowed);
    for (size_t i = 0; i < json_array_size(functions); i++) {
        const char *name = json_string_value(json_array_get(functions, i));
        allowed[ev_choice_index(ev_operator_names, name)] = true;
    }
}

static bool refuse_for_strategy(const char *name, strategy chosen, unsigned strategies,
                                ev_error *error) {
    ev_buffer names = {0};
    for (unsigned i = 0; strategy_names[i]; i++) {
        if (strategies & ONLY(i)) {
            ev_buffer_printf(&names, "%s%s", names.size ? ", " : "", strategy_names[i]);
        }
    }
    ev_error_set(error, EV_ERR_INVALID, "params.%s does not apply to the strategy \"%s\"", name,
                 strategy_names[chosen]);
    ev_error_field(error, "params.%s", name);
    ev_error_hint(error, "leave it out, or set params.strategy to: %s",
                  names.data ? names.data : "another");
    ev_buffer_free(&names);
    return false;
}

/* The default as JSON, or NULL if the parameter is only for the strategies in `others`. */
static const char *default_for(const ev_param *param, strategy chosen, unsigned *others) {
    *others = 0;
    for (size_t i = 0; i < EV_COUNT_OF(strategy_defaults); i++) {
        if (strcmp(strategy_defaults[i].param, param->name) != 0) {
            continue;
        }
        if (strategy_defaults[i].strategies & ONLY(chosen)) {
            return strategy_defaults[i].fallback;
        }
        *others |= strategy_defaults[i].strategies;
    }
    return *others ? NULL : param->fallback;
}

static bool set_default(json_t *params, const ev_param *param, const char *fallback,
                        ev_error *error) {
    return !fallback ||
           ev_json_set(params, param->name, json_loads(fallback, JSON_DECODE_ANY, NULL), error);
}

static bool settle_for_strategy(json_t *params, const ev_param *param, strategy chosen,
                                ev_error *error) {
    unsigned others = 0;
    const char *fallback = default_for(param, chosen, &others);
    if (ev_member(params, param->name)) {
        return fallback || refuse_for_strategy(param->name, chosen, others, error);
    }
    return set_default(params, param, fallback, error);
}

static json_t *describe_strategy(strategy chosen, ev_error *error) {
    json_t *defaults = ev_json_checked(json_object(), error);
    bool ok = defaults != NULL;
    /* The first row is the strategy itself. */
    for (size_t i = 1; ok && i < EV_COUNT_OF(params_table); i++) {
        unsigned others = 0;
        const ev_param *param = &params_table[i];
        ok = set_default(defaults, param, default_for(param, chosen, &others), error);
    }
    return ev_json_if(ok, defaults);
}

static json_t *describe_variants(ev_error *error) {
    json_t *all = ev_json_checked(json_object(), error);
    bool ok = all != NULL;
    for (unsigned i = 0; ok && strategy_names[i]; i++) {
        ok = ev_json_set(all, strategy_names[i], describe_strategy((strategy)i, error), error);
    }
    return ev_json_checked(
        json_pack("{ss so}", "parameter", "strategy", "defaults", ev_json_if(ok, all)), error);
}

static bool check_seed(const char *text, const json_t *params, const ev_signature *signature,
                       ev_error *error) {
    size_t size = 0;
    if (!ev_formula_check_seed(text, signature, &size, error)) {
        return false;
    }
    /* A boosted search passes over whatever does not fit in a term. */
    double limit = json_number_value(json_object_get(params, "max_nodes"));
    if (strategy_of(params) == BOOSTED && (double)size > limit) {
        ev_error_set(error, EV_ERR_INVALID,
                     "the formula has %zu nodes, and params.max_nodes is %.0f", size, limit);
        ev_error_hint(error,
                      "raise params.max_nodes, or give the formula's parts as separate seeds");
        return false;
    }
    return true;
}

static bool check_seeds(const json_t *params, const ev_signature *signature, ev_error *error) {
    enum { MAX_SEEDS = 100 };
    const json_t *seeds = json_object_get(params, "seed_formulas");
    if (json_array_size(seeds) > MAX_SEEDS) {
        return EV_FAIL_FIELD(error, "params.seed_formulas",
                             "params.seed_formulas may list at most %d formulas", MAX_SEEDS);
    }
    for (size_t i = 0; i < json_array_size(seeds); i++) {
        if (!check_seed(json_string_value(json_array_get(seeds, i)), params, signature, error)) {
            ev_error_field(error, "params.seed_formulas[%zu]", i);
            return false;
        }
    }
    return true;
}

static bool complete_params(json_t *params, const ev_signature *signature, ev_error *error) {
    strategy chosen = strategy_of(params);
    for (size_t i = 0; i < EV_COUNT_OF(params_table); i++) {
        if (!settle_for_strategy(params, &params_table[i], chosen, error)) {
            return false;
        }
    }
    return check_seeds(params, signature, error) &&
           (!(ONLY(chosen) & CODED) || ev_coded_complete_params(params, signature, error));
}

static const ev_method *choose_method(const json_t *params) {
    static const ev_method *const methods[] = {[BOOSTED] = &ev_boosted_method,
                                               [OVA] = &ev_coded_method,
                                               [ECOC] = &ev_coded_method,
                                               [ECOC_FILTERED] = &ev_coded_method};
    return methods[strategy_of(params)];
}

const ev_learner ev_gp_learner = {
    .name = "gp",
    .description = "Readable formulas, evolved by genetic programming.",
    .params = params_table,
    .param_count = EV_COUNT_OF(params_table),
    .complete_params = complete_params,
    .choose_method = choose_method,
    .describe_variants = describe_variants,
};
