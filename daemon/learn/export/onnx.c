/* The plan as an ONNX graph, in double precision. Every value is a column with an item for each
 * row, or a constant. */
#include "learn/classes.h"
#include "learn/export/onnx_trees.h"

#include <stdlib.h>

typedef struct printer {
    const ev_plan *plan;
    ev_onnx_graph *graph;
    ev_tensor *inputs; /* once they are read */
    ev_tensor *values; /* of the operations */
    ev_error *error;
} printer;

/* The operands are made in order, so that the bytes do not depend on the compiler. */
static ev_tensor choose(ev_onnx_graph *graph, ev_tensor condition, double yes, double no) {
    ev_tensor first = ev_onnx_number(graph, yes);
    return EV_ONNX(graph, "Where", condition, first, ev_onnx_number(graph, no));
}

static ev_tensor fill(ev_onnx_graph *graph, ev_tensor value, ev_tensor otherwise) {
    return EV_ONNX(graph, "Where", EV_ONNX(graph, "Equal", value, value), value, otherwise);
}

static ev_tensor made_finite(ev_onnx_graph *graph, ev_tensor value) {
    ev_tensor number = fill(graph, value, ev_onnx_number(graph, 0));
    ev_tensor least = ev_onnx_number(graph, -EV_LARGEST_VALUE);
    return EV_ONNX(graph, "Clip", number, least, ev_onnx_number(graph, EV_LARGEST_VALUE));
}

static ev_tensor read_number(const printer *p, ev_tensor cell) {
    const ev_reading *reading = &p->plan->reading;
    ev_onnx_graph *graph = p->graph;
    ev_tensor infinity = ev_onnx_number(graph, INFINITY);
    ev_tensor missing = EV_ONNX(graph, "Equal", EV_ONNX(graph, "Abs", cell), infinity);
    for (size_t i = 0; i < reading->missing_number_count; i++) {
        ev_tensor listed = ev_onnx_number(graph, reading->missing_numbers[i]);
        missing = EV_ONNX(graph, "Or", missing, EV_ONNX(graph, "Equal", cell, listed));
    }
    return EV_ONNX(graph, "Where", missing, ev_onnx_number(graph, NAN), cell);
}

static bool read_category(const printer *p, size_t place) {
    const ev_input *input = &p->plan->reading.inputs[place];
    size_t count = input->spelling_count;
    const char **texts = EV_NEW(const char *, count, p->error);
    int64_t *codes = EV_NEW(int64_t, count, p->error);
    bool ok = texts && codes;
    for (size_t i = 0; ok && i < count; i++) {
        texts[i] = input->spellings[i].text;
        codes[i] = input->spellings[i].code;
    }
    if (ok) {
        ev_onnx_set_list(p->graph, "keys_strings", EV_ONNX_STRING, texts, count);
        ev_onnx_set_list(p->graph, "values_int64s", EV_ONNX_INT64, codes, count);
        ev_onnx_set_integer(p->graph, "default_int64", EV_UNSEEN_CODE);
        p->inputs[place] =
            ev_onnx_cast(p->graph, EV_ONNX(p->graph, "LabelEncoder", place), EV_ONNX_DOUBLE);
    }
    free((void *)texts);
    free(codes);
    return ok;
}

/* LabelEncoder has no doubles, so it gives a place in a list, whose last item is 0. */
static bool look_up(const printer *p, ev_value value) {
    const ev_operation *lookup = &p->plan->operations[value];
    size_t count = lookup->entry_count;
    int64_t *codes = EV_NEW(int64_t, (2 * count), p->error);
    double *numbers = EV_NEW(double, count + 1, p->error);
    bool ok = codes && numbers;
    for (size_t i = 0; ok && i < count; i++) {
        codes[i] = p->plan->entries[lookup->first_entry + i].level;
        codes[count + i] = (int64_t)i;
        numbers[i] = p->plan->entries[lookup->first_entry + i].value;
    }
    if (ok) {
        ev_onnx_graph *graph = p->graph;
        ev_tensor list = ev_onnx_constant(graph, EV_ONNX_DOUBLE, numbers, 1, 1, count + 1);
        ev_tensor code = ev_onnx_cast(graph, p->values[lookup->operands[0]], EV_ONNX_INT64);
        ev_onnx_set_list(graph, "keys_int64s", EV_ONNX_INT64, codes, count);
        ev_onnx_set_list(graph, "values_int64s", EV_ONNX_INT64, codes + count, count);
        ev_onnx_set_integer(graph, "default_int64", (int64_t)count);
        p->values[value] = EV_ONNX(graph, "Gather", list, EV_ONNX(graph, "LabelEncoder", code));
    }
    free(codes);
    free(numbers);
    return ok;
}

/* ONNX Runtime long had a sine of doubles but no cosine. Halving the angle is exact. */
static ev_tensor cosine(ev_onnx_graph *graph, ev_tensor angle) {
    ev_tensor sine =
        EV_ONNX(graph, "Sin", EV_ONNX(graph, "Mul", angle, ev_onnx_number(graph, 0.5)));
    ev_tensor square = EV_ONNX(graph, "Mul", sine, sine);
    ev_tensor twice = EV_ONNX(graph, "Add", square, square);
    return EV_ONNX(graph, "Sub", ev_onnx_number(graph, 1), twice);
}

