/* The Accept header, by the rules of RFC 9110. */
#include "call.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* What the most specific of the ranges that cover a type says of it. */
typedef struct preference {
    double quality;
    int specificity; /* 0 if none covers it */
    size_t place;
} preference;

static int specificity_for(const char *range, const char *type) {
    size_t length = strcspn(range, ",; \t");
    size_t family = strcspn(type, "/") + 1;
    if (length == strlen(type) && strncasecmp(range, type, length) == 0) {
        return 3;
    }
    if (length == family + 1 && strncasecmp(range, type, family) == 0 && range[family] == '*') {
        return 2;
    }
    return length == 3 && strncmp(range, "*/*", length) == 0;
}

static double quality_of(const char *range) {
    for (const char *at = range + strcspn(range, ",;"); *at == ';'; at += strcspn(at, ",;")) {
        at += strspn(at, "; \t");
        if (strncasecmp(at, "q=", 2) == 0) {
            return strtod(at + 2, NULL);
        }
    }
    return 1;
}

static preference preference_for(const char *accept, const char *type) {
    preference found = {0};
    for (const char *at = accept; *at; at += strcspn(at, ",")) {
        at += strspn(at, ", \t");
        int specificity = specificity_for(at, type);
        if (specificity > found.specificity) {
            found = (preference){quality_of(at), specificity, (size_t)(at - accept)};
        }
    }
    return found;
}

bool ev_accept_prefers(const char *accept, const char *type, const char *usual) {
    preference one = preference_for(accept ? accept : "", type);
    preference other = preference_for(accept ? accept : "", usual);
    if (one.quality <= 0 || one.quality != other.quality) {
        return one.quality > 0 && one.quality > other.quality;
    }
    return one.specificity != other.specificity ? one.specificity > other.specificity
                                                : one.place < other.place;
}
