/* The C face of fast_float, which rounds as strtod does, several times faster and in no locale. */
#ifndef EVOLVD_TABLE_PARSE_DOUBLE_H
#define EVOLVD_TABLE_PARSE_DOUBLE_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Whether all of the text is one number, which may be NaN or, after overflow too, infinite. */
bool ev_parse_double(const char *text, size_t size, char decimal, double *value);

#ifdef __cplusplus
}
#endif
#endif
