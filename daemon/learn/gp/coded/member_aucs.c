/* A member's lead is the mean of its pairs' leads, weighted by their pairs of rows. Two classes on
 * one side cancel, so it is also the sum of each positive class's lead over all other classes, less
 * that over the classes left out. This takes one term for each class, and not one for each pair. */
#include "learn/gp/coded/member_aucs.h"

#include <stdlib.h>

bool ev_member_aucs_open(ev_member_aucs *mixer, const ev_code *code,
                         const ev_feature_matrix *matrix, ev_error *error) {
    *mixer =
        (ev_member_aucs){code, .shares = EV_NEW(double, (code->classes * code->members), error)};
    for (size_t c = 0; c < code->classes; c++) {
        mixer->sizes[c] = (double)(matrix->class_starts[c + 1] - matrix->class_starts[c]);
    }
    for (size_t member = 0; mixer->shares && member < code->members; member++) {
        const int8_t *sides = ev_code_sides(code, member);
        double positives = 0;
        double negatives = 0;
        for (size_t c = 0; c < code->classes; c++) {
            positives += sides[c] > 0 ? mixer->sizes[c] : 0;
            negatives += sides[c] < 0 ? mixer->sizes[c] : 0;
            mixer->leaves_out[member] |= sides[c] == 0;
        }
        for (size_t c = 0; positives * negatives > 0 && c < code->classes; c++) {
            mixer->shares[c * code->members + member] = (sides[c] > 0) / (positives * negatives);
        }
    }
    return mixer->shares != NULL;
}

void ev_member_aucs_close(ev_member_aucs *mixer) {
    free(mixer->shares);
}

/* In pairs of rows. */
static double lead_over(const ev_member_aucs *mixer, const double *pairs, size_t own,
                        size_t other) {
    double lead = own > other ? pairs[ev_pair_count(own) + other] - 0.5
                              : 0.5 - pairs[ev_pair_count(other) + own];
    return lead * mixer->sizes[own] * mixer->sizes[other];
}

static double lead_over_left_out(const ev_member_aucs *mixer, const double *pairs, size_t member) {
    const ev_code *code = mixer->code;
    const int8_t *sides = ev_code_sides(code, member);
    double lead = 0;
    for (size_t own = 0; own < code->classes; own++) {
        double share = mixer->shares[own * code->members + member];
        for (size_t other = 0; share > 0 && other < code->classes; other++) {
            lead += sides[other] == 0 ? share * lead_over(mixer, pairs, own, other) : 0;
        }
    }
    return lead;
}

void ev_member_leads(const ev_member_aucs *mixer, const double *pairs, float *leads) {
    size_t members = mixer->code->members;
    double sums[EV_CODE_MAX_MEMBERS] = {0};
    for (size_t own = 0; own < mixer->code->classes; own++) {
        double lead = 0;
        for (size_t other = 0; other < mixer->code->classes; other++) {
            lead += other != own ? lead_over(mixer, pairs, own, other) : 0;
        }
        for (size_t member = 0; member < members; member++) {
            sums[member] += lead * mixer->shares[own * members + member];
        }
    }
    for (size_t member = 0; member < members; member++) {
        double excess = mixer->leaves_out[member] ? lead_over_left_out(mixer, pairs, member) : 0;
        leads[member] = (float)(sums[member] - excess);
    }
}
