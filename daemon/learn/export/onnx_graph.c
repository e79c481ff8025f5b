#include "learn/export/onnx_graph.h"

#include "evolvd/text.h"

#include <string.h>

/* The fields' numbers, from onnx.proto. */
enum {
    MODEL_IR_VERSION = 1,
    MODEL_PRODUCER,
    MODEL_PRODUCER_VERSION,
    MODEL_GRAPH = 7,
    MODEL_OPSET,
    MODEL_METADATA = 14
};
enum { OPSET_DOMAIN = 1, OPSET_VERSION };
enum { ENTRY_KEY = 1, ENTRY_VALUE };
enum { GRAPH_NODE = 1, GRAPH_NAME, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_OPERATOR = 4, NODE_ATTRIBUTE, NODE_DOMAIN = 7 };
enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_INT = 3,
    ATTRIBUTE_TENSOR = 5,
    ATTRIBUTE_GRAPH,
    ATTRIBUTE_INTS = 8,
    ATTRIBUTE_STRINGS,
    ATTRIBUTE_KIND = 20
};
enum { KIND_INT = 2, KIND_TENSOR = 4, KIND_GRAPH, KIND_INTS = 7, KIND_STRINGS };
enum { TENSOR_DIMS = 1, TENSOR_TYPE, TENSOR_STRINGS = 6, TENSOR_NAME = 8, TENSOR_BYTES };
enum { INFO_NAME = 1, INFO_TYPE };
enum { TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE, SHAPE_DIM = 1, DIM_VALUE = 1, DIM_PARAMETER };

/* Those of ONNX 1.8, which have all that is needed, so that old runtimes can load the model. */
enum { IR_VERSION = 7, OPSET = 13, ML_OPSET = 2 };
/* TreeEnsemble, which takes and gives doubles, came with ONNX 1.16. */
enum { TREES_IR_VERSION = 10, TREES_ML_OPSET = 5 };
static const char ml_domain[] = "ai.onnx.ml";

static size_t varint_size(uint64_t value) {
    return (size_t)(63 - __builtin_clzll(value | 1U)) / 7 + 1;
}

static void put_varint(ev_buffer *out, uint64_t value) {
    uint8_t *byte = (uint8_t *)ev_buffer_extend(out, varint_size(value));
    for (; byte && value > 0x7fU; value >>= 7U) {
        *byte++ = (uint8_t)(value | 0x80U);
    }
    if (byte) {
        *byte = (uint8_t)value;
    }
}

static void put_length(ev_buffer *out, unsigned field, size_t size) {
    put_varint(out, field << 3U | 2U);
    put_varint(out, size);
}

static void put_integer(ev_buffer *out, unsigned field, int64_t value) {
    put_varint(out, field << 3U);
    put_varint(out, (uint64_t)value);
}

static void put_bytes(ev_buffer *out, unsigned field, const void *bytes, size_t size) {
    put_length(out, field, size);
    ev_buffer_append(out, bytes, size);
}

static void put_text(ev_buffer *out, unsigned field, const char *text) {
    put_bytes(out, field, text, strlen(text));
}

/* Empties `message`, which is the start of one that has `later` more bytes. */
static void put_start(ev_buffer *out, unsigned field, ev_buffer *message, size_t later) {
    out->failed = out->failed || message->failed;
    put_length(out, field, message->size + later);
    ev_buffer_append(out, message->data, message->size);
    ev_buffer_free(message);
}

static void put_message(ev_buffer *out, unsigned field, ev_buffer *message) {
    put_start(out, field, message, 0);
}

static void put_name(const ev_onnx_graph *graph, ev_buffer *out, unsigned field, ev_tensor tensor) {
    if (tensor < graph->input_count) {
        put_text(out, field, graph->input_names[tensor]);
        return;
    }
    ev_buffer name = {0};
    ev_buffer_printf(&name, "t%zu_%zu", graph->series, tensor);
    put_message(out, field, &name);
}

/* `info` has the name already, and is emptied. */
static void declare(ev_onnx_graph *graph, unsigned field, ev_buffer *info, ev_onnx_type type,
                    size_t columns) {
    ev_buffer part = {0};
    ev_buffer shape = {0};
    put_text(&part, DIM_PARAMETER, "rows");
    put_message(&shape, SHAPE_DIM, &part);
    if (columns) {
        put_integer(&part, DIM_VALUE, (int64_t)columns);
        put_message(&shape, SHAPE_DIM, &part);
    }
    put_integer(&part, TYPE_ELEMENT, type);
    put_message(&part, TYPE_SHAPE, &shape);
    ev_buffer whole_type = {0};
    put_message(&whole_type, TYPE_TENSOR, &part);
    put_message(info, INFO_TYPE, &whole_type);
    put_message(&graph->fields, field, info);
}

