#include "learn/operating_point.h"

#include "evolvd/json.h"
#include "learn/classes.h"
#include "learn/params.h"
#include "learn/scores.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAME_BYTES = 200, MAX_POINTS_IN_REQUEST = 100 };
static const double z_95 = 1.959963984540054;

static const ev_param point_fields[] = {
    {"name", EV_PARAM_STRING, NULL, 0, 0, NULL, "What predictions call this operating point."},
    {"positive", EV_PARAM_STRING, "null", 0, 0, NULL, "The class that the threshold accepts."},
    {"cost_fp", EV_PARAM_NUMBER, "null", 0, 1e30, NULL, "The cost of a false positive."},
    {"cost_fn", EV_PARAM_NUMBER, "null", 0, 1e30, NULL, "The cost of a false negative."},
    {"prior", EV_PARAM_NUMBER, "null", 0, 1, NULL, "The positive class's share in use."},
    {"max_fpr", EV_PARAM_NUMBER, "null", 0, 1, NULL, "A ceiling on the false positive rate."},
    {"min_tpr", EV_PARAM_NUMBER, "null", 0, 1, NULL, "A floor under the true positive rate."},
    {"costs", EV_PARAM_MATRIX, "null", -1e30, 1e30, NULL, "Costs by true and predicted class."},
    {"dataset", EV_PARAM_STRING, "null", 0, 0, NULL, "A table to use for the held-out rows."},
};

bool ev_require_classifier(const ev_signature *signature, const char *what, ev_error *error) {
    return signature->task == EV_CLASSIFICATION ||
           EV_FAIL(error, EV_ERR_INVALID, "%s need classes, and %s", what,
                   signature->task == EV_REGRESSION ? "the task is regression"
                                                    : "there is no target");
}

/* NaN if it is absent. */
static double number_of(const json_t *point, const char *key) {
    const json_t *value = ev_member(point, key);
    return value ? json_number_value(value) : NAN;
}

static bool check_matrix(const ev_signature *signature, const json_t *point, ev_error *error) {
    const json_t *costs = ev_member(point, "costs");
    size_t classes = signature->class_count;
    if (ev_member(point, "positive")) {
        return EV_FAIL_FIELD(error, "positive", "positive does not go with a matrix of costs");
    }
    return (json_array_size(costs) == classes &&
            json_array_size(json_array_get(costs, 0)) == classes) ||
           EV_FAIL_FIELD(error, "costs",
                         "costs must be %zu lists of %zu numbers: [true][predicted], in the order "
                         "of the classes",
                         classes, classes);
}

static bool check_pair_of_costs(const json_t *point, ev_error *error) {
    if (!ev_member(point, "cost_fp") || !ev_member(point, "cost_fn")) {
        const char *absent = ev_member(point, "cost_fp") ? "cost_fn" : "cost_fp";
        return EV_FAIL_FIELD(error, absent, "cost_fp and cost_fn go together; %s is absent",
                             absent);
    }
    return number_of(point, "cost_fp") + number_of(point, "cost_fn") > 0 ||
           EV_FAIL_FIELD(error, "cost_fp", "cost_fp and cost_fn cannot both be zero");
}

/* Clients fold "." and ".." out of a URL, so deleting a point named ".." would delete its model. */
static bool check_name(const char *name, ev_error *error) {
    if (strlen(name) > MAX_NAME_BYTES) {
        return EV_FAIL_FIELD(error, "name", "name must be at most %d bytes", MAX_NAME_BYTES);
    }
    return (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) ||
           EV_FAIL_FIELD(error, "name", "name cannot be \"%s\", which no URL can address", name);
}

static bool check_combination(const ev_signature *signature, const json_t *point, ev_error *error) {
    bool by_cost = ev_member(point, "cost_fp") || ev_member(point, "cost_fn");
    int ways = by_cost + !!ev_member(point, "max_fpr") + !!ev_member(point, "min_tpr") +
               !!ev_member(point, "costs");
    if (!check_name(ev_member_text(point, "name"), error)) {
        return false;
    }
    if (ways != 1) {
        return EV_FAIL(error, EV_ERR_INVALID,
                       "an operating point takes exactly one of: cost_fp and cost_fn, max_fpr, "
                       "min_tpr, or costs");
    }
    if (ev_member(point, "prior") && !by_cost) {
        return EV_FAIL_FIELD(error, "prior", "prior goes only with cost_fp and cost_fn");
    }
    if (ev_member(point, "costs")) {
        return check_matrix(signature, point, error);
    }
    const char *positive = ev_member_text(point, "positive");
    size_t index = 0;
    if (!positive) {
        return EV_FAIL_FIELD(error, "positive", "positive is required: the class to accept");
    }
    return ev_class_named(signature, positive, "positive", &index, error) &&
           (!by_cost || check_pair_of_costs(point, error));
}

