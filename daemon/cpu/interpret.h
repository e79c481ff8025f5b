/* The accumulator machine on the CPU. Each instruction sweeps a tile of rows that stays in the
 * first-level cache, so decoding it costs next to nothing. */
#ifndef EVOLVD_CPU_INTERPRET_H
#define EVOLVD_CPU_INTERPRET_H

#include "cpu/simd.h"
#include "scoring/machine.h"

enum { EV_TILE_ROWS = 1024, EV_ROW_MULTIPLE = 4 * EV_MAX_LANES };

static inline size_t ev_padded_rows(size_t rows) {
    return (rows + EV_ROW_MULTIPLE - 1) / EV_ROW_MULTIPLE * EV_ROW_MULTIPLE;
}

typedef struct ev_tile {
    const float *values; /* values[feature * stride + row] */
    size_t stride;
    size_t rows; /* a multiple of EV_ROW_MULTIPLE, up to EV_TILE_ROWS */
} ev_tile;

typedef struct ev_code {
    size_t length;
    ev_instruction instructions[EV_PROGRAM_MAX_NODES];
} ev_code;

static inline bool ev_code_compile(ev_program program, size_t features, ev_code *code,
                                   ev_error *error) {
    code->length = ev_machine_compile(program, features, code->instructions, error);
    return code->length > 0;
}

typedef void ev_interpreter(const ev_code *code, ev_tile tile, float *outputs);
EV_SIMD_DECLARE(ev_interpreter, ev_interpret);

#endif
