/* Inputs that give the target away. */
#ifndef EVOLVD_LEARN_LEAKS_H
#define EVOLVD_LEARN_LEAKS_H

#include "evolvd/examples.h"

/* The arguments after `class_count` are as for ev_warn_of_suspects. */
bool ev_warn_of_leaks(const ev_examples *examples, size_t class_count, const json_t *ignored,
                      json_t *warnings, ev_error *error);

#endif
