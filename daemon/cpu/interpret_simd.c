#include "cpu/interpret.h"
#include "cpu/vector_math.h"

#define STEP_ADD (a + b)
#define STEP_SUB (a - b)
#define STEP_SUB_FROM (b - a)
#define STEP_MUL (a * b)
#define STEP_DIV ev_div(a, b)
#define STEP_DIV_INTO ev_div(b, a)
#define STEP_MIN ev_min(a, b)
#define STEP_MAX ev_max(a, b)
#define STEP_KEEP a
#define STEP_ABS ev_abs(a)
#define STEP_SQUARE (a * a)
#define STEP_CUBE (a * a * a)
#define STEP_FOURTH ((a * a) * (a * a))
#define STEP_SQRT ev_sqrt(ev_abs(a))
#define STEP_LOG ev_log(a)
#define STEP_EXP ev_exp(a)
#define STEP_SIN ev_sin(a)
#define STEP_COS ev_cos(a)
#define STEP_TANH ev_tanh(a)

typedef struct sweep {
    const float *accumulator;
    const float *operand;
    float *result;
    size_t rows;
} sweep;

typedef void sweeper(const sweep *arrays, const ev_instruction *step);

#define SWEEPER(name, operand_value, value)                                   \
    static void name(const sweep *arrays, const ev_instruction *step) {       \
        const sweep on = *arrays;                                             \
        const ev_instruction now = *step;                                     \
        for (size_t first = 0; first < on.rows; first += 4UL * EV_LANES) {    \
            _Pragma("GCC unroll 4") for (size_t part = 0; part < 4; part++) { \
                size_t row = first + part * EV_LANES;                         \
                ev_floats a = ev_load(on.accumulator + row);                  \
                ev_floats b = operand_value;                                  \
                (void)a, (void)b;                                             \
                ev_store(on.result + row, now.scale * (value) + now.shift);   \
            }                                                                 \
        }                                                                     \
    }

#define BINARY_SWEEPERS(id)                                   \
    SWEEPER(id##_array, ev_load(on.operand + row), STEP_##id) \
    SWEEPER(id##_constant, ev_splat(now.constant), STEP_##id)
#define UNARY_SWEEPER(id) SWEEPER(id##_alone, a, STEP_##id)

EV_BINARY_STEPS(BINARY_SWEEPERS)
EV_UNARY_STEPS(UNARY_SWEEPER)
SWEEPER(fill, ev_splat(now.constant), b)

typedef enum operand_kind { NO_ARRAY, FEATURE, SAVED, LOADED_FEATURE } operand_kind;

typedef struct decoding {
    sweeper *run;
    operand_kind operand;
    bool pushes;
} decoding;

#define BINARY_DECODINGS(id)                                      \
    [EV_STEP_##id##_FEATURE] = {id##_array, FEATURE, false},      \
    [EV_STEP_##id##_CONSTANT] = {id##_constant, NO_ARRAY, false}, \
    [EV_STEP_##id##_SAVED] = {id##_array, SAVED, false},
#define UNARY_DECODING(id) [EV_STEP_##id] = {id##_alone, NO_ARRAY, false},

static const decoding decodings[] = {[EV_STEP_LOAD_FEATURE] = {KEEP_alone, LOADED_FEATURE, false},
                                     [EV_STEP_LOAD_CONSTANT] = {fill, NO_ARRAY, false},
                                     [EV_STEP_PUSH_FEATURE] = {KEEP_alone, LOADED_FEATURE, true},
                                     [EV_STEP_PUSH_CONSTANT] = {fill, NO_ARRAY, true},
                                     EV_BINARY_STEPS(BINARY_DECODINGS)
                                         EV_UNARY_STEPS(UNARY_DECODING)};

/* Nothing is copied: a push moves on to the next array of a stack whose first is `outputs`, and the
 * instruction after a plain load reads the column itself. */
void EV_SIMD(ev_interpret)(const ev_code *code, ev_tile tile, float *outputs) {
    _Alignas(64) float stack[EV_MACHINE_SLOTS][EV_TILE_ROWS + EV_ROW_MULTIPLE];
    size_t depth = 0;
    sweep arrays = {.accumulator = outputs, .rows = tile.rows};
    for (size_t at = 0; at < code->length; at++) {
        const ev_instruction *step = &code->instructions[at];
        decoding decoded = decodings[step->opcode];
        depth += decoded.pushes;
        depth -= decoded.operand == SAVED;
        arrays.result = depth > 0 ? stack[depth - 1] : outputs;
        arrays.operand = arrays.result;
        if (decoded.operand == FEATURE) {
            arrays.operand = tile.values + step->feature * tile.stride;
        } else if (decoded.operand == LOADED_FEATURE) {
            arrays.accumulator = tile.values + step->feature * tile.stride;
            if (!step->affine && at + 1 < code->length) {
                continue;
            }
        }
        decoded.run(&arrays, step);
        arrays.accumulator = arrays.result;
    }
}
