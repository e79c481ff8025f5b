/* A forest's part of an ONNX graph. */
#ifndef EVOLVD_EXPORT_ONNX_TREES_H
#define EVOLVD_EXPORT_ONNX_TREES_H

#include "learn/export/onnx_graph.h"
#include "learn/export/plan.h"

/* About the most bytes that the trees take. */
size_t ev_onnx_trees_size(const ev_plan *plan);

/* Turns the plan's inputs, as columns of numbers or of levels' codes, into rows of outputs. */
bool ev_onnx_trees(const ev_plan *plan, ev_onnx_graph *graph, const ev_tensor *inputs,
                   ev_tensor *outputs, ev_error *error);

#endif
