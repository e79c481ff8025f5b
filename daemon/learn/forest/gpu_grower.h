/* Grows a batch of consecutive trees on a GPU. */
#ifndef EVOLVD_FOREST_GPU_GROWER_H
#define EVOLVD_FOREST_GPU_GROWER_H

#include "learn/forest/grown.h"
#include "learn/forest/rows.h"
#include "learn/resident.h"

typedef struct ev_gpu_grower ev_gpu_grower;

/* The rows' copies on the GPUs. */
ev_resident ev_forest_on_gpus(const ev_forest_rows *rows);

/* The most rows for which the hybrid schedule gives a node one block, as measured on the first GPU
 * that was used; 0 if none was. */
size_t ev_hybrid_switch_rows(const ev_resident *on_gpus);

ev_batching ev_forest_batching(const ev_forest_rows *rows);

ev_gpu_grower *ev_gpu_grower_open(ev_resident *on_gpus, ev_stream *stream, size_t first,
                                  size_t count, ev_error *error);

/* It is done when all its trees are. In a hurry, the nodes that are still open become leaves. */
bool ev_gpu_grower_step(ev_gpu_grower *grower, ev_step *step, ev_error *error);

/* Once it is done. `out` is valid until the next call. */
bool ev_gpu_grower_tree(ev_gpu_grower *grower, ev_stream *stream, size_t tree, ev_grown *out,
                        ev_error *error);

void ev_gpu_grower_close(ev_gpu_grower *grower); /* accepts NULL */

#endif
