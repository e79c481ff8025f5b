/* A coded model. It is saved as its summary and predicts from what that says, formulas as text
 * included, so a user who reads the summary can work out every prediction. */
#ifndef EVOLVD_CODED_MODEL_H
#define EVOLVD_CODED_MODEL_H

#include "learn/gp/formula.h"
#include "learn/votes.h"

typedef struct ev_coded_model {
    const ev_signature *signature;
    json_t *summary;
    ev_code code; /* of the members kept, which may not separate every two classes */
    ev_formula *formulas;
    ev_link *links;
    double *fills;
    double hardness;
    double *intercepts;
    double *weights; /* [member * classes + class] */
    size_t nodes;
} ev_coded_model;

/* Keeps a reference to `summary`; EV_ERR_DAMAGED if it is not a model's. Before the decoder is
 * fitted, only `fills` and `subproblems` are read, and the weights are zero. */
ev_coded_model *ev_coded_model_read(const ev_signature *signature, json_t *summary, bool decoded,
                                    ev_error *error);

/* Adds the decoder's numbers to the summary. */
bool ev_coded_model_write_decoder(ev_coded_model *model, const char *name, ev_error *error);

/* A member's votes on some rows. */
bool ev_coded_model_votes(const ev_coded_model *model, size_t member, const ev_table *table,
                          size_t first, size_t count, double *votes, ev_error *error);

/* A new object; EV_ERR_DAMAGED if the bytes are not one. */
json_t *ev_coded_parse(ev_bytes saved, ev_error *error);

/* The model's half of ev_method. */
void ev_coded_model_save(const void *model, ev_buffer *out);
void *ev_coded_model_load(const ev_signature *signature, ev_bytes saved, ev_error *error);
void ev_coded_model_free(void *model);
json_t *ev_coded_summarise(const void *model, ev_error *error);
bool ev_coded_predict(const void *model, const ev_table *table, size_t first, size_t count,
                      double *outputs, ev_error *error);
ev_formula_sum ev_coded_as_sum(const void *model);
void ev_coded_compute(const void *model, ev_computation *computation);
json_t *ev_coded_explain(const void *model, const ev_table *table, size_t row, ev_error *error);
const int8_t *ev_coded_sides(const void *model, size_t index);
bool ev_coded_outputs(const void *model, size_t index, const ev_table *table, double *outputs,
                      ev_error *error);

#endif
