/* Stored models. Every binary blob has a version and a checksum, and one that fails either is
 * EV_ERR_DAMAGED. No blob holds an id: naming them is the store's business. */
#ifndef EVOLVD_MODEL_H
#define EVOLVD_MODEL_H

#include "evolvd/request.h"

enum { EV_UNKNOWN_LABEL = -1 };

/* All that is kept of a new model. The blobs may be tens of megabytes. */
typedef struct ev_published {
    ev_buffer model;   /* for ev_model_load */
    ev_buffer scores;  /* the held-out rows' outputs, for ev_scores_load (decisions.h) */
    ev_buffer curves;  /* JSON text, the whole answer to ?of=subproblems */
    ev_buffer smaller; /* for ev_publish_smaller; empty if there is no smaller model */
    /* {learner, task, target, classes, columns, metrics, summary, request, version} and the
     * members of the origin */
    json_t *description;
    json_t *operating_points; /* an array of what ev_operating_point_make gives */
} ev_published;

void ev_published_free(ev_published *published);

/* Never changes, so any number of threads may use it at once. */
typedef struct ev_model {
    json_t *description; /* as published; copy it with json_deep_copy */
    ev_signature signature;
    const ev_method *method;
    void *fitted; /* the method's own model */
} ev_model;

/* The bytes are not needed afterwards. */
ev_model *ev_model_load(ev_bytes bytes, ev_error *error);
void ev_model_free(ev_model *model);

/* For a `body` of {"max_terms": n}, publishes the largest of a model's smaller candidates that has
 * at most n terms, with its own metrics, curves, operating points and smaller candidates. The
 * members of `origin` replace those of the first model's. EV_ERR_INVALID lists the sizes if none
 * fits. `out` starts as {0}, and is left so on failure, or if the model itself fits. */
bool ev_publish_smaller(const ev_model *model, ev_bytes smaller, const json_t *body,
                        const json_t *origin, ev_published *out, ev_error *error);

#endif
