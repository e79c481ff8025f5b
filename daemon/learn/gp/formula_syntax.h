/* What the printer and the parser must agree on. */
#ifndef EVOLVD_GP_FORMULA_SYNTAX_H
#define EVOLVD_GP_FORMULA_SYNTAX_H

#include "learn/gp/formula.h"

#include <string.h>

enum { EV_NAME_QUOTE = '`', EV_LEVEL_QUOTE = '"' };

static inline bool ev_is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* The length of the plain name that starts `text`, or 0. Letters of any script are allowed. */
static inline size_t ev_plain_name_length(const char *text) {
    size_t length = 0;
    for (;; length++) {
        char c = text[length];
        bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (unsigned char)c >= 0x80;
        if (!letter && c != '_' && !(length > 0 && ev_is_digit(c))) {
            return length;
        }
    }
}

/* NULL for a node that is not written as a function. */
static inline const char *ev_function_name(uint32_t op) {
    switch (op) {
    case EV_LEAF_FILLED:
        return "fill";
    case EV_LEAF_MISSING:
        return "missing";
    case EV_LEAF_LEVEL:
        return "is";
    case EV_LEAF_LOOKUP:
        return "lookup";
    default:
        return op < EV_OPERATOR_COUNT ? ev_operator_names[op] : NULL;
    }
}

static inline bool ev_find_function(const char *name, size_t length, uint32_t *op) {
    for (*op = 0; *op <= EV_LEAF_LOOKUP; (*op)++) {
        const char *known = ev_function_name(*op);
        if (known && strlen(known) == length && memcmp(known, name, length) == 0) {
            return true;
        }
    }
    return false;
}

#endif