static void declare_tensor(ev_onnx_graph *graph, unsigned field, ev_tensor tensor,
                           ev_onnx_type type, size_t columns) {
    ev_buffer info = {0};
    put_name(graph, &info, INFO_NAME, tensor);
    declare(graph, field, &info, type, columns);
}

static bool starts_an_input(const ev_onnx_graph *graph, const char *start, size_t size) {
    for (size_t i = 0; i < graph->input_count; i++) {
        if (strncmp(graph->input_names[i], start, size) == 0) {
            return true;
        }
    }
    return false;
}

void ev_onnx_begin(ev_onnx_graph *graph, const ev_onnx_type *types) {
    char prefix[32];
    while (snprintf(prefix, sizeof prefix, "t%zu_", graph->series) > 0 &&
           starts_an_input(graph, prefix, strlen(prefix))) {
        graph->series++;
    }
    graph->made = json_object();
    for (; graph->count < graph->input_count; graph->count++) {
        declare_tensor(graph, GRAPH_INPUT, graph->count, types[graph->count], 1);
    }
}

/* Names a message's result and adds it to the graph, unless the same message is there already. A
 * node's message is never a constant's, since they start with different bytes. */
static ev_tensor add(ev_onnx_graph *graph, unsigned field, ev_buffer *message,
                     unsigned name_field) {
    const json_t *known = json_object_getn(graph->made, message->data, message->size);
    if (known && !message->failed) {
        ev_buffer_free(message);
        return (ev_tensor)json_integer_value(known);
    }
    if (json_object_setn_new_nocheck(graph->made, message->data, message->size,
                                     json_integer((json_int_t)graph->count)) != 0) {
        message->failed = true;
    }
    put_name(graph, message, name_field, graph->count);
    put_message(&graph->fields, field, message);
    return graph->count++;
}

static size_t item_size(ev_onnx_type type) {
    return type == EV_ONNX_UINT8 ? 1 : sizeof(double);
}

static ev_buffer tensor_head(ev_onnx_type type, int rank, size_t rows, size_t columns) {
    ev_buffer tensor = {0};
    if (rank > 1) {
        put_integer(&tensor, TENSOR_DIMS, (int64_t)rows);
    }
    if (rank > 0) {
        put_integer(&tensor, TENSOR_DIMS, (int64_t)columns);
    }
    put_integer(&tensor, TENSOR_TYPE, type);
    return tensor;
}

static ev_buffer tensor_of(ev_onnx_type type, const void *items, int rank, size_t rows,
                           size_t columns) {
    ev_buffer tensor = tensor_head(type, rank, rows, columns);
    for (size_t i = 0; type == EV_ONNX_STRING && i < rows * columns; i++) {
        put_text(&tensor, TENSOR_STRINGS, ((const char *const *)items)[i]);
    }
    if (type != EV_ONNX_STRING) {
        put_bytes(&tensor, TENSOR_BYTES, items, rows * columns * item_size(type));
    }
    return tensor;
}

ev_tensor ev_onnx_constant(ev_onnx_graph *graph, ev_onnx_type type, const void *items, int rank,
                           size_t rows, size_t columns) {
    ev_buffer tensor = tensor_of(type, items, rank, rows, columns);
    return add(graph, GRAPH_INITIALIZER, &tensor, TENSOR_NAME);
}

ev_tensor ev_onnx_number(ev_onnx_graph *graph, double value) {
    return ev_onnx_constant(graph, EV_ONNX_DOUBLE, &value, 0, 1, 1);
}

static void end_attribute(ev_onnx_graph *graph, const char *name, int kind, ev_buffer *attribute) {
    put_text(attribute, ATTRIBUTE_NAME, name);
    put_integer(attribute, ATTRIBUTE_KIND, kind);
    put_message(&graph->attributes, NODE_ATTRIBUTE, attribute);
}

void ev_onnx_set_integer(ev_onnx_graph *graph, const char *name, int64_t value) {
    ev_buffer attribute = {0};
    put_integer(&attribute, ATTRIBUTE_INT, value);
    end_attribute(graph, name, KIND_INT, &attribute);
}

