/* Output codes, which turn a problem of many classes into binary ones: the code's members. A
 * class's code word is its side in each member. See Dietterich and Bakiri, "Solving Multiclass
 * Learning Problems via Error-Correcting Output Codes". */
#ifndef EVOLVD_LEARN_CODES_H
#define EVOLVD_LEARN_CODES_H

#include "evolvd/learner.h"

enum { EV_CODE_MAX_MEMBERS = 511, EV_CODE_USUAL_MEMBERS = 127 };

/* Every member has classes on both sides, and some member separates any two classes. */
typedef struct ev_code {
    size_t classes; /* 2 or more */
    size_t members;
    int8_t *sides; /* [member * classes + class]: 1, -1, or 0 if left out */
} ev_code;

static inline const int8_t *ev_code_sides(const ev_code *code, size_t member) {
    return code->sides + member * code->classes;
}

/* Two classes need one member. */
bool ev_code_one_versus_rest(size_t classes, ev_code *code, ev_error *error);

/* Every split of the classes if there are no more than `members`, and otherwise that many, drawn to
 * keep the words far apart. 0 asks for every split up to 10 classes, and the usual number beyond.
 */
bool ev_code_error_correcting(size_t classes, size_t members, uint64_t seed, ev_code *code,
                              ev_error *error);

/* The fewest members that can tell the classes apart. */
size_t ev_code_fewest_members(size_t classes);

/* A user's matrix, with a row for each class and a column for each member. If it has no -1, its
 * zeros are the negative side. EV_ERR_INVALID if it is not a code. */
bool ev_code_from_json(const json_t *matrix, const ev_signature *signature, ev_code *code,
                       ev_error *error);

void ev_code_free(ev_code *code);

/* The members worth keeping, the most useful first, so that each prefix is a good smaller code. */
typedef struct ev_code_ranking {
    size_t *members; /* the caller frees it */
    size_t count;
    size_t separating; /* the shortest prefix that separates every two classes */
} ev_code_ranking;

/* Leaves out the members whose AUC is under `min_auc`, but for the best of those without which two
 * classes would not be separated. */
bool ev_code_rank(const ev_code *code, const double *aucs, double min_auc, ev_code_ranking *ranking,
                  ev_error *error);

#endif