/* A new object with only the fields that were given. */
static json_t *parse(const ev_signature *signature, const json_t *body, ev_error *error) {
    if (!ev_require_classifier(signature, "operating points", error)) {
        return NULL;
    }
    json_t *given = ev_json_checked(body ? json_deep_copy(body) : json_object(), error);
    const json_t *positive = json_object_get(given, "positive");
    /* Labels are strings, but one such as 1 or true is easily sent without its quotes. */
    bool ok = given != NULL;
    if (json_is_number(positive) || json_is_boolean(positive)) {
        ev_buffer label = {0};
        ev_json_write(positive, &label);
        ok = ev_buffer_check(&label, error) &&
             ev_json_set(given, "positive", json_string(label.data), error);
        ev_buffer_free(&label);
    }
    ev_param_table table = {point_fields, EV_COUNT_OF(point_fields), ""};
    json_t *point = ok ? ev_params_complete(table, given, error) : NULL;
    json_decref(given);
    for (size_t i = 0; point && i < table.count; i++) {
        if (!ev_member(point, point_fields[i].name)) {
            json_object_del(point, point_fields[i].name);
        }
    }
    return ev_json_if(point && check_combination(signature, point, error), point);
}

static bool check_listed(const ev_signature *signature, const json_t *list, size_t index,
                         ev_error *error) {
    json_t *point = parse(signature, json_array_get(list, index), error);
    bool ok = point && (!ev_member(point, "dataset") ||
                        EV_FAIL_FIELD(error, "dataset",
                                      "operating points in a request to train use its held-out "
                                      "rows, not a dataset"));
    for (size_t i = 0; ok && i < index; i++) {
        const char *name = ev_member_text(json_array_get(list, i), "name");
        ok = strcmp(name, ev_member_text(point, "name")) != 0 ||
             EV_FAIL_FIELD(error, "name", "two operating points are named \"%s\"", name);
    }
    json_decref(point);
    return ok;
}

bool ev_operating_points_check(const ev_signature *signature, const json_t *list, ev_error *error) {
    if (json_array_size(list) > MAX_POINTS_IN_REQUEST) {
        return EV_FAIL_FIELD(error, "operating_points",
                             "a request may list at most %d operating points",
                             MAX_POINTS_IN_REQUEST);
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!check_listed(signature, list, i, error)) {
            ev_error inner = *error;
            ev_error_field(error, "operating_points[%zu]%s%s", i, *inner.field ? "." : "",
                           inner.field);
            return false;
        }
    }
    return true;
}

bool ev_operating_point_check_made(const ev_signature *signature, const json_t *point,
                                   ev_error *error) {
    json_t *asked = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < EV_COUNT_OF(point_fields); i++) {
        const json_t *member = json_object_get(point, point_fields[i].name);
        ok = !member || ev_json_set(asked, point_fields[i].name, json_deep_copy(member), error);
    }
    json_t *parsed = ok ? parse(signature, asked, error) : NULL;
    double threshold = number_of(point, "threshold");
    ok = parsed && (isnan(threshold) || (threshold >= 0 && threshold <= 1) ||
                    EV_FAIL_FIELD(error, "threshold", "threshold must be a probability, or null"));
    json_decref(parsed);
    json_decref(asked);
    return ok;
}

bool ev_rule_load(const ev_signature *signature, const json_t *point, ev_rule *rule,
                  ev_error *error) {
    size_t classes = signature->class_count;
    *rule = (ev_rule){.class_count = classes};
    if (!point) {
        return true;
    }
    if (!ev_require_classifier(signature, "operating points", error)) {
        return false;
    }
    const char *positive = ev_member_text(point, "positive");
    if (positive) {
        rule->by_threshold = true;
        rule->threshold = ev_member(point, "threshold") ? number_of(point, "threshold") : INFINITY;
        return ev_class_named(signature, positive, "positive", &rule->positive, error);
    }
    rule->costs = EV_NEW(double, classes *classes, error);
    bool ok = rule->costs != NULL;
    for (size_t truth = 0; ok && truth < classes; truth++) {
        const json_t *line = json_array_get(ev_member(point, "costs"), truth);
        ok = ev_json_read_numbers(line, rule->costs + truth * classes, classes, error);
    }
    if (!ok) {
        ev_rule_free(rule);
    }
    return ok;
}