void ev_onnx_set_list(ev_onnx_graph *graph, const char *name, ev_onnx_type type, const void *items,
                      size_t count) {
    ev_buffer attribute = {0};
    ev_buffer packed = {0};
    for (size_t i = 0; i < count; i++) {
        if (type == EV_ONNX_STRING) {
            put_text(&attribute, ATTRIBUTE_STRINGS, ((const char *const *)items)[i]);
        } else {
            put_varint(&packed, (uint64_t)((const int64_t *)items)[i]);
        }
    }
    if (type != EV_ONNX_STRING && count > 0) {
        put_message(&attribute, ATTRIBUTE_INTS, &packed);
    }
    end_attribute(graph, name, type == EV_ONNX_STRING ? KIND_STRINGS : KIND_INTS, &attribute);
}

ev_buffer ev_onnx_open_body(ev_onnx_graph *graph) {
    ev_buffer outer = graph->fields;
    graph->fields = (ev_buffer){0};
    put_text(&graph->fields, GRAPH_NAME, "body");
    return outer;
}

ev_tensor ev_onnx_body_input(ev_onnx_graph *graph, ev_onnx_type type, size_t columns) {
    declare_tensor(graph, GRAPH_INPUT, graph->count, type, columns);
    return graph->count++;
}

void ev_onnx_close_body(ev_onnx_graph *graph, ev_buffer outer, ev_tensor result, ev_onnx_type type,
                        size_t columns) {
    declare_tensor(graph, GRAPH_OUTPUT, result, type, columns);
    ev_buffer attribute = {0};
    put_message(&attribute, ATTRIBUTE_GRAPH, &graph->fields);
    end_attribute(graph, "body", KIND_GRAPH, &attribute);
    graph->fields = outer;
}

ev_tensor ev_onnx_node(ev_onnx_graph *graph, const char *kind, const ev_tensor *inputs,
                       size_t count) {
    ev_buffer node = graph->attributes;
    graph->attributes = (ev_buffer){0};
    put_text(&node, NODE_OPERATOR, kind);
    if (strcmp(kind, "LabelEncoder") == 0) {
        put_text(&node, NODE_DOMAIN, ml_domain);
    }
    for (size_t i = 0; i < count; i++) {
        put_name(graph, &node, NODE_INPUT, inputs[i]);
    }
    return add(graph, GRAPH_NODE, &node, NODE_OUTPUT);
}

void ev_onnx_put_integer(ev_onnx_long_list *list, size_t value) {
    if (list->out) {
        put_varint(list->out, value);
        ev_buffer_spill(list->out);
    } else {
        list->count++;
        list->bytes += varint_size(value);
    }
}

void ev_onnx_put_items(ev_onnx_long_list *list, const void *items, size_t count) {
    if (list->out) {
        ev_buffer_append(list->out, items, count * item_size(list->type));
        ev_buffer_spill(list->out);
    } else {
        list->count += count;
        list->bytes += count * item_size(list->type);
    }
}

/* Puts the start of a message that ends with a list's items. */
static void put_all_but_items(ev_onnx_graph *graph, unsigned field, ev_buffer *start,
                              ev_onnx_long_list list) {
    put_start(&graph->fields, field, start, list.bytes);
    list.place = graph->fields.size;
    EV_BUFFER_PUT(&graph->long_lists, list);
}

ev_tensor ev_onnx_long_constant(ev_onnx_graph *graph, const ev_onnx_long_list *list,
                                size_t columns) {
    ev_buffer tensor = tensor_head(list->type, 2, list->count / columns, columns);
    put_name(graph, &tensor, TENSOR_NAME, graph->count);
    put_length(&tensor, TENSOR_BYTES, list->bytes);
    put_all_but_items(graph, GRAPH_INITIALIZER, &tensor, *list);
    return graph->count++;
}

static ev_buffer start_of_attribute(const ev_onnx_long_list *list) {
    ev_buffer attribute = {0};
    put_text(&attribute, ATTRIBUTE_NAME, list->name);
    put_integer(&attribute, ATTRIBUTE_KIND, list->type == EV_ONNX_INT64 ? KIND_INTS : KIND_TENSOR);
    if (list->type == EV_ONNX_INT64) {
        put_length(&attribute, ATTRIBUTE_INTS, list->bytes);
    } else {
        ev_buffer tensor = tensor_head(list->type, 1, 1, list->count);
        put_length(&tensor, TENSOR_BYTES, list->bytes);
        put_start(&attribute, ATTRIBUTE_TENSOR, &tensor, list->bytes);
    }
    return attribute;
}