static ev_tensor compute(const printer *p, const ev_operation *operation) {
    static const char *const kinds[EV_PRIMITIVE_COUNT] = {
        [EV_DO_ADD] = "Add",       [EV_DO_SUB] = "Sub",   [EV_DO_MUL] = "Mul",
        [EV_DO_DIV] = "Div",       [EV_DO_NEG] = "Neg",   [EV_DO_ABS] = "Abs",
        [EV_DO_SQRT] = "Sqrt",     [EV_DO_LOG] = "Log",   [EV_DO_EXP] = "Exp",
        [EV_DO_SIN] = "Sin",       [EV_DO_TANH] = "Tanh", [EV_DO_IF_LESS] = "Less",
        [EV_DO_IF_EQUAL] = "Equal"};
    ev_onnx_graph *graph = p->graph;
    const char *kind = kinds[operation->primitive];
    ev_tensor in[EV_MOST_OPERANDS];
    for (size_t i = 0; i < EV_MOST_OPERANDS; i++) {
        in[i] = p->values[operation->operands[i]];
    }
    switch (operation->primitive) {
    case EV_DO_CONSTANT:
        return ev_onnx_number(graph, operation->constant);
    case EV_DO_CELL:
        return p->inputs[operation->input];
    case EV_DO_FILL:
        return fill(graph, in[0], in[1]);
    case EV_DO_MISSING:
        return choose(graph, EV_ONNX(graph, "Equal", in[0], in[0]), 0, 1);
    case EV_DO_COS:
        return cosine(graph, in[0]);
    case EV_DO_FINITE:
        return made_finite(graph, in[0]);
    case EV_DO_IF_LESS:
    case EV_DO_IF_EQUAL:
        return EV_ONNX(graph, "Where", ev_onnx_node(graph, kind, in, 2), in[2], in[3]);
    default:
        return ev_onnx_node(graph, kind, in, ev_operand_count(operation->primitive));
    }
}

static bool read_inputs(const printer *p) {
    const ev_plan *plan = p->plan;
    bool ok = true;
    for (size_t i = 0; ok && i < plan->reading.count; i++) {
        if (plan->reading.inputs[i].field->type == EV_CATEGORY) {
            ok = read_category(p, i);
        } else {
            p->inputs[i] = read_number(p, i);
        }
    }
    return ok;
}

static bool compute_terms(const printer *p) {
    const ev_plan *plan = p->plan;
    bool ok = true;
    for (ev_value value = 0; ok && value < plan->operation_count; value++) {
        if (plan->operations[value].primitive == EV_DO_LOOKUP) {
            ok = look_up(p, value);
        } else {
            p->values[value] = compute(p, &plan->operations[value]);
        }
    }
    return ok;
}

/* `columns` has room for the terms. A term or a model may be constant, and still needs rows. */
static ev_tensor weigh_terms(const printer *p, ev_tensor *columns) {
    const ev_plan *plan = p->plan;
    ev_onnx_graph *graph = p->graph;
    ev_tensor shape = EV_ONNX(graph, "Shape", p->inputs[0]);
    ev_tensor scores = ev_onnx_constant(graph, EV_ONNX_DOUBLE, plan->intercepts, 2, 1, plan->width);
    if (plan->term_count == 0) {
        return made_finite(graph, EV_ONNX(graph, "Expand", scores, shape));
    }
    for (size_t term = 0; term < plan->term_count; term++) {
        ev_tensor value = p->values[plan->terms[term]];
        columns[term] =
            ev_term_reads_cells(plan, term) ? value : EV_ONNX(graph, "Expand", value, shape);
    }
    ev_tensor weights =
        ev_onnx_constant(graph, EV_ONNX_DOUBLE, plan->weights, 2, plan->term_count, plan->width);
    ev_onnx_set_integer(graph, "axis", 1);
    ev_tensor terms = ev_onnx_node(graph, "Concat", columns, plan->term_count);
    return made_finite(graph, EV_ONNX(graph, "Gemm", terms, weights, scores));
}

static bool evaluate(const printer *p, ev_tensor *scores) {
    if (p->plan->trees.forest) {
        return ev_onnx_trees(p->plan, p->graph, p->inputs, scores, p->error);
    }
    bool ok = compute_terms(p);
    *scores = weigh_terms(p, p->values + p->plan->operation_count);
    return ok;
}

/* Votes often make two choices cost the same. MatMul would round such ties in its own way. */
static ev_tensor expected_gains(const printer *p, ev_tensor probabilities) {
    ev_onnx_graph *graph = p->graph;
    size_t width = p->plan->width;
    ev_tensor sum = 0;
    for (size_t truth = 0; truth < width; truth++) {
        const double *row = p->plan->decision.gains + truth * width;
        ev_tensor gains = ev_onnx_constant(graph, EV_ONNX_DOUBLE, row, 1, 1, width);
        ev_tensor place =
            ev_onnx_constant(graph, EV_ONNX_INT64, &(int64_t){(int64_t)truth}, 1, 1, 1);
        ev_onnx_set_integer(graph, "axis", 1);
        ev_tensor part =
            EV_ONNX(graph, "Mul", EV_ONNX(graph, "Gather", probabilities, place), gains);
        sum = truth ? EV_ONNX(graph, "Add", sum, part) : part;
    }
    return sum;
}

