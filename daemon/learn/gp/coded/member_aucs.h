/* A program's AUC in every member of a code, from its AUCs for the pairs of classes. */
#ifndef EVOLVD_CODED_MEMBER_AUCS_H
#define EVOLVD_CODED_MEMBER_AUCS_H

#include "evolvd/gp_kernels.h"
#include "learn/codes.h"

typedef struct ev_member_aucs {
    const ev_code *code;
    double sizes[EV_PAIRS_MAX_CLASSES];
    /* [class * members + member]: one over the member's pairs of rows if the class is positive */
    double *shares;
    bool leaves_out[EV_CODE_MAX_MEMBERS];
} ev_member_aucs;

/* The classes count as they do in `matrix`. `code` must outlive the result. */
bool ev_member_aucs_open(ev_member_aucs *mixer, const ev_code *code,
                         const ev_feature_matrix *matrix, ev_error *error);
void ev_member_aucs_close(ev_member_aucs *mixer);

/* Writes each member's lead, which is its AUC less 0.5. `pairs` is as from score_pairs. */
void ev_member_leads(const ev_member_aucs *mixer, const double *pairs, float *leads);

#endif
