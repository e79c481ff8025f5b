/* What the writer and the reader of the json form must agree on, beside texts/shapes.json. */
#ifndef EVOLVD_EXPORT_DOCUMENT_H
#define EVOLVD_EXPORT_DOCUMENT_H

#include "learn/export/formats.h"

#define EV_DOCUMENT_FORMAT "evolvd-model"
enum { EV_DOCUMENT_VERSION = 1 };

/* Copies the members that a model's description and its json form share as they are. */
bool ev_document_copy_description(const json_t *from, json_t *to, ev_error *error);

/* Appends an object with what two of a model's blobs hold. The arrays are Base64: as JSON's own
 * numbers they would take 42 bytes each to parse, and there may be millions. */
bool ev_held_out_write(const ev_model *model, ev_bytes scores, ev_bytes curves, ev_buffer *out,
                       ev_error *error);

/* Fills two empty buffers from an object of that shape, whose place in the document is `path`. */
bool ev_held_out_from_json(const json_t *held_out, size_t class_count, const char *path,
                           ev_buffer *scores, ev_buffer *curves, ev_error *error);

#endif