ev_tensor ev_onnx_ensemble(ev_onnx_graph *graph, ev_tensor features, const ev_onnx_long_list *lists,
                           size_t count) {
    ev_buffer node = graph->attributes;
    graph->attributes = (ev_buffer){0};
    graph->has_trees = true;
    put_text(&node, NODE_OPERATOR, "TreeEnsemble");
    put_text(&node, NODE_DOMAIN, ml_domain);
    put_name(graph, &node, NODE_INPUT, features);
    put_name(graph, &node, NODE_OUTPUT, graph->count);
    size_t later = 0;
    for (size_t i = 0; i < count; i++) {
        ev_buffer start = start_of_attribute(&lists[i]);
        size_t size = start.size + lists[i].bytes;
        later += varint_size(NODE_ATTRIBUTE << 3U) + varint_size(size) + size;
        node.failed = node.failed || start.failed;
        ev_buffer_free(&start);
    }
    put_start(&graph->fields, GRAPH_NODE, &node, later);
    for (size_t i = 0; i < count; i++) {
        ev_buffer start = start_of_attribute(&lists[i]);
        put_all_but_items(graph, NODE_ATTRIBUTE, &start, lists[i]);
    }
    return graph->count++;
}

ev_tensor ev_onnx_cast(ev_onnx_graph *graph, ev_tensor tensor, ev_onnx_type type) {
    ev_onnx_set_integer(graph, "to", type);
    return EV_ONNX(graph, "Cast", tensor);
}

ev_tensor ev_onnx_squeeze(ev_onnx_graph *graph, ev_tensor column) {
    return EV_ONNX(graph, "Squeeze", column,
                   ev_onnx_constant(graph, EV_ONNX_INT64, &(int64_t){1}, 1, 1, 1));
}

void ev_onnx_output(ev_onnx_graph *graph, ev_tensor tensor, const char *name, ev_onnx_type type,
                    size_t columns) {
    ev_buffer unique = {0};
    ev_write_text(&unique, name);
    while (!unique.failed && starts_an_input(graph, unique.data, unique.size + 1)) {
        ev_write_text(&unique, "_");
    }
    ev_buffer info = {0};
    put_text(&info, INFO_NAME, unique.failed ? "" : unique.data);
    declare(graph, GRAPH_OUTPUT, &info, type, columns);
    ev_buffer node = {0};
    put_text(&node, NODE_OPERATOR, "Identity");
    put_name(graph, &node, NODE_INPUT, tensor);
    put_message(&node, NODE_OUTPUT, &unique);
    put_message(&graph->fields, GRAPH_NODE, &node);
}

size_t ev_onnx_size(const ev_onnx_graph *graph) {
    const ev_onnx_long_list *lists = (const void *)graph->long_lists.data;
    size_t size = graph->fields.size;
    for (size_t i = 0; i < graph->long_lists.size / sizeof *lists; i++) {
        size += lists[i].bytes;
    }
    return size;
}

static void put_graph(ev_onnx_graph *graph, ev_buffer *out) {
    ev_onnx_long_list *lists = (void *)graph->long_lists.data;
    out->failed = out->failed || graph->fields.failed || graph->long_lists.failed;
    put_length(out, MODEL_GRAPH, ev_onnx_size(graph));
    size_t done = 0;
    for (size_t i = 0; !out->failed && i < graph->long_lists.size / sizeof *lists; i++) {
        ev_buffer_append(out, graph->fields.data + done, lists[i].place - done);
        done = lists[i].place;
        lists[i].out = out;
        lists[i].make(&lists[i]);
    }
    if (!out->failed) {
        ev_buffer_append(out, graph->fields.data + done, graph->fields.size - done);
    }
}

void ev_onnx_end(ev_onnx_graph *graph, const char *name, const json_t *metadata, ev_buffer *out) {
    ev_buffer part = {0};
    put_integer(out, MODEL_IR_VERSION, graph->has_trees ? TREES_IR_VERSION : IR_VERSION);
    put_text(out, MODEL_PRODUCER, "evolvd");
    put_text(out, MODEL_PRODUCER_VERSION, EVOLVD_VERSION);
    put_text(&graph->fields, GRAPH_NAME, name);
    put_graph(graph, out);
    put_text(&part, OPSET_DOMAIN, "");
    put_integer(&part, OPSET_VERSION, OPSET);
    put_message(out, MODEL_OPSET, &part);
    put_text(&part, OPSET_DOMAIN, ml_domain);
    put_integer(&part, OPSET_VERSION, graph->has_trees ? TREES_ML_OPSET : ML_OPSET);
    put_message(out, MODEL_OPSET, &part);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)metadata, key, value) {
        put_text(&part, ENTRY_KEY, key);
        put_text(&part, ENTRY_VALUE, json_string_value(value));
        put_message(out, MODEL_METADATA, &part);
    }
}

void ev_onnx_free(ev_onnx_graph *graph) {
    json_decref(graph->made);
    ev_buffer_free(&graph->fields);
    ev_buffer_free(&graph->long_lists);
    ev_buffer_free(&graph->attributes);
}
