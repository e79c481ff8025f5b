/* From a tuned sum over features to the model that users read. */
#ifndef EVOLVD_BOOSTED_COMPOSE_H
#define EVOLVD_BOOSTED_COMPOSE_H

#include "learn/gp/boosted/model.h"
#include "learn/gp/boosted/path.h"
#include "learn/gp/boosted/settings.h"

/* The terms are simplified, written once each, and ordered by how much they move the scores.
 * `probes` is a small table of training rows. */
ev_boosted_model *ev_compose_model(const ev_sum *sum, const ev_path *path,
                                   const ev_boost_settings *settings, const ev_signature *signature,
                                   const ev_table *probes, ev_error *error);

#endif
