/* Stored datasets and models in the forms that learners take. Any thread may call these. */
#ifndef EVOLVD_CATALOG_H
#define EVOLVD_CATALOG_H

#include "evolvd/model.h"
#include "evolvd/store.h"

/* Starts as {0}, and may be closed in any state. */
typedef struct ev_dataset {
    json_t *record;
    ev_source source;
} ev_dataset;

bool ev_dataset_open(ev_store *store, const char *id, ev_dataset *dataset, ev_error *error);
void ev_dataset_close(ev_dataset *dataset);

/* The tables that a parsed request names. Starts as {0}, and may be closed in any state. */
typedef struct ev_request_tables {
    ev_dataset stored[EV_TABLE_ROLES];
    ev_source uploaded[EV_TABLE_ROLES];
    ev_sources sources;
} ev_request_tables;

/* Takes a table from `uploads`, which must outlive the result, if its id is among them. */
bool ev_request_tables_open(ev_store *store, const json_t *request, const ev_upload *uploads,
                            size_t upload_count, ev_request_tables *tables, ev_error *error);
void ev_request_tables_close(ev_request_tables *tables);

/* Draws an id and writes the model's file, ready to be stored. `out` borrows from `published`; the
 * caller closes `out->file`, even on failure. */
bool ev_model_draft(ev_store *store, const ev_published *published, ev_new_model *out,
                    ev_error *error);

/* Keeps the models that were used last in memory. */
typedef struct ev_model_cache ev_model_cache;

/* A model with the other blobs that were published with it. */
typedef struct ev_stored_model {
    ev_model *model;
    ev_bytes scores;
    ev_bytes curves;
    ev_bytes smaller;
} ev_stored_model;

ev_model_cache *ev_model_cache_open(ev_store *store, size_t capacity, ev_error *error);
/* Every model must have been released. */
void ev_model_cache_close(ev_model_cache *cache);

/* The result is valid until it is released, even if the model is deleted. */
const ev_stored_model *ev_model_acquire(ev_model_cache *cache, const char *id, ev_error *error);
void ev_model_release(ev_model_cache *cache, const ev_stored_model *model);

/* Whether it is loaded and small, so that predicting a few rows keeps nobody waiting. */
bool ev_model_is_quick(ev_model_cache *cache, const char *id);
/* Frees the memory of a model that has been deleted. */
void ev_model_forget(ev_model_cache *cache, const char *id);

/* The operating point that `options` name, or JSON null if they name none. */
json_t *ev_chosen_point(ev_store *store, const char *model, const json_t *options, ev_error *error);

#endif
