/* What the C benchmarks share. */
#ifndef EVOLVD_BENCH_TIMING_H
#define EVOLVD_BENCH_TIMING_H

#include "evolvd/error.h"

extern ev_error bench_error;

/* Unless `ok`, ends the program with the message of `bench_error`. */
void require(bool ok);

/* The median of 3 to 101 runs, as many as fit in about a tenth of a second. */
double median_seconds(void (*run)(void *), void *context);

#endif
