/* Values as text, appended to a buffer. */
#ifndef EVOLVD_TEXT_H
#define EVOLVD_TEXT_H

#include "evolvd/memory.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The shortest digits that read back as the same double, or null if it is not finite. */
void ev_write_number(ev_buffer *out, double value);
/* The same for a finite value, with a point or an exponent, so that it is not read as an integer.
 */
void ev_write_real(ev_buffer *out, double value);

void ev_write_text(ev_buffer *out, const char *text);
/* `prefix` and `text` between quotes, with each quote in `text` written twice. */
void ev_write_quoted(ev_buffer *out, const char *prefix, const char *text, char quote);
void ev_write_json_string(ev_buffer *out, const char *text);

/* With a comma and a space between them. */
void ev_write_names(ev_buffer *out, const char *const *names, size_t count);

#ifdef __cplusplus
}
#endif
#endif
