#ifndef EVOLVD_LEARN_MODEL_FILE_H
#define EVOLVD_LEARN_MODEL_FILE_H

#include "evolvd/model.h"

/* Writes what ev_model_load reads into an empty buffer. */
bool ev_model_save(const ev_model *model, ev_buffer *out, ev_error *error);

/* Sets the task and the classes. They are to be freed even after a failure. */
bool ev_model_load_classes(const json_t *description, ev_signature *signature, ev_error *error);

/* Sets `model->fitted`, even on some failures, from what the method's `model_save` wrote. */
bool ev_model_load_fitted(ev_model *model, ev_bytes fitted, ev_error *error);

#endif
