/* What the printers of C, Python and SQL share. Users' text goes only through a language's
 * `string`, and never into a name or a comment. */
#ifndef EVOLVD_EXPORT_SOURCE_H
#define EVOLVD_EXPORT_SOURCE_H

#include "learn/export/plan.h"

typedef struct ev_source_code ev_source_code;

typedef struct ev_language {
    /* $0 to $3 are the operands, and $i is the operation's own number. Each is as tight as a name.
     * NULL leaves an operation to `special`. */
    const char *patterns[EV_PRIMITIVE_COUNT];
    void (*special)(const ev_source_code *code, ev_value value);
    void (*string)(ev_buffer *out, const char *text);
    /* Writes what stands for a cell, or for a named operation. NULL gives x[i] and v<number>. */
    void (*variable)(const ev_source_code *code, ev_value value);
} ev_language;

struct ev_source_code {
    const ev_language *language;
    const ev_plan *plan;
    ev_buffer *out;
    void *context; /* the language's own */
};

/* The patterns that are the same in all three languages. */
#define EV_COMMON_PATTERNS                                                           \
    [EV_DO_ADD] = "($0 + $1)", [EV_DO_SUB] = "($0 - $1)", [EV_DO_MUL] = "($0 * $1)", \
    [EV_DO_DIV] = "($0 / $1)", [EV_DO_NEG] = "(- $0)", [EV_DO_SQRT] = "sqrt($0)",    \
    [EV_DO_EXP] = "exp($0)", [EV_DO_SIN] = "sin($0)", [EV_DO_COS] = "cos($0)",       \
    [EV_DO_TANH] = "tanh($0)"

/* An operation in full, with variables for those of its operands that have them. */
void ev_write_operation(const ev_source_code *code, ev_value value);
void ev_write_operand(const ev_source_code *code, ev_value value);

/* In the pattern, %s takes text to be quoted, %r a double, %z a size_t, %d an int, and %w words of
 * the daemon's own. */
void ev_print(const ev_source_code *code, const char *pattern, ...);

/* A function's body: `assignment`, which takes a number, for each of a term's named operations, and
 * then a return of its value. `end` ends each line. */
void ev_print_statements(const ev_source_code *code, size_t term, const char *assignment,
                         const char *end);

/* Each writes its items with a comma and a space after every one. */
void ev_print_strings(const ev_source_code *code, char *const *strings, size_t count);
void ev_print_reals(const ev_source_code *code, const double *values, size_t count);

/* Writes a fixed text, in which @ID@ and @VERSION@ are replaced, and each @@ by the next part. */
typedef void ev_source_part(const ev_source_code *code);
void ev_print_around(const ev_source_code *code, const char *name, ev_source_part *const *parts);

#endif
