/* Small mixtures of normals, fitted to a sample, that help to choose terms. The shape of a whole
 * column cannot tell skew within classes from classes of unequal size, but a mixture's fit can. */
#ifndef EVOLVD_AUTOCLASS_PILOT_H
#define EVOLVD_AUTOCLASS_PILOT_H

#include <stdbool.h>
#include <stddef.h>

enum { EV_PILOT_MOST_POINTS = 512, EV_PILOT_MOST_CLASSES = 24 };

typedef struct ev_pilot {
    size_t count;
    const double *x, *y; /* of a size near 1; `y` is NULL for one dimension */
    double floors[2];    /* the least standard deviations */
    bool correlated;     /* within a class */
    double rows;         /* how many the points stand for */
    size_t most_classes;
} ev_pilot;

/* The best log-likelihood of the rows over the numbers of classes, less Schwarz's penalty. */
double ev_pilot_score(const ev_pilot *pilot);

#endif
