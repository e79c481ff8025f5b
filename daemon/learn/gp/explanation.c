#include "learn/gp/explanation.h"

#include "evolvd/json.h"
#include "learn/metrics.h"
#include "learn/params.h"

static double margin(const double *values, size_t first, size_t second) {
    return first == second ? values[first] : values[first] - values[second];
}

json_t *ev_explain_terms(const ev_signature *signature, ev_row_terms row, ev_error *error) {
    size_t width = ev_output_count(signature);
    size_t first = ev_likeliest(row.outputs, width);
    size_t second = first;
    for (size_t output = 0; output < width; output++) {
        if (output != first && (second == first || row.outputs[output] > row.outputs[second])) {
            second = output;
        }
    }
    char *const *classes = width > 1 ? signature->classes : NULL;
    json_t *explanation = json_pack("{ss* ss* so s[]}", "class", classes ? classes[first] : NULL,
                                    "against", classes ? classes[second] : NULL, "intercept",
                                    ev_json_number(margin(row.intercepts, first, second)), "terms");
    bool ok = ev_json_checked(explanation, error) != NULL;
    for (size_t term = 0; ok && term < row.count; term++) {
        double weight = margin(row.weights + term * width, first, second);
        ok = weight == 0 || ev_json_push(json_object_get(explanation, "terms"),
                                         json_pack("{sI sf so}", "term", (json_int_t)term, "value",
                                                   row.values[term], "contribution",
                                                   ev_json_number(weight * row.factors[term])),
                                         error);
    }
    return ev_json_if(ok, explanation);
}
