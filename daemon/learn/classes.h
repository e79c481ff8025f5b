/* The classes that a target column holds. */
#ifndef EVOLVD_LEARN_CLASSES_H
#define EVOLVD_LEARN_CLASSES_H

#include "evolvd/learner.h"

enum { EV_MAX_CLASSES = 256 };

/* A new array with the place of each of a category's levels in their natural order: by value if all
 * are numbers, and otherwise as text in which runs of digits count as numbers. */
size_t *ev_level_ranks(const ev_field *field, ev_error *error);

/* A target that has been read as text. */
typedef struct ev_target_text {
    ev_column *column;
    const uint8_t *dropped; /* marks the rows that do not count */
    size_t rows;
    bool numbers;    /* the dataset calls it a column of numbers */
    bool as_written; /* the user asked for categories, so no two spellings are one class */
} ev_target_text;

/* Gives the signature, in natural order, the levels that occur. Spellings of one number (1 and 1.0)
 * or one boolean are first recoded as one. EV_ERR_BAD_TARGET says why if they cannot be classes. */
bool ev_classes_find(ev_target_text target, ev_signature *signature, json_t *warnings,
                     ev_error *error);
void ev_classes_free(ev_signature *signature);

/* The class written as `label`, or else the one that is the same number (1.0 for 1) or boolean
 * (TRUE for true), or else EV_UNKNOWN_LABEL. */
int32_t ev_class_index(const ev_signature *signature, const char *label);

/* The same for a label in a request's `field`, which is an error if there is no such class. */
bool ev_class_named(const ev_signature *signature, const char *label, const char *field,
                    size_t *index, ev_error *error);

#endif
