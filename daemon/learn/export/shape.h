/* Checks JSON against the shapes of texts/shapes.json, where a shape is one of these:
 *
 *   "text", "number", "count", "boolean", "any", or the name of another shape
 *   [SHAPE] for a list, or [SHAPE, "for each class"] for one of that length
 *   {"key": SHAPE, "key?": SHAPE, "*": SHAPE} for an object. A key with a question mark may be
 *   absent or null. The star takes any other member, or null; without it, those are refused. */
#ifndef EVOLVD_EXPORT_SHAPE_H
#define EVOLVD_EXPORT_SHAPE_H

#include "evolvd/json.h"

/* An error's field is the path to the member at fault, after `path`. */
bool ev_shape_check(const char *shape, const json_t *value, const char *path, size_t class_count,
                    ev_error *error);

#endif
