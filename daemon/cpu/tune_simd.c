/* A term is run node by node over one batch, which stays in the first-level cache. Each node keeps
 * its value before its scale and offset: the derivative by the scale needs that one. */
#include "cpu/vector_math.h"
#include "evolvd/tune_kernels.h"

enum { VECTORS = EV_BATCH_ROWS / EV_LANES, BLOCK_VECTORS = EV_BLOCK_ROWS / EV_LANES };

typedef ev_floats batch_values[VECTORS];

typedef struct trace {
    batch_values raw[EV_TERM_MAX_NODES];
    size_t left[EV_TERM_MAX_NODES]; /* a node's first operand; its last is the node before it */
} trace;

EV_INLINE ev_floats apply(uint32_t op, ev_floats a, ev_floats b) {
    switch (op) {
    case EV_OP_ADD:
        return a + b;
    case EV_OP_SUB:
        return a - b;
    case EV_OP_MUL:
        return a * b;
    case EV_OP_DIV:
        return ev_div(a, b);
    case EV_OP_MIN:
        return ev_min(a, b);
    case EV_OP_MAX:
        return ev_max(a, b);
    case EV_OP_HINGE:
        return ev_max(a, ev_splat(0));
    case EV_OP_NEG:
        return -a;
    case EV_OP_ABS:
        return ev_abs(a);
    case EV_OP_SQUARE:
        return a * a;
    case EV_OP_CUBE:
        return a * a * a;
    case EV_OP_FOURTH:
        return (a * a) * (a * a);
    case EV_OP_SQRT:
        return ev_sqrt(ev_abs(a));
    case EV_OP_LOG:
        return ev_log(a);
    case EV_OP_EXP:
        return ev_exp(a);
    case EV_OP_SIN:
        return ev_sin(a);
    case EV_OP_COS:
        return ev_cos(a);
    default:
        return ev_tanh(a);
    }
}

EV_INLINE ev_floats where(ev_ints mask, ev_floats value) {
    return (ev_floats)(mask & (ev_ints)value);
}

EV_INLINE ev_floats times_sign(ev_floats value, ev_floats sign) {
    return (ev_floats)((ev_ints)value ^ ((ev_ints)sign & INT32_MIN));
}

/* `slope` times the derivative by a of the operator, whose result was y. */
EV_INLINE ev_floats back_to_first(uint32_t op, ev_floats slope, ev_floats a, ev_floats b,
                                  ev_floats y) {
    switch (op) {
    case EV_OP_MUL:
        return slope * b;
    case EV_OP_DIV:
        return where(b != 0, slope / b);
    case EV_OP_MIN:
        return where(a < b, slope);
    case EV_OP_MAX:
        return where(a > b, slope);
    case EV_OP_HINGE:
        return where(a > 0, slope);
    case EV_OP_NEG:
        return -slope;
    case EV_OP_ABS:
        return times_sign(slope, a);
    case EV_OP_SQUARE:
        return 2 * slope * a;
    case EV_OP_CUBE:
        return 3 * slope * a * a;
    case EV_OP_FOURTH:
        return 4 * slope * a * a * a;
    case EV_OP_SQRT:
        return where(a != 0, times_sign(slope / (2 * y), a));
    case EV_OP_LOG:
        return where(a != 0, slope / a);
    case EV_OP_EXP:
        return where(a < 80, slope * y);
    case EV_OP_SIN:
        return slope * ev_cos(a);
    case EV_OP_COS:
        return -slope * ev_sin(a);
    case EV_OP_TANH:
        return slope * (1 - y * y);
    default:
        return slope;
    }
}

EV_INLINE ev_floats back_to_second(uint32_t op, ev_floats slope, ev_floats a, ev_floats b,
                                   ev_floats y) {
    switch (op) {
    case EV_OP_SUB:
        return -slope;
    case EV_OP_MUL:
        return slope * a;
    case EV_OP_DIV:
        return where(b != 0, -slope * y / b);
    case EV_OP_MIN:
        return where(~(a < b), slope);
    case EV_OP_MAX:
        return where(~(a > b), slope);
    default:
        return slope;
    }
}

