/* Tables drawn from a law, for the boosted strategy and its features. */
#ifndef EVOLVD_TESTS_LEARN_BOOSTED_FIXTURE_H
#define EVOLVD_TESTS_LEARN_BOOSTED_FIXTURE_H

#include "evolvd/random.h"
#include "fixture.h"

/* Appends one row's cells, without the line's end. */
typedef void row_writer(size_t row, ev_random *random, ev_buffer *csv);

/* `fields` are further members of a request whose target is `y`. */
ev_prepared *boosted_prepare(const char *header, row_writer *write, size_t rows,
                             const char *fields);

#endif
