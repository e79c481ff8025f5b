/* Operating points: checking what is asked, and deciding by one that was made. */
#ifndef EVOLVD_LEARN_OPERATING_POINT_H
#define EVOLVD_LEARN_OPERATING_POINT_H

#include "evolvd/decisions.h"

/* Checks the list in a request to train. */
bool ev_operating_points_check(const ev_signature *signature, const json_t *list, ev_error *error);

/* Checks that what was asked of a point that is already made could have been asked. */
bool ev_operating_point_check_made(const ev_signature *signature, const json_t *point,
                                   ev_error *error);

/* How probabilities become a class. With only `class_count` set, it takes the likeliest. */
typedef struct ev_rule {
    size_t class_count;
    bool by_threshold;
    size_t positive;
    double threshold; /* INFINITY accepts nothing */
    double *costs;    /* [true][predicted], or NULL */
} ev_rule;

/* `point` is from ev_operating_point_make, or NULL. */
bool ev_rule_load(const ev_signature *signature, const json_t *point, ev_rule *rule,
                  ev_error *error);
size_t ev_rule_decide(const ev_rule *rule, const double *probabilities);
void ev_rule_free(ev_rule *rule);

/* EV_ERR_INVALID for regression, saying that `what` needs classes. */
bool ev_require_classifier(const ev_signature *signature, const char *what, ev_error *error);

#endif
