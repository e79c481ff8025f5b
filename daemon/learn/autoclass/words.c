/* A class in plain words. */
#include "learn/autoclass/profile.h"

#include "evolvd/text.h"

enum { MOST_PHRASES = 3 };

/* In nats: a shift of about a third of a standard deviation. */
static const double least_influence = 0.05;

static void write_shares(ev_buffer *out, double share, double overall) {
    int decimals = fmax(share, overall) < 0.05;
    ev_buffer_printf(out, " (%.*f%%, against %.*f%% overall)", decimals, 100 * share, decimals,
                     100 * overall);
}

/* With enough digits to show a hundredth of `spread`, and at least three. */
static void write_amount(ev_buffer *out, const ev_field *field, double value, double spread) {
    if (field->style.date) {
        ev_write_date(out, spread > 10 ? floor(value) : value);
        return;
    }
    double digits = fmin(fmax(3 + floor(log10(fabs(value) / spread)), 3), 15);
    bool whole = fabs(value) >= pow(10, digits - 1) && fabs(value) < 1e9;
    ev_buffer_printf(out, whole ? "%.*f" : "%.*g", whole ? 0 : (int)digits, value);
}

static const char *adjective(double shift, double spread, bool date) {
    if (fabs(shift) >= 0.3) {
        return shift > 0 ? (date ? "late" : "high") : (date ? "early" : "low");
    }
    return spread < 1 ? "middling" : "widely varying";
}

static void write_real(ev_buffer *out, const ev_class_model *model, const double *sums,
                       const ev_trait *trait) {
    const ev_class_real *term = &model->terms->reals[trait->term];
    const ev_field *field = &model->signature->inputs[trait->input];
    ev_normal own = ev_class_normal(model, sums, trait->term);
    ev_normal all = ev_class_normal(model, model->overall, trait->term);
    double sd = sqrt(all.variance);
    double shift = (own.mean - all.mean) / sd;
    double known = own.known_share - all.known_share;
    ev_write_shortened(out, field->name);
    if (own.known_share < 0.1 || 4 * fabs(known) > fabs(shift) + 1) {
        ev_write_text(out, known < 0 ? " is often missing" : " is seldom missing");
        write_shares(out, 1 - own.known_share, 1 - all.known_share);
        return;
    }
    double overall = ev_class_decoded(term, all.mean);
    double spread = ev_class_decoded(term, all.mean + sd) - overall;
    ev_buffer_printf(out, " is %s (about ",
                     adjective(shift, own.variance / all.variance, field->style.date));
    write_amount(out, field, ev_class_decoded(term, own.mean), spread);
    ev_write_text(out, ", against ");
    /* A centred column's mean is only rounding. */
    write_amount(out, field, fabs(overall) < 1e-6 * spread ? 0 : overall, spread);
    ev_write_text(out, " overall)");
}

/* By the level that the class favours most. */
static void write_discrete(ev_buffer *out, const ev_class_model *model, const double *sums,
                           const ev_trait *trait) {
    const ev_class_discrete *term = &model->terms->discretes[trait->term];
    size_t best = 0;
    double most = -INFINITY;
    for (size_t code = 0; code < term->level_count; code++) {
        double share = ev_class_level_share(model, sums, trait->term, code);
        double gain =
            share * log(share / ev_class_level_share(model, model->overall, trait->term, code));
        best = gain > most ? code : best;
        most = fmax(most, gain);
    }
    double share = ev_class_level_share(model, sums, trait->term, best);
    ev_write_shortened(out, model->signature->inputs[trait->input].name);
    ev_write_text(out, share > 0.5 ? " is mostly " : " is more often ");
    ev_write_level(out, model, trait->term, best);
    ev_write_text(out, best == ev_class_value_count(term) ? "missing" : "");
    write_shares(out, share, ev_class_level_share(model, model->overall, trait->term, best));
}

json_t *ev_class_in_words(const ev_class_model *model, const double *sums, const ev_trait *traits,
                          ev_error *error) {
    ev_buffer text = {0};
    size_t count = ev_min_size(ev_trait_count(model), MOST_PHRASES);
    for (size_t i = 0; i < count && traits[i].influence >= least_influence; i++) {
        ev_write_text(&text, i ? "; " : "");
        (traits[i].discrete ? write_discrete : write_real)(&text, model, sums, &traits[i]);
    }
    ev_write_text(&text, text.size ? "" : "in each column, much like the table as a whole");
    return ev_json_of_buffer(&text, error);
}
