/* What a model says of a row is an array of numbers, in parts that lie end to end. */
#ifndef EVOLVD_OUTPUTS_H
#define EVOLVD_OUTPUTS_H

#include <stddef.h>

typedef enum ev_output_kind {
    EV_OUTPUT_CLASSES,  /* a probability for each class; it comes first, and has fixed names */
    EV_OUTPUT_NUMBER,   /* one number */
    EV_OUTPUT_NUMBERS,  /* a list, whose CSV columns are numbered from 1 */
    EV_OUTPUT_BY_INPUT, /* a number for each input */
    EV_OUTPUT_FILLED,   /* the same, or a level's code, or NaN for none, for missing cells */
    EV_OUTPUT_DECISION, /* never listed by a method: the class that is chosen, with no numbers */
} ev_output_kind;

/* Its text is static. */
typedef struct ev_output {
    ev_output_kind kind;
    size_t count;       /* of its numbers */
    const char *member; /* of the JSON answer */
    const char *column; /* of the CSV answer, or what its columns' names begin with */
    const char *metric; /* optional, for one number: the name of its mean over rows */
} ev_output;

enum { EV_MAX_OUTPUTS = 8 };

/* The parts end at the first whose count is 0. */
typedef struct ev_output_list {
    ev_output parts[EV_MAX_OUTPUTS];
} ev_output_list;

#endif
