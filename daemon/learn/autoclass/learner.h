/* AutoClass: the classes in a table without labels. */
#ifndef EVOLVD_AUTOCLASS_LEARNER_H
#define EVOLVD_AUTOCLASS_LEARNER_H

#include "evolvd/learner.h"

extern const ev_learner ev_autoclass_learner;
extern const ev_method ev_autoclass_method;

enum { EV_CLASS_MOST_KEPT = 10 };

typedef struct ev_class_settings {
    size_t tries;   /* 0 leaves it to the search */
    size_t classes; /* likewise */
    size_t max_classes, max_cycles, search_rows, keep;
    bool block_start, moves;
} ev_class_settings;

ev_class_settings ev_class_settings_of(const json_t *params);

#endif
