/* A learner that fits nothing, so that its outputs are known: the probabilities are the softmax of
 * the first columns, and a regression gives the first column. Its smaller candidates, of 1 and 2
 * terms beside its own 4, scale those columns by a quarter and a half. */
#ifndef EVOLVD_TESTS_LEARN_TOY_H
#define EVOLVD_TESTS_LEARN_TOY_H

#include "fixture.h"

extern const ev_learner toy_learner;

typedef struct toy_trained {
    ev_published published;
    ev_model *model; /* loaded from the published bytes */
    json_t *warnings;
} toy_trained;

/* The fit's result, with the prepared validation rows as its held-out rows. */
ev_fit_result toy_result(const ev_prepared *prepared);

/* `validation` and `test` may be NULL. */
toy_trained toy_train(const char *csv, const char *request, const char *validation,
                      const char *test);
void toy_trained_free(toy_trained *trained);

/* The value at a path such as "metrics.test.confusion.0", or NULL. */
json_t *at_path(const json_t *value, const char *path);
double number_at(const json_t *value, const char *path);

/* `expected` is as for fixture_json. */
void assert_at(const json_t *value, const char *path, const char *expected);

/* Parses the buffer's text and frees it. */
json_t *parsed(ev_buffer *text);

#endif
