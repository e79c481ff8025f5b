/* The writers of ev_export_formats, and what they share. */
#ifndef EVOLVD_EXPORT_FORMATS_H
#define EVOLVD_EXPORT_FORMATS_H

#include "evolvd/export.h"
#include "evolvd/json.h"
#include "evolvd/text.h"

ev_export_writer ev_export_json, ev_export_text, ev_export_latex, ev_export_c, ev_export_python,
    ev_export_sql, ev_export_onnx;

/* A file of the folder `texts`, by its name there. */
const char *ev_export_fixed_text(const char *name);

/* Copies the text before the next `mark`, and steps past both. False if there was none. */
bool ev_copy_until(ev_buffer *out, const char **text, char mark);

/* Steps past the next character of UTF-8. A byte that starts none gives U+FFFD. */
int32_t ev_take_character(const char **text);

#endif