static size_t cheapest_class(const ev_rule *rule, const double *probabilities) {
    size_t best = 0;
    double least = INFINITY;
    for (size_t said = 0; said < rule->class_count; said++) {
        double cost = 0;
        for (size_t truth = 0; truth < rule->class_count; truth++) {
            cost += probabilities[truth] * rule->costs[truth * rule->class_count + said];
        }
        if (cost < least) {
            least = cost;
            best = said;
        }
    }
    return best;
}

size_t ev_rule_decide(const ev_rule *rule, const double *probabilities) {
    if (rule->costs) {
        return cheapest_class(rule, probabilities);
    }
    if (!rule->by_threshold) {
        return ev_likeliest(probabilities, rule->class_count);
    }
    if (probabilities[rule->positive] >= rule->threshold) {
        return rule->positive;
    }
    size_t best = rule->positive == 0 ? 1 : 0;
    for (size_t i = best + 1; i < rule->class_count; i++) {
        best = i != rule->positive && probabilities[i] > probabilities[best] ? i : best;
    }
    return best;
}

void ev_rule_free(ev_rule *rule) {
    free(rule->costs);
    rule->costs = NULL;
}

/* Kish's effective size: weighted rows count for as many equal rows as would vary as much. */
typedef struct sample_size {
    double weight;
    double squares;
} sample_size;

static void count_row(sample_size *size, double weight) {
    size->weight += weight;
    size->squares += weight * weight;
}

static double effective_rows(sample_size size) {
    return size.weight * size.weight / size.squares;
}

typedef struct estimate {
    double value, low, high;
} estimate;

/* Wilson's interval, which stays useful at rates of 0 and 1. All NaN without rows. */
static estimate rate_of(double part, sample_size size) {
    double rate = part / size.weight;
    double spread = z_95 * z_95 / effective_rows(size);
    double centre = (rate + spread / 2) / (1 + spread);
    double reach = sqrt(spread * fabs(rate * (1 - rate)) + spread * spread / 4) / (1 + spread);
    return (estimate){rate, rate == 0 ? 0 : centre - reach, rate == 1 ? 1 : centre + reach};
}

static json_t *interval_of(estimate figure) {
    return isnan(figure.value) ? json_null()
                               : ev_json_numbers((double[]){figure.low, figure.high}, 2);
}

/* The two rates are independent, so their distances to each limit add in squares. */
static estimate risk_of(double risk, ev_costs costs, estimate fpr, estimate tpr) {
    double per_fpr = (1 - costs.prior) * costs.false_positive;
    double per_fnr = costs.prior * costs.false_negative;
    double below = hypot(per_fpr * (fpr.value - fpr.low), per_fnr * (tpr.high - tpr.value));
    double above = hypot(per_fpr * (fpr.high - fpr.value), per_fnr * (tpr.value - tpr.low));
    return (estimate){risk, fmax(risk - below, 0), risk + above};
}

static ev_costs costs_of(const json_t *point) {
    return (ev_costs){number_of(point, "cost_fp"), number_of(point, "cost_fn"),
                      number_of(point, "prior")};
}

static size_t choose_point(const ev_roc *roc, const json_t *point) {
    double max_fpr = number_of(point, "max_fpr");
    double min_tpr = number_of(point, "min_tpr");
    size_t best = 0;
    if (!isnan(max_fpr)) {
        for (size_t i = 1; i < roc->count && roc->points[i].fp / roc->negatives <= max_fpr; i++) {
            best = roc->points[i].tp > roc->points[best].tp ? i : best;
        }
    } else if (!isnan(min_tpr)) {
        while (best + 1 < roc->count && roc->points[best].tp / roc->positives < min_tpr) {
            best++;
        }
    } else {
        best = ev_roc_least_risk(roc, costs_of(point));
    }
    return best;
}

static bool add_risk(json_t *point, const ev_roc *roc, size_t chosen, estimate fpr, estimate tpr,
                     ev_error *error) {
    ev_costs costs = costs_of(point);
    double value = ev_roc_risk(roc, chosen, costs);
    if (isnan(costs.prior)) {
        costs.prior = roc->positives / (roc->positives + roc->negatives);
    }
    return ev_json_set(point, "prior", ev_json_number(costs.prior), error) &&
           ev_json_set(point, "risk", ev_json_number(value), error) &&
           ev_json_set(json_object_get(point, "intervals"), "risk",
                       interval_of(risk_of(value, costs, fpr, tpr)), error);
}

static bool add_members(json_t *point, json_t *members, ev_error *error) {
    return json_object_update_new(point, members) == 0 || EV_OUT_OF_MEMORY(error);
}

