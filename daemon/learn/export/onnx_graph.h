/* Writes the few messages of ONNX that a graph needs. They are only numbers and nested bytes, each
 * after its field's number, so this is shorter than filling a protobuf library's structures. */
#ifndef EVOLVD_EXPORT_ONNX_GRAPH_H
#define EVOLVD_EXPORT_ONNX_GRAPH_H

#include "evolvd/json.h"

typedef enum ev_onnx_type {
    EV_ONNX_UINT8 = 2,
    EV_ONNX_INT64 = 7,
    EV_ONNX_STRING = 8,
    EV_ONNX_BOOL = 9,
    EV_ONNX_DOUBLE = 11,
} ev_onnx_type;

/* A tensor's number. The inputs come first, from 0. */
typedef size_t ev_tensor;

/* A list that is too long to keep. Its maker gives the items twice: to be measured while `out` is
 * NULL, and when the model is written. */
typedef struct ev_onnx_long_list {
    const char *name;  /* as an attribute, which is a tensor unless its items are integers */
    ev_onnx_type type; /* not strings */
    void (*make)(struct ev_onnx_long_list *list);
    const void *source; /* the maker's, until the model is written */
    size_t which;       /* the same */
    size_t count, bytes;
    ev_buffer *out;
    size_t place; /* among the graph's fields */
} ev_onnx_long_list;

void ev_onnx_put_integer(ev_onnx_long_list *list, size_t value);
void ev_onnx_put_items(ev_onnx_long_list *list, const void *items, size_t count);

/* Starts with `input_names` and `input_count`, and zeros. Lack of memory is reported at the end. */
typedef struct ev_onnx_graph {
    const char *const *input_names;
    size_t input_count;
    size_t series; /* is in the names of other tensors, and chosen so that none is an input's */
    size_t count;
    bool has_trees;
    json_t *made;         /* the tensors by what makes them, so that nothing is made twice */
    ev_buffer fields;     /* of the graph's message */
    ev_buffer attributes; /* of the next node */
    ev_buffer long_lists; /* whose items `fields` leaves out */
} ev_onnx_graph;

/* Declares each input as a column of rows. */
void ev_onnx_begin(ev_onnx_graph *graph, const ev_onnx_type *types);

/* A rank of 0, 1 or 2 takes the last that many of `rows` and `columns`. `items` are of the type, or
 * pointers to strings. */
ev_tensor ev_onnx_constant(ev_onnx_graph *graph, ev_onnx_type type, const void *items, int rank,
                           size_t rows, size_t columns);
ev_tensor ev_onnx_number(ev_onnx_graph *graph, double value);

/* Attributes of the next node. */
void ev_onnx_set_integer(ev_onnx_graph *graph, const char *name, int64_t value);
void ev_onnx_set_list(ev_onnx_graph *graph, const char *name, ev_onnx_type type, const void *items,
                      size_t count);

/* What is made between opening and closing becomes the next node's `body`. It may use earlier
 * tensors, but each of its nodes must depend on its own inputs, and it may make no constant. */
ev_buffer ev_onnx_open_body(ev_onnx_graph *graph);
ev_tensor ev_onnx_body_input(ev_onnx_graph *graph, ev_onnx_type type, size_t columns);
void ev_onnx_close_body(ev_onnx_graph *graph, ev_buffer outer, ev_tensor result, ev_onnx_type type,
                        size_t columns);

ev_tensor ev_onnx_node(ev_onnx_graph *graph, const char *kind, const ev_tensor *inputs,
                       size_t count);
#define EV_ONNX(graph, kind, ...)                         \
    ev_onnx_node(graph, kind, (ev_tensor[]){__VA_ARGS__}, \
                 sizeof((ev_tensor[]){__VA_ARGS__}) / sizeof(ev_tensor))

/* Measured lists as a matrix of constants, and as more attributes of a TreeEnsemble. Neither may be
 * in a body. */
ev_tensor ev_onnx_long_constant(ev_onnx_graph *graph, const ev_onnx_long_list *list,
                                size_t columns);
ev_tensor ev_onnx_ensemble(ev_onnx_graph *graph, ev_tensor features, const ev_onnx_long_list *lists,
                           size_t count);

ev_tensor ev_onnx_cast(ev_onnx_graph *graph, ev_tensor tensor, ev_onnx_type type);

/* Makes a list of a column. */
ev_tensor ev_onnx_squeeze(ev_onnx_graph *graph, ev_tensor column);

/* An output with an item for each row if `columns` is 0. Its name gains underscores for as long as
 * an input has it. */
void ev_onnx_output(ev_onnx_graph *graph, ev_tensor tensor, const char *name, ev_onnx_type type,
                    size_t columns);

/* The bytes of the graph so far. */
size_t ev_onnx_size(const ev_onnx_graph *graph);

/* Appends the model, with the texts of `metadata` as its properties, and lets `out` spill. */
void ev_onnx_end(ev_onnx_graph *graph, const char *name, const json_t *metadata, ev_buffer *out);
void ev_onnx_free(ev_onnx_graph *graph);

#endif
