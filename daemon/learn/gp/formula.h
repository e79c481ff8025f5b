/* Formulas over the user's own columns, in the user's own units. A model stores them, prints them
 * and predicts with them, so the text that a user reads is exactly what is served. */
#ifndef EVOLVD_GP_FORMULA_H
#define EVOLVD_GP_FORMULA_H

#include "evolvd/formula_sum.h"
#include "evolvd/learner.h"

void ev_formula_push(ev_formula *formula, ev_node node); /* not for a lookup */
void ev_formula_push_op(ev_formula *formula, ev_op op);
void ev_formula_push_constant(ev_formula *formula, double value);
void ev_formula_push_lookup(ev_formula *formula, uint32_t column, const ev_lookup_entry *entries,
                            size_t count);
void ev_formula_push_node_of(ev_formula *formula, const ev_formula *source, ev_node node);
void ev_formula_push_formula(ev_formula *formula, const ev_formula *operand);
bool ev_formula_check(const ev_formula *formula, ev_error *error);
void ev_formula_free(ev_formula *formula);

/* Nothing taller is parsed or made by the simplifier, so walks of a formula may recurse. */
enum { EV_FORMULA_MAX_HEIGHT = 1000 };

/* The size that users are told: operators, constants, columns and lookup entries. */
size_t ev_formula_size(const ev_formula *formula);
size_t ev_node_size(const ev_node *node);

/* The index of the first node of the subtree whose root is node `root`. */
size_t ev_formula_subtree_start(const ev_formula *formula, size_t root);

/* Each operator's name, by its ev_op; ends with NULL. */
extern const char *const ev_operator_names[];

/* A table, and for each input the number that stands in for a missing cell of a bare column. */
typedef struct ev_formula_inputs {
    const ev_table *table;
    const double *fills;
} ev_formula_inputs;

/* The value on `count` rows from `first` on, by the operators of program.h, on the calling thread.
 * Always finite: a result that is not a number is 0, and one beyond 1e300 is cut to that. */
bool ev_formula_evaluate(const ev_formula *formula, ev_formula_inputs inputs, size_t first,
                         size_t count, double *values, ev_error *error);

/* Appends infix text that ev_formula_parse reads back as a formula with the very same values. */
void ev_formula_print(const ev_formula *formula, const ev_signature *signature, ev_buffer *out);

/* How the words and signs of a formula are written. */
typedef struct ev_formula_notation {
    void (*column)(ev_buffer *out, const char *name);
    void (*level)(ev_buffer *out, const char *level);
    void (*number)(ev_buffer *out, double value);
    void (*function)(ev_buffer *out, const char *name);
    const char *times;
    const char *comma;
} ev_formula_notation;

/* That of ev_formula_print. */
extern const ev_formula_notation ev_formula_language;

void ev_formula_print_in(const ev_formula_notation *notation, const ev_formula *formula,
                         const ev_signature *signature, ev_buffer *out);

/* That text as a new string; NULL when memory runs out. */
json_t *ev_formula_to_json(const ev_formula *formula, const ev_signature *signature);

/* Reads a stored formula; EV_ERR_DAMAGED if it is not one. */
bool ev_formula_from_json(const json_t *text, const ev_signature *signature, ev_formula *formula,
                          ev_error *error);

/* EV_ERR_INVALID, naming the place, for text that is not a formula over the signature's inputs. */
bool ev_formula_parse(const char *text, const ev_signature *signature, ev_formula *formula,
                      ev_error *error);

/* Checks a user's own formula, before the inputs' levels are known: any level is accepted, and a
 * size over EV_SEED_MAX_NODES is not. Writes its size. */
enum { EV_SEED_MAX_NODES = 100 };
bool ev_formula_check_seed(const char *text, const ev_signature *signature, size_t *size,
                           ev_error *error);

/* Folds constants, drops identities and gathers like terms. The size never grows, and the values
 * stay the same but for rounding. */
bool ev_formula_simplify(ev_formula *formula, ev_error *error);

/* Gives each constant as few digits as leave the values on the rows of `probes`, a small table,
 * within about `tolerance` times their spread. */
bool ev_formula_shorten(ev_formula *formula, ev_formula_inputs probes, double tolerance,
                        ev_error *error);

/* `value` with `digits` significant decimal digits. */
double ev_round_digits(double value, int digits);

#endif