/* Adds up one partial sum for each row of a block, by halves, so that every width of vector gives
 * the same bits. */
EV_INLINE float block_sum(ev_floats *partial) {
    typedef float quad __attribute__((vector_size(4 * sizeof(float))));
    for (size_t half = BLOCK_VECTORS / 2; half > 0; half /= 2) {
        for (size_t v = 0; v < half; v++) {
            partial[v] += partial[half + v];
        }
    }
    union {
        ev_floats whole;
        quad parts[EV_LANES / 4];
    } split = {partial[0]};
    for (size_t half = EV_LANES / 8; half > 0; half /= 2) {
        for (size_t part = 0; part < half; part++) {
            split.parts[part] += split.parts[half + part];
        }
    }
    return (split.parts[0][0] + split.parts[0][2]) + (split.parts[0][1] + split.parts[0][3]);
}

EV_INLINE float dot(const ev_floats *values, const float *others) {
    ev_floats totals[BLOCK_VECTORS] = {{0}};
    for (size_t v = 0; v < VECTORS; v += BLOCK_VECTORS) {
        for (size_t i = 0; i < BLOCK_VECTORS; i++) {
            totals[i] += values[v + i] * ev_load(others + (v + i) * EV_LANES);
        }
    }
    return block_sum(totals);
}

EV_INLINE void forward_node(uint32_t op, const ev_term *term, size_t index, trace *run) {
    const ev_term_node first = term->nodes[run->left[index]];
    const ev_term_node last = term->nodes[index - 1];
    const ev_floats *a = run->raw[run->left[index]];
    const ev_floats *b = run->raw[index - 1];
#pragma GCC unroll 4
    for (size_t v = 0; v < VECTORS; v++) {
        run->raw[index][v] =
            apply(op, a[v] * first.scale + first.offset, b[v] * last.scale + last.offset);
    }
}

static void apply_factors(const ev_batch *batch, ev_floats *values) {
    for (size_t v = 0; batch->factors && v < VECTORS; v++) {
        values[v] *= ev_load(batch->factors + v * EV_LANES);
    }
}

