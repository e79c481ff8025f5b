/* The blob of a model's smaller versions has an entry for each, in the order of the size curve. */
#ifndef EVOLVD_LEARN_SMALLER_H
#define EVOLVD_LEARN_SMALLER_H

typedef enum ev_smaller_part {
    EV_SMALLER_TEST_METRICS, /* JSON, which is null without test rows */
    EV_SMALLER_FITTED,       /* the method's own bytes */
    EV_SMALLER_SCORES,
    EV_SMALLER_CURVES,
    EV_SMALLER_PARTS,
} ev_smaller_part;

#endif
