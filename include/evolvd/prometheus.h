/* Prometheus's text format. Labels are given as they are written, such as kind="train", or as "".
 * They come from the daemon's own tables, never from a request, so they need no escaping and the
 * series are bounded. */
#ifndef EVOLVD_PROMETHEUS_H
#define EVOLVD_PROMETHEUS_H

#include "evolvd/memory.h"

typedef struct ev_exposition {
    ev_buffer text;
    const char *family; /* the one being written */
} ev_exposition;

/* Starts a family. It is a counter if its name ends in _total, and otherwise a gauge. */
void ev_expose_family(ev_exposition *out, const char *name, const char *help);
void ev_expose_sample(ev_exposition *out, const char *labels, double value);
/* A family with one sample and no labels. */
void ev_expose_value(ev_exposition *out, const char *name, const char *help, double value);

enum { EV_BUCKETS = 12 };

/* Starts as {0}. Its owner keeps the EV_BUCKETS rising upper bounds, and does the locking. */
typedef struct ev_histogram {
    uint64_t counts[EV_BUCKETS + 1];
    double sum;
} ev_histogram;

void ev_histogram_add(ev_histogram *histogram, const double *bounds, double value);
void ev_expose_histogram_family(ev_exposition *out, const char *name, const char *help);
/* `labels` cannot be "". */
void ev_expose_histogram(ev_exposition *out, const char *labels, const double *bounds,
                         const ev_histogram *histogram);

#endif
