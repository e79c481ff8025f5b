/* How exported code reads raw cells. The daemon's own rules are worked out here into lists, so that
 * a language needs only to trim, look up and replace. */
#ifndef EVOLVD_EXPORT_READING_H
#define EVOLVD_EXPORT_READING_H

#include "evolvd/model.h"
#include "table/names.h"

enum { EV_UNSEEN_CODE = -2, EV_MOST_EDITS = 12 };

typedef struct ev_spelled_code {
    const char *text;
    int32_t code;
} ev_spelled_code;

typedef struct ev_edit {
    const char *from;
    const char *to;
} ev_edit;

typedef struct ev_input {
    const ev_field *field;

    /* A category is looked up as it is, and then trimmed; what is not listed is unseen. */
    ev_spelled_code *spellings; /* in the order of strcmp */
    size_t spelling_count;
    ev_lookup_entry *values; /* for a cell that comes as a number */
    size_t value_count;
    ev_names texts; /* owns the spellings */

    /* A number's text is edited, loses its thousands marks, gets a decimal point, and must then be
     * plain. The marks count as such if one has exactly three digits after it, none has four before
     * it, and the number does not start with a zero and a mark. */
    ev_edit edits[EV_MOST_EDITS];
    size_t edit_count;
    char thousands[2]; /* or empty */
    char decimal[2];
} ev_input;

typedef struct ev_reading {
    ev_input *inputs; /* those that the model uses, in the signature's order; at least one */
    size_t count;
    size_t *places; /* in `inputs`, by the signature's index */

    /* What is missing among numbers and dates, once trimmed. */
    ev_names missing_words;
    ev_names missing_in_any_case; /* in lower case */
    double *missing_numbers;
    size_t missing_number_count;
} ev_reading;

/* A column that a model reads, with one level that it tells apart, or EV_MISSING_CODE. */
typedef struct ev_level_use {
    size_t column;
    int32_t code;
} ev_level_use;

/* Sorts `uses`. `reading` starts as {0}, and is to be freed even after a failure. */
bool ev_reading_make(const ev_model *model, ev_level_use *uses, size_t use_count,
                     ev_reading *reading, ev_error *error);
void ev_reading_free(ev_reading *reading);

bool ev_text_is_padded(const char *text);

#endif
