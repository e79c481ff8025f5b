/* The accumulator machine on the GPU. A warp runs one program, so its lanes never diverge, and each
 * lane keeps several rows in registers, which share the cost of decoding an instruction. */
#ifndef EVOLVD_CUDA_INTERPRET_CUH
#define EVOLVD_CUDA_INTERPRET_CUH

#include "gp.cuh"

#include <cstddef>

namespace ev {

/* Unrolled, so that arrays stay in registers. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `row` is declared here */
#define EV_EACH_ROW(row, count) _Pragma("unroll") for (unsigned row = 0; row < (count); row++)

namespace step {

/* The quick reciprocal would leave x / x a rounding error short of 1, which bins can see. */
__device__ inline float DIV(float a, float b) {
    float quotient;
    asm("{ .reg .pred one;"
        "  setp.eq.ftz.f32 one, %2, 0.0;"
        "  setp.eq.or.ftz.f32 one, %1, %2, one;"
        "  div.approx.ftz.f32 %0, %1, %2;"
        "  selp.f32 %0, 1.0, %0, one; }"
        : "=f"(quotient)
        : "f"(a), "f"(b));
    return quotient;
}

__device__ inline float SQRT(float a) {
    float root;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(fabsf(a)));
    return root;
}

// clang-format off
__device__ inline float ADD(float a, float b) { return a + b; }
__device__ inline float SUB(float a, float b) { return a - b; }
__device__ inline float SUB_FROM(float a, float b) { return b - a; }
__device__ inline float MUL(float a, float b) { return a * b; }
__device__ inline float DIV_INTO(float a, float b) { return DIV(b, a); }
__device__ inline float MIN(float a, float b) { return fminf(a, b); }
__device__ inline float MAX(float a, float b) { return fmaxf(a, b); }
__device__ inline float KEEP(float a) { return a; }
__device__ inline float ABS(float a) { return fabsf(a); }
__device__ inline float SQUARE(float a) { return a * a; }
__device__ inline float CUBE(float a) { return a * a * a; }
__device__ inline float FOURTH(float a) { return (a * a) * (a * a); }
__device__ inline float LOG(float a) { return a == 0 ? 0 : __logf(fabsf(a)); }
__device__ inline float EXP(float a) { return __expf(a > 80 ? 80 : a); }
__device__ inline float SIN(float a) { return __sinf(a); }
__device__ inline float COS(float a) { return __cosf(a); }
__device__ inline float TANH(float a) { return tanhf(a); }
// clang-format on

} // namespace step

/* One lane's rows of one value. */
template <unsigned Rows> struct alignas(16) lane_values {
    float at[Rows];

    __device__ void load(const float *lane_start, uint32_t feature) {
        const auto *column =
            reinterpret_cast<const float4 *>(lane_start + size_t{feature} * tile_rows);
        EV_EACH_ROW(part, Rows / 4) {
            float4 four = __ldg(column + part * warp_lanes);
            at[4 * part] = four.x;
            at[4 * part + 1] = four.y;
            at[4 * part + 2] = four.z;
            at[4 * part + 3] = four.w;
        }
    }

    /* As arithmetic. Given plain moves, the compiler adds more of them to every instruction. */
    __device__ void copy(const lane_values &other) {
        EV_EACH_ROW(row, Rows) {
            asm volatile("mul.ftz.f32 %0, %1, 1.0;" : "=f"(at[row]) : "f"(other.at[row]));
        }
    }

    __device__ void fill(float value) {
        EV_EACH_ROW(row, Rows) {
            at[row] = value;
        }
    }
};

/* An ev_instruction, fetched with one load. */
struct fetched_instruction {
    uint4 words;

    // clang-format off
    __device__ unsigned opcode() const { return words.x & 0xffU; }
    __device__ unsigned slot() const { return (words.x >> 8U) & 0xffU; }
    __device__ bool affine() const { return (words.x & 0xff0000U) != 0; }
    __device__ uint32_t feature() const { return words.y; }
    __device__ float constant() const { return __uint_as_float(words.y); }
    __device__ float scale() const { return __uint_as_float(words.z); }
    __device__ float shift() const { return __uint_as_float(words.w); }
    // clang-format on
};
static_assert(sizeof(ev_instruction) == sizeof(uint4) && offsetof(ev_instruction, slot) == 1 &&
              offsetof(ev_instruction, affine) == 2 && offsetof(ev_instruction, scale) == 8);

/* The program's outputs for this lane's first `Rows` rows of the tile. */
template <unsigned Rows>
__device__ __forceinline__ lane_values<Rows> interpret(const ev_instruction *code, unsigned length,
                                                       const float *tile) {
    const float *lane_start = tile + 4 * lane_index();
    lane_values<Rows> value;
    /* Slot 0 is in registers. It is free whenever another slot is saved to or used, so the others,
     * which are in memory, pass through it. */
    lane_values<Rows> saved;
    lane_values<Rows> deeper[EV_MACHINE_SLOTS - 1];
    const auto *next = reinterpret_cast<const uint4 *>(code);
    fetched_instruction ahead{*next};
#pragma unroll 1
    for (; length > 0; length--) {
        const fetched_instruction now = ahead;
        ahead.words = *++next;
        if (now.slot() != 0) {
            if (now.opcode() <= EV_STEP_PUSH_CONSTANT) {
                deeper[now.slot() - 1] = value;
            } else {
                saved = deeper[now.slot() - 1];
            }
        }
#define EV_APPLY(expression)        \
    EV_EACH_ROW(row, Rows) {        \
        value.at[row] = expression; \
    }                               \
    break;
#define EV_BINARY_CASES(id)                                \
    case EV_STEP_##id##_FEATURE: {                         \
        lane_values<Rows> operand;                         \
        operand.load(lane_start, now.feature());           \
        EV_APPLY(step::id(value.at[row], operand.at[row])) \
    }                                                      \
    case EV_STEP_##id##_CONSTANT:                          \
        EV_APPLY(step::id(value.at[row], now.constant()))  \
    case EV_STEP_##id##_SAVED:                             \
        EV_APPLY(step::id(value.at[row], saved.at[row]))
#define EV_UNARY_CASE(id) \
    case EV_STEP_##id:    \
        EV_APPLY(step::id(value.at[row]))
        switch (now.opcode()) {
        case EV_STEP_PUSH_FEATURE:
            saved.copy(value);
            [[fallthrough]];
        case EV_STEP_LOAD_FEATURE:
            value.load(lane_start, now.feature());
            break;
        case EV_STEP_PUSH_CONSTANT:
            saved.copy(value);
            [[fallthrough]];
        case EV_STEP_LOAD_CONSTANT:
            value.fill(now.constant());
            break;
            EV_BINARY_STEPS(EV_BINARY_CASES)
            EV_UNARY_STEPS(EV_UNARY_CASE)
        default:
            __builtin_unreachable();
        }
#undef EV_APPLY
#undef EV_BINARY_CASES
#undef EV_UNARY_CASE
        if (now.affine()) {
            EV_EACH_ROW(row, Rows) {
                value.at[row] = fmaf(value.at[row], now.scale(), now.shift());
            }
        }
    }
    return value;
}

} // namespace ev
#endif
