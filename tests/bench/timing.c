#include "timing.h"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <stdio.h>
#include <stdlib.h>

ev_error bench_error;

void require(bool ok) {
    if (!ok) {
        (void)fprintf(stderr, "%s\n", bench_error.message);
        exit(1);
    }
}

double median_seconds(void (*run)(void *), void *context) {
    double times[101];
    size_t count = 0;
    for (double total = 0; count < EV_COUNT_OF(times) && (count < 3 || total < 0.1); count++) {
        double start = ev_clock_seconds();
        run(context);
        times[count] = ev_clock_seconds() - start;
        total += times[count];
    }
    qsort(times, count, sizeof *times, ev_compare_doubles);
    return times[count / 2];
}
