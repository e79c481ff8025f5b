/* Files that daemon/base/embed.cmake compiles into the binary. */
#ifndef EVOLVD_EMBEDDED_H
#define EVOLVD_EMBEDDED_H

#include "evolvd/memory.h"

/* An array of these ends with a NULL name. */
typedef struct ev_embedded_file {
    const char *name;
    const char *sha256; /* in hexadecimal */
    ev_bytes bytes;     /* followed by a NUL */
} ev_embedded_file;

#endif