static bool add_threshold(json_t *point, const ev_scored_rows *scored, size_t positive,
                          const ev_roc *roc, ev_error *error) {
    size_t chosen = choose_point(roc, point);
    ev_roc_point at = roc->points[chosen];
    sample_size positives = {0};
    sample_size negatives = {0};
    sample_size accepted = {0};
    for (size_t row = 0; row < scored->rows; row++) {
        double weight = ev_scored_weight(scored, row);
        count_row(scored->labels[row] == (int32_t)positive ? &positives : &negatives, weight);
        bool accepts = scored->outputs[row * scored->class_count + positive] >= at.threshold;
        count_row(&accepted, accepts ? weight : 0);
    }
    /* The curve's own totals, so that its end is at exactly 1 whatever the order of the sums. */
    positives.weight = roc->positives;
    negatives.weight = roc->negatives;
    accepted.weight = at.tp + at.fp;
    estimate fpr = rate_of(at.fp, negatives);
    estimate tpr = rate_of(at.tp, positives);
    estimate precision = rate_of(at.tp, accepted);
    json_t *figures = json_pack(
        "{so so so so so so so so s{so so so}}", "threshold", ev_json_number(at.threshold), "fpr",
        ev_json_number(fpr.value), "tpr", ev_json_number(tpr.value), "precision",
        ev_json_number(precision.value), "tp", ev_json_amount(at.tp), "fp", ev_json_amount(at.fp),
        "fn", ev_json_amount(roc->positives - at.tp), "tn", ev_json_amount(roc->negatives - at.fp),
        "intervals", "fpr", interval_of(fpr), "tpr", interval_of(tpr), "precision",
        interval_of(precision));
    return add_members(point, figures, error) &&
           (!ev_member(point, "cost_fp") || add_risk(point, roc, chosen, fpr, tpr, error)) &&
           ev_json_set(point, "note",
                       json_string("These figures come from the rows that chose the threshold, so "
                                   "they are a little optimistic."),
                       error);
}

static bool make_threshold(json_t *point, const ev_scored_rows *scored, size_t positive,
                           ev_error *error) {
    ev_roc roc = {0};
    bool ok = ev_class_roc(scored, positive, &roc, error);
    if (ok && !(roc.positives > 0 && roc.negatives > 0)) {
        ok =
            EV_FAIL_FIELD(error, "positive", "no threshold can be chosen: %s of the rows is \"%s\"",
                          roc.positives > 0 ? "each" : "none", ev_member_text(point, "positive"));
        ev_error_hint(error, "give a dataset that has rows of this class and of others");
    }
    ok = ok && add_threshold(point, scored, positive, &roc, error);
    ev_roc_free(&roc);
    return ok;
}

static bool measure_matrix(json_t *point, const ev_scored_rows *scored, const ev_rule *rule,
                           ev_error *error) {
    size_t classes = rule->class_count;
    double *confusion = EV_NEW(double, classes *classes, error);
    if (!confusion) {
        return false;
    }
    sample_size size = {0};
    double total = 0;
    for (size_t row = 0; row < scored->rows; row++) {
        if (scored->labels[row] >= 0) {
            size_t cell = (size_t)scored->labels[row] * classes +
                          ev_rule_decide(rule, scored->outputs + row * classes);
            confusion[cell] += ev_scored_weight(scored, row);
            total += ev_scored_weight(scored, row) * rule->costs[cell];
            count_row(&size, ev_scored_weight(scored, row));
        }
    }
    double risk = total / size.weight;
    double variance = 0;
    for (size_t cell = 0; cell < classes * classes; cell++) {
        variance += confusion[cell] / size.weight * pow(rule->costs[cell] - risk, 2);
    }
    double reach = z_95 * sqrt(variance / effective_rows(size));
    json_t *figures = json_pack("{so so s{so}}", "risk", ev_json_number(risk), "confusion",
                                ev_confusion_to_json(confusion, classes, error), "intervals",
                                "risk", interval_of((estimate){risk, risk - reach, risk + reach}));
    free(confusion);
    return add_members(point, figures, error);
}

json_t *ev_operating_point_make(const ev_signature *signature, const ev_scores *scores,
                                const json_t *body, ev_error *error) {
    json_t *point = parse(signature, body, error);
    ev_rule rule = {0};
    bool ok = point && ev_rule_load(signature, point, &rule, error) &&
              (rule.costs ? measure_matrix(point, &scores->scored, &rule, error)
                          : make_threshold(point, &scores->scored, rule.positive, error)) &&
              ev_json_set(point, "rows_used", json_deep_copy(scores->rows_used), error);
    ev_rule_free(&rule);
    return ev_json_if(ok, point);
}
