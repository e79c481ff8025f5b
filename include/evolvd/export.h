/* Models that leave the daemon, and those that come back. Any thread may call these. */
#ifndef EVOLVD_EXPORT_H
#define EVOLVD_EXPORT_H

#include "evolvd/model.h"

/* A model, and what is asked of its export. All of it is borrowed. */
typedef struct ev_export {
    const ev_model *model;
    const char *id;
    const json_t *operating_point; /* the one that decides, or NULL */
    const json_t *keep;            /* sql: an array of columns to echo, or NULL */

    /* Only the json form holds these. Without scores, it leaves out the other two blobs as well. */
    const json_t *operating_points; /* oldest first */
    ev_bytes scores, curves, smaller;
} ev_export;

/* Fills an empty buffer, and lets it spill if the text may be long. EV_ERR_INVALID if the format
 * cannot hold this model. */
typedef bool ev_export_writer(const ev_export *export, ev_buffer *out, ev_error *error);

typedef struct ev_export_format {
    const char *name;
    const char *extension;
    const char *content_type;
    bool (*suits)(const ev_method *method);
    ev_export_writer *write; /* only for a model that it suits */
} ev_export_format;

/* Ends with a NULL name. The first is json, which is the default. */
extern const ev_export_format ev_export_formats[];

/* NULL gives the default. EV_ERR_INVALID, with the nearest name if there is no such format, or with
 * the model's formats if this is not one of them. */
const ev_export_format *ev_export_format_find(const ev_model *model, const char *name,
                                              ev_error *error);

/* Makes a model of the json form, which need not be trusted: EV_ERR_INVALID or EV_ERR_UNKNOWN_FIELD
 * names the first member at fault. `out` starts as {0}, and is left so on failure. */
bool ev_import(const json_t *document, ev_published *out, ev_error *error);

#endif
