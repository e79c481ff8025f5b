#include "learn/autoclass/profile.h"

#include "evolvd/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LEVELS = 12, LONGEST_TEXT = 200 };

static double divergence(double share, double overall) {
    return share > 0 && overall > 0 ? share * log(share / overall) : 0;
}

static double real_influence(const ev_class_model *model, const double *sums, size_t real) {
    ev_normal own = ev_class_normal(model, sums, real);
    ev_normal all = ev_class_normal(model, model->overall, real);
    double ratio = own.variance / all.variance;
    double shift = own.mean - all.mean;
    return own.known_share * (ratio - 1 - log(ratio) + shift * shift / all.variance) / 2 +
           divergence(own.known_share, all.known_share) +
           divergence(1 - own.known_share, 1 - all.known_share);
}

static double discrete_influence(const ev_class_model *model, const double *sums, size_t discrete) {
    double total = 0;
    for (size_t code = 0; code < model->terms->discretes[discrete].level_count; code++) {
        total += divergence(ev_class_level_share(model, sums, discrete, code),
                            ev_class_level_share(model, model->overall, discrete, code));
    }
    return total;
}

static int compare_traits(const void *left, const void *right) {
    const ev_trait *a = left;
    const ev_trait *b = right;
    int order = ev_compare_doubles(&b->influence, &a->influence);
    return order ? order : (a->input > b->input) - (a->input < b->input);
}

void ev_class_traits(const ev_class_model *model, const double *sums, ev_trait *traits) {
    const ev_class_terms *terms = model->terms;
    for (size_t i = 0; i < terms->real_count; i++) {
        traits[i] =
            (ev_trait){fmax(real_influence(model, sums, i), 0), terms->reals[i].input, i, false};
    }
    for (size_t i = 0; i < terms->discrete_count; i++) {
        traits[terms->real_count + i] = (ev_trait){fmax(discrete_influence(model, sums, i), 0),
                                                   terms->discretes[i].input, i, true};
    }
    qsort(traits, ev_trait_count(model), sizeof *traits, compare_traits);
}

void ev_write_shortened(ev_buffer *out, const char *text) {
    size_t length = strnlen(text, LONGEST_TEXT);
    while (((unsigned char)text[length] & 0xC0U) == 0x80) { /* inside a character */
        length--;
    }
    ev_buffer_append(out, text, length);
    ev_write_text(out, text[length] ? "…" : "");
}

void ev_write_level(ev_buffer *out, const ev_class_model *model, size_t discrete, size_t code) {
    const ev_class_discrete *term = &model->terms->discretes[discrete];
    const ev_field *field = &model->signature->inputs[term->input];
    if (code == ev_class_value_count(term)) {
        return;
    }
    if (field->type == EV_CATEGORY) {
        ev_write_shortened(out, field->levels[(size_t)term->values[code]]);
    } else if (field->style.date) {
        ev_write_date(out, term->values[code]);
    } else {
        ev_write_number(out, term->values[code]);
    }
}

json_t *ev_json_of_buffer(ev_buffer *text, ev_error *error) {
    json_t *string = ev_buffer_check(text, error)
                         ? ev_json_checked(json_string(text->size ? text->data : ""), error)
                         : NULL;
    ev_buffer_free(text);
    return string;
}

static json_t *describe_real(const ev_class_model *model, const double *sums, size_t real) {
    const ev_class_real *term = &model->terms->reals[real];
    ev_normal own = ev_class_normal(model, sums, real);
    ev_normal all = ev_class_normal(model, model->overall, real);
    double sd = sqrt(own.variance);
    return json_pack("{sf so sf sf sf sf sf}", term->logarithmic ? "median" : "mean",
                     ev_class_decoded(term, own.mean), term->logarithmic ? "log_sd" : "sd",
                     ev_json_number(sd * term->scale), "low", ev_class_decoded(term, own.mean - sd),
                     "high", ev_class_decoded(term, own.mean + sd), "shift",
                     (own.mean - all.mean) / sqrt(all.variance), "spread", sd / sqrt(all.variance),
                     "missing", 1 - own.known_share);
}

/* The likeliest few. */
static json_t *describe_levels(const ev_class_model *model, const double *sums, size_t discrete,
                               ev_error *error) {
    const ev_class_discrete *term = &model->terms->discretes[discrete];
    const double *counts = sums + model->discrete_starts[discrete];
    size_t values = ev_class_value_count(term);
    bool listed[EV_CLASS_MAX_LEVELS] = {0};
    json_t *levels = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < ev_min_size(values, MOST_LEVELS); i++) {
        size_t best = values;
        for (size_t code = 0; code < values; code++) {
            best = !listed[code] && (best == values || counts[code] > counts[best]) ? code : best;
        }
        listed[best] = true;
        ev_buffer text = {0};
        ev_write_level(&text, model, discrete, best);
        ok = ev_json_push(levels,
                          json_pack("{so sf sf}", "level", ev_json_of_buffer(&text, error),
                                    "probability",
                                    ev_class_level_share(model, sums, discrete, best), "overall",
                                    ev_class_level_share(model, model->overall, discrete, best)),
                          error);
    }
    return json_pack("{so sf}", "levels", ev_json_if(ok, levels), "missing",
                     term->has_missing ? ev_class_level_share(model, sums, discrete, values) : 0.0);
}

json_t *ev_trait_to_json(const ev_class_model *model, const double *sums, const ev_trait *trait,
                         ev_error *error) {
    ev_buffer name = {0};
    ev_write_shortened(&name, model->signature->inputs[trait->input].name);
    json_t *entry = json_pack("{so sf}", "column", ev_json_of_buffer(&name, error), "influence",
                              trait->influence);
    json_t *parameters = trait->discrete ? describe_levels(model, sums, trait->term, error)
                                         : describe_real(model, sums, trait->term);
    return ev_json_if(json_object_update_new(entry, parameters) == 0 || EV_OUT_OF_MEMORY(error),
                      entry);
}
