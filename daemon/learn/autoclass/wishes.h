/* What `params.terms` asks of each input. */
#ifndef EVOLVD_AUTOCLASS_WISHES_H
#define EVOLVD_AUTOCLASS_WISHES_H

#include "evolvd/learner.h"

typedef enum ev_term_model {
    EV_MODEL_AUTO,
    EV_MODEL_IGNORE,
    EV_MODEL_MULTINOMIAL,
    EV_MODEL_NORMAL, /* with or without missing cells, as the column has them */
    EV_MODEL_NORMAL_CN,
    EV_MODEL_NORMAL_CM,
    EV_MODEL_MULTI_NORMAL,
} ev_term_model;

enum { EV_MOST_WISHED_BLOCKS = 1000 };

typedef struct ev_wish {
    ev_term_model model;
    bool logarithmic;
    double zero_point;
    double error; /* of the logarithm, if it is one; 0 to take it from the data */
    size_t block; /* from 1 for a multi_normal, and otherwise 0 */
} ev_wish;

/* A new array with a wish for each input. `terms` is an object, or null or NULL. */
ev_wish *ev_wishes_read(const json_t *terms, const ev_signature *signature, ev_error *error);

/* Fails with a message that starts by naming the column's term. `member` may be NULL. */
void ev_wish_refuse(ev_error *error, const char *column, const char *member, const char *format,
                    ...) EV_PRINTF(4);
#define EV_FAIL_WISH(...) (ev_wish_refuse(__VA_ARGS__), false)

#endif