static ev_tensor merits_of(const printer *p, ev_tensor probabilities) {
    const ev_decision *decision = &p->plan->decision;
    ev_onnx_graph *graph = p->graph;
    size_t width = p->plan->width;
    if (decision->gains) {
        return expected_gains(p, probabilities);
    }
    if (decision->positive < 0) {
        return probabilities;
    }
    int64_t marks[EV_MAX_CLASSES] = {0};
    marks[decision->positive] = 1;
    ev_tensor is_positive = ev_onnx_cast(
        graph, ev_onnx_constant(graph, EV_ONNX_INT64, marks, 1, 1, width), EV_ONNX_BOOL);
    ev_tensor below =
        EV_ONNX(graph, "Less", probabilities, ev_onnx_number(graph, decision->lenient_threshold));
    return EV_ONNX(graph, "Where", is_positive,
                   choose(graph, below, EV_MERIT_REFUSED, EV_MERIT_ACCEPTED), probabilities);
}

static void add_outputs(const printer *p, ev_tensor scores) {
    const ev_signature *signature = p->plan->signature;
    ev_onnx_graph *graph = p->graph;
    ev_tensor outputs = p->plan->softmax ? EV_ONNX(graph, "Softmax", scores) : scores;
    if (signature->class_count == 0) {
        ev_onnx_output(graph, ev_onnx_squeeze(graph, outputs), "prediction", EV_ONNX_DOUBLE, 0);
        return;
    }
    ev_tensor labels =
        ev_onnx_constant(graph, EV_ONNX_STRING, signature->classes, 1, 1, signature->class_count);
    ev_tensor merits = merits_of(p, outputs);
    ev_onnx_set_integer(graph, "axis", 1);
    ev_onnx_set_integer(graph, "keepdims", 0);
    ev_onnx_output(graph, EV_ONNX(graph, "Gather", labels, EV_ONNX(graph, "ArgMax", merits)),
                   "prediction", EV_ONNX_STRING, 0);
    ev_onnx_output(graph, outputs, "probabilities", EV_ONNX_DOUBLE, signature->class_count);
}

static json_t *metadata_of(const ev_plan *plan, ev_error *error) {
    json_t *classes = ev_json_strings(plan->signature->classes, plan->signature->class_count);
    ev_buffer text = {0};
    ev_json_write(classes, &text);
    json_t *metadata =
        json_pack("{ss ss ss*}", "classes", text.failed ? NULL : text.data, "target",
                  ev_member_text(plan->export->model->description, "target"), "operating_point",
                  ev_member_text(plan->export->operating_point, "name"));
    json_decref(classes);
    ev_buffer_free(&text);
    return ev_json_checked(metadata, error);
}

/* At least what a model adds to its graph. */
static size_t size_around(const json_t *metadata) {
    const size_t names_and_versions = 256;
    return names_and_versions + json_dumpb(metadata, NULL, 0, 0);
}

static bool print(const ev_plan *plan, ev_buffer *out, ev_error *error) {
    if (plan->trees.forest && !ev_check_code_size("onnx", ev_onnx_trees_size(plan), error)) {
        return false;
    }
    size_t count = plan->reading.count;
    const char **names = EV_NEW(const char *, count, error);
    ev_onnx_type *types = EV_NEW(ev_onnx_type, count, error);
    ev_tensor *tensors = EV_NEW(ev_tensor, count + plan->operation_count + plan->term_count, error);
    json_t *metadata = metadata_of(plan, error);
    bool ok = names && types && tensors && metadata;
    for (size_t i = 0; ok && i < count; i++) {
        const ev_field *field = plan->reading.inputs[i].field;
        names[i] = field->name;
        types[i] = field->type == EV_CATEGORY ? EV_ONNX_STRING : EV_ONNX_DOUBLE;
    }
    if (ok) {
        ev_onnx_graph graph = {.input_names = names, .input_count = count};
        printer p = {plan, &graph, tensors, tensors + count, error};
        ev_onnx_begin(&graph, types);
        ev_tensor scores = 0;
        ok = read_inputs(&p) && evaluate(&p, &scores);
        add_outputs(&p, scores);
        ok = ok && ev_check_code_size("onnx", ev_onnx_size(&graph) + size_around(metadata), error);
        if (ok) {
            ev_onnx_end(&graph, plan->export->id, metadata, out);
        }
        ev_onnx_free(&graph);
    }
    json_decref(metadata);
    free(tensors);
    free(types);
    free((void *)names);
    return ok;
}

bool ev_export_onnx(const ev_export *export, ev_buffer *out, ev_error *error) {
    return ev_export_by_plan(export, print, out, error);
}
