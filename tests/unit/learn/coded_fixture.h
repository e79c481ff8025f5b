/* Small synthetic problems for the coded strategies. */
#ifndef EVOLVD_TESTS_LEARN_CODED_FIXTURE_H
#define EVOLVD_TESTS_LEARN_CODED_FIXTURE_H

#include "fixture.h"

typedef enum coded_table {
    CODED_PRODUCT,  /* whether x0 * x1 > x2, among 20 standard-normal columns */
    CODED_SHUFFLED, /* the same columns, with labels that owe them nothing */
    /* Four overlapping classes from `age`, `net pay` (with gaps) and the category `job`, beside
     * `noise`; the weights in `w` are 9 for class c1 and otherwise 1. */
    CODED_MIXED,
} coded_table;

/* `fields` are further members of a request whose target is `y`. */
ev_prepared *coded_prepare(coded_table kind, size_t rows, const char *fields);

typedef struct coded_run {
    ev_prepared *prepared;
    fixture_fit fit;
    json_t *summary;
} coded_run;

/* Takes over `prepared`. */
coded_run coded_train(ev_prepared *prepared, fixture_driver driver);
void coded_run_free(coded_run *run);

json_t *coded_member(const coded_run *run, size_t index, const char *key);
bool coded_has_warning(const coded_run *run, const char *code);

#endif
