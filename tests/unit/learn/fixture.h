/* Training without the daemon. Each helper fails the test if it cannot do its work. */
#ifndef EVOLVD_TESTS_LEARN_FIXTURE_H
#define EVOLVD_TESTS_LEARN_FIXTURE_H

#include "evolvd/training.h"

/* Parses JSON in which ' stands for ". */
json_t *fixture_json(const char *text);

/* A table as the store would hold it. It borrows `csv`. */
ev_source fixture_source(const char *csv);
void fixture_source_free(ev_source *source);

/* Parses and checks a request, which needs no `dataset`; NULL with `error` if it is refused. */
json_t *fixture_request(const char *request, const ev_sources *sources, ev_error *error);

/* For example: fixture_prepare(csv, "{'target': 'y', 'test': 0.2, 'params': {}}"). */
ev_prepared *fixture_prepare(const char *csv, const char *request);

typedef struct fixture_driver {
    ev_stream *stream; /* NULL for the CPU */
    bool reopen;    /* take the shortest steps, and save and reopen the fit and task after each */
    bool backwards; /* run each stage's tasks last to first */
    size_t batch;   /* the tasks in a batch, where a stage has those; 0 for none */
    bool hurry;     /* as if the time limit had passed before the start */
} fixture_driver;

typedef struct fixture_fit {
    const ev_method *method;
    void *fit; /* still open, since the result's held-out rows may be its own */
    ev_fit_result result;
    void *model; /* the last candidate's */
    size_t steps;
} fixture_fit;

/* Runs every stage to the end on the calling thread. */
fixture_fit fixture_run(const ev_method *method, const ev_training *training,
                        fixture_driver driver);
void fixture_fit_free(fixture_fit *fit);

/* A new array of the model's outputs for every row. */
double *fixture_outputs(const fixture_fit *fit, const ev_signature *signature,
                        const ev_table *table);

/* Fails unless the two models save as the same bytes. */
void fixture_assert_same_model(const fixture_fit *a, const fixture_fit *b);

#endif