static void forward(const ev_term *term, const ev_batch *batch, trace *run, ev_floats *values) {
    size_t starts[EV_TERM_MAX_NODES] = {0};
    for (size_t index = 0; index < term->length; index++) {
        uint32_t op = term->nodes[index].op;
        if (op == EV_OP_FEATURE || index == 0) {
            const float *column = batch->values + term->nodes[index].feature * batch->stride;
            for (size_t block = 0; block < EV_BATCH_BLOCKS; block++) {
                for (size_t v = 0; v < BLOCK_VECTORS; v++) {
                    run->raw[index][block * BLOCK_VECTORS + v] =
                        ev_load(column + batch->starts[block] + v * EV_LANES);
                }
            }
            starts[index] = index;
            continue;
        }
        run->left[index] = ev_term_arity(op) == 2 ? starts[index - 1] - 1 : index - 1;
        starts[index] = starts[run->left[index]];
        switch (op) {
#define FORWARD_CASE(id, name, arity, value)        \
    case EV_OP_##id:                                \
        forward_node(EV_OP_##id, term, index, run); \
        break;
            EV_OPERATOR_LIST(FORWARD_CASE)
            FORWARD_CASE(HINGE, , , )
        default:
            break;
        }
    }
    const ev_term_node *root = &term->nodes[term->length - 1];
    float scale = root->scale;
    float offset = root->offset;
    for (size_t v = 0; v < VECTORS; v++) {
        values[v] = run->raw[term->length - 1][v] * scale + offset;
    }
    apply_factors(batch, values);
}

/* Slopes wait on a stack: the node's own is on top, and its operands' take its place. */
EV_INLINE void backward_node(uint32_t op, const ev_term *term, size_t index, const trace *run,
                             batch_values *top) {
    const ev_term_node first = term->nodes[run->left[index]];
    const ev_term_node last = term->nodes[index - 1];
    float scale = term->nodes[index].scale;
    for (size_t v = 0; v < VECTORS; v++) {
        ev_floats a = run->raw[run->left[index]][v] * first.scale + first.offset;
        ev_floats b = run->raw[index - 1][v] * last.scale + last.offset;
        ev_floats slope = top[0][v] * scale;
        top[0][v] = back_to_first(op, slope, a, b, run->raw[index][v]);
        if (ev_term_arity(op) == 2) {
            top[1][v] = back_to_second(op, slope, a, b, run->raw[index][v]);
        }
    }
}

static void backward(const ev_term *term, const trace *run, batch_values *top, float *by_constant) {
    for (size_t index = term->length; index-- > 0;) {
        ev_floats by_scale[BLOCK_VECTORS] = {{0}};
        ev_floats by_offset[BLOCK_VECTORS] = {{0}};
        for (size_t v = 0; v < VECTORS; v += BLOCK_VECTORS) {
            for (size_t i = 0; i < BLOCK_VECTORS; i++) {
                by_scale[i] += top[0][v + i] * run->raw[index][v + i];
                by_offset[i] += top[0][v + i];
            }
        }
        by_constant[2 * index] = block_sum(by_scale);
        by_constant[2 * index + 1] = block_sum(by_offset);
        if (index == 0) {
            break;
        }
        uint32_t op = term->nodes[index].op;
        switch (op) {
#define BACKWARD_CASE(id, name, arity, value)             \
    case EV_OP_##id:                                      \
        backward_node(EV_OP_##id, term, index, run, top); \
        break;
            EV_OPERATOR_LIST(BACKWARD_CASE)
            BACKWARD_CASE(HINGE, , , )
        default:
            break;
        }
        top += (int)ev_term_arity(op) - 1;
    }
}

static void evaluate(const ev_term *term, const ev_batch *batch, float *values) {
    unsigned mode = ev_flush_subnormals();
    trace run;
    batch_values result;
    forward(term, batch, &run, result);
    memcpy(values, result, sizeof result);
    ev_restore_subnormals(mode);
}

static void add_scores(const ev_term *term, const float *weights, size_t outputs,
                       const ev_batch *batch, float *scores) {
    unsigned mode = ev_flush_subnormals();
    trace run;
    batch_values values;
    forward(term, batch, &run, values);
    for (size_t output = 0; output < outputs; output++, scores += EV_BATCH_ROWS) {
        float weight = weights[output];
        if (weight == 0) {
            continue;
        }
#pragma GCC unroll 8
        for (size_t v = 0; v < VECTORS; v++) {
            ev_store(scores + v * EV_LANES, ev_load(scores + v * EV_LANES) + weight * values[v]);
        }
    }
    ev_restore_subnormals(mode);
}

static void differentiate(const ev_term *term, const float *weights, size_t outputs,
                          const ev_batch *batch, const float *slopes, float *by_weight,
                          float *by_constant) {
    enum { HELD = 8 };
    unsigned mode = ev_flush_subnormals();
    trace run;
    batch_values values;
    batch_values stack[EV_TERM_MAX_NODES / 2 + 1];
    forward(term, batch, &run, values);
    for (size_t output = 0; output < outputs; output++) {
        by_weight[output] = dot(values, slopes + output * EV_BATCH_ROWS);
    }
    for (size_t v = 0; v < VECTORS; v += HELD) {
        ev_floats totals[HELD] = {{0}};
        for (size_t output = 0; output < outputs; output++) {
            const float *from = slopes + output * EV_BATCH_ROWS + v * EV_LANES;
            for (size_t i = 0; i < HELD; i++) {
                totals[i] += weights[output] * ev_load(from + i * EV_LANES);
            }
        }
        for (size_t i = 0; i < HELD; i++) {
            stack[0][v + i] = totals[i];
        }
    }
    apply_factors(batch, stack[0]);
    backward(term, &run, stack, by_constant);
    ev_restore_subnormals(mode);
}

static void total(const float *intercepts, size_t outputs, const float *parts, size_t count,
                  float *scores) {
    enum { HELD = 8 };
    size_t size = outputs * EV_BATCH_ROWS;
    for (size_t at = 0; at < size; at += (size_t)HELD * EV_LANES) {
        ev_floats totals[HELD] = {{0}};
        for (size_t part = 0; part < count; part++) {
            for (size_t i = 0; i < HELD; i++) {
                totals[i] += ev_load(parts + part * size + at + i * EV_LANES);
            }
        }
        for (size_t i = 0; i < HELD; i++) {
            ev_store(scores + at + i * EV_LANES, totals[i] + intercepts[at / EV_BATCH_ROWS]);
        }
    }
}

static void softmax(float *scores, size_t outputs) {
    size_t end = outputs * EV_BATCH_ROWS;
    ev_floats highest = ev_load(scores);
    for (size_t at = EV_BATCH_ROWS; at < end; at += EV_BATCH_ROWS) {
        highest = ev_max(highest, ev_load(scores + at));
    }
    ev_floats sum = {0};
    for (size_t at = 0; at < end; at += EV_BATCH_ROWS) {
        ev_floats power = ev_exp(ev_max(ev_splat(-30), ev_load(scores + at) - highest));
        ev_store(scores + at, power);
        sum += power;
    }
    ev_floats share = 1 / sum;
    for (size_t at = 0; at < end; at += EV_BATCH_ROWS) {
        ev_store(scores + at, ev_load(scores + at) * share);
    }
}

static void probabilities(float *scores, size_t outputs) {
    for (size_t row = 0; row < EV_BATCH_ROWS; row += EV_LANES) {
        if (outputs == 1) {
            ev_store(scores + row, 1 / (1 + ev_exp(ev_clamp(-ev_load(scores + row), -30, 30))));
        } else {
            softmax(scores + row, outputs);
        }
    }
}

EV_INLINE ev_floats miss(const float *answers, size_t outputs, size_t output, const float *values,
                         size_t row) {
    ev_floats answer = ev_load(answers + row);
    ev_floats ideal = outputs == 1 ? answer : where(answer == (float)output, ev_splat(1));
    ev_floats difference = ev_load(values + output * EV_BATCH_ROWS + row) - ideal;
    return ev_max(ev_min(difference, ev_splat(10)), ev_splat(-10));
}

static void misses(const float *answers, const float *weights, size_t outputs, float *values,
                   float *totals) {
    unsigned mode = ev_flush_subnormals();
    for (size_t output = 0; output < outputs; output++) {
        ev_floats partial[BLOCK_VECTORS] = {{0}};
        for (size_t block = 0; block < EV_BATCH_ROWS; block += EV_BLOCK_ROWS) {
            for (size_t v = 0; v < BLOCK_VECTORS; v++) {
                size_t row = block + v * EV_LANES;
                ev_floats slope =
                    ev_load(weights + row) * miss(answers, outputs, output, values, row);
                ev_store(values + output * EV_BATCH_ROWS + row, slope);
                partial[v] += slope;
            }
        }
        totals[output] = block_sum(partial);
    }
    ev_restore_subnormals(mode);
}

static float squared_error(const float *answers, const float *weights, size_t outputs,
                           size_t output, const float *values) {
    batch_values squares;
    for (size_t v = 0; v < VECTORS; v++) {
        ev_floats difference = miss(answers, outputs, output, values, v * EV_LANES);
        squares[v] = difference * difference;
    }
    return dot(squares, weights);
}

const ev_tune_kernels EV_SIMD(ev_tune_kernels) = {evaluate,      add_scores, differentiate, total,
                                                  probabilities, misses,     squared_error};
