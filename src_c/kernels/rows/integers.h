// Arithmetic on rows of uint8, int32 or int64, casts among integers, and tables of bytes.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/masks.h"

// ---- Arithmetic

// Even the scalar kernels must hold an int64.
enum { INTEGER_BYTES = LANES == 1 ? 8 : VECTOR_BYTES };

typedef uint8_t uint8_lanes __attribute__((vector_size(INTEGER_BYTES)));
typedef uint32_t uint32_lanes __attribute__((vector_size(INTEGER_BYTES)));
typedef uint64_t uint64_lanes __attribute__((vector_size(INTEGER_BYTES)));
typedef int32_t int32_lanes __attribute__((vector_size(INTEGER_BYTES)));
typedef int64_t int64_lanes __attribute__((vector_size(INTEGER_BYTES)));
typedef uint64_lanes any_lanes;

// Applies an operator to lanes of `bytes` each. Arithmetic is unsigned, so that it wraps.
#define IN_LANES(bytes, wide, a, operator, b)                                      \
    ((bytes) == 1   ? (any_lanes)((uint8_lanes)(a) operator(uint8_lanes)(b))       \
     : (bytes) == 4 ? (any_lanes)((wide##32_lanes)(a) operator(wide##32_lanes)(b)) \
                    : (any_lanes)((wide##64_lanes)(a) operator(wide##64_lanes)(b)))

// `mask` has all ones or all zeros in each lane.
INLINE any_lanes choose(any_lanes mask, any_lanes chosen, any_lanes other) {
    return (chosen & mask) | (other & ~mask);
}

// The element at `from`, in every lane.
INLINE any_lanes repeat_integer(const char *from, int bytes) {
    if (bytes == 1) return (any_lanes)((uint8_lanes){0} + *(const uint8_t *)from);
    if (bytes == 4) return (any_lanes)((uint32_lanes){0} + *(const uint32_t *)from);
    return (any_lanes){0} + *(const uint64_t *)from;
}

INLINE any_lanes apply_integerwise(ag_integerwise function, int bytes, const any_lanes *x) {
    const any_lanes zero = {0};
    const any_lanes one = IN_LANES(bytes, uint, zero, -, ~zero);
    const any_lanes less = IN_LANES(bytes, int, x[0], <, x[1]);
    switch (function) {
    case AG_INTEGERWISE_ADD: return IN_LANES(bytes, uint, x[0], +, x[1]);
    case AG_INTEGERWISE_SUBTRACT: return IN_LANES(bytes, uint, x[0], -, x[1]);
    case AG_INTEGERWISE_MULTIPLY: return IN_LANES(bytes, uint, x[0], *, x[1]);
    case AG_INTEGERWISE_MINIMUM: return choose(less, x[0], x[1]);
    case AG_INTEGERWISE_MAXIMUM: return choose(less, x[1], x[0]);
    case AG_INTEGERWISE_AND: return x[0] & x[1];
    case AG_INTEGERWISE_OR: return x[0] | x[1];
    case AG_INTEGERWISE_XOR: return x[0] ^ x[1];
    case AG_INTEGERWISE_EQUAL: return IN_LANES(bytes, int, x[0], ==, x[1]) & one;
    case AG_INTEGERWISE_NOT_EQUAL: return ~IN_LANES(bytes, int, x[0], ==, x[1]) & one;
    case AG_INTEGERWISE_LESS: return less & one;
    case AG_INTEGERWISE_LESS_EQUAL: return ~IN_LANES(bytes, int, x[1], <, x[0]) & one;
    case AG_INTEGERWISE_WHERE: return choose(IN_LANES(bytes, int, x[0], ==, zero), x[2], x[1]);
    }
    AG_UNREACHABLE();
}

// Whole vectors of a row. An input is read at `at + (offset & mask)`, as a row_input is.
typedef struct integer_run {
    char *out;
    const char *at[AG_MAX_ROW_INPUTS];
    int64_t masks[AG_MAX_ROW_INPUTS];
    int64_t length;  // in bytes
} integer_run;

INLINE void map_integers(ag_integerwise function, int inputs, int bytes, integer_run run) {
    for (int64_t offset = 0; offset < run.length; offset += INTEGER_BYTES) {
        any_lanes x[AG_MAX_ROW_INPUTS];
        EACH (i, inputs) __builtin_memcpy(&x[i], run.at[i] + (offset & run.masks[i]), sizeof *x);
        const any_lanes y = apply_integerwise(function, bytes, x);
        __builtin_memcpy(run.out + offset, &y, sizeof y);
    }
}

#define INTEGERWISE_CASE(name, inputs)                                        \
    case AG_INTEGERWISE_##name:                                               \
        if (bytes == 1) map_integers(AG_INTEGERWISE_##name, inputs, 1, *run); \
        if (bytes == 4) map_integers(AG_INTEGERWISE_##name, inputs, 4, *run); \
        if (bytes == 8) map_integers(AG_INTEGERWISE_##name, inputs, 8, *run); \
        return;

OUTLINE void run_integers(ag_integerwise function, int bytes, const integer_run *run) {
    switch (function) { AG_INTEGERWISE_FUNCTIONS(INTEGERWISE_CASE) }
    AG_UNREACHABLE();
}

// The end of a row goes through vectors on the stack.
static void integerwise(ag_integerwise function, int bytes, const ag_rows *rows) {
    AG_ASSERT(bytes == 1 || bytes == 4 || bytes == 8);
    const int64_t whole = rows->width * bytes & -(int64_t)INTEGER_BYTES;
    const size_t rest = (size_t)(rows->width * bytes - whole);
    for (int64_t row = 0; row < rows->count; row++) {
        char *out = rows->data[0] + row * rows->strides[0];
        any_lanes copies[AG_MAX_ROW_INPUTS] = {0};
        any_lanes last;
        integer_run run = {.out = out, .length = whole};
        integer_run end = {.out = (char *)&last, .length = INTEGER_BYTES};
        for (int i = 0; i < AG_MAX_ROW_INPUTS && rows->data[1 + i]; i++) {
            const char *start = rows->data[1 + i] + row * rows->strides[1 + i];
            const bool repeated = rows->repeated[1 + i];
            end.at[i] = (const char *)&copies[i];
            run.at[i] = repeated ? end.at[i] : start;
            run.masks[i] = repeated ? 0 : -1;
            if (repeated) {
                copies[i] = repeat_integer(start, bytes);
            } else if (rest) {
                __builtin_memcpy(&copies[i], start + whole, rest);
            }
        }
        run_integers(function, bytes, &run);
        if (!rest) continue;
        run_integers(function, bytes, &end);
        __builtin_memcpy(out + whole, &last, rest);
    }
}

// ---- Casts

enum { CAST_RUN = LANES == 16 ? 64 : 4 * LANES };

// Compilers turn the inner loop into vectors, as its length is fixed and its arrays are apart.
#define CAST_LOOP(name, to_type, from_type)                                                  \
    OUTLINE void name(to_type *restrict to, const from_type *restrict from, int64_t count) { \
        int64_t done = 0;                                                                    \
        for (; done + CAST_RUN <= count; done += CAST_RUN) {                                 \
            for (int i = 0; i < CAST_RUN; i++) to[done + i] = (to_type)from[done + i];       \
        }                                                                                    \
        for (; done < count; done++) to[done] = (to_type)from[done];                         \
    }

// Each pair that has a loop. An integer wraps, so the sign of the result's type does not matter.
#define CAST_PAIRS(F)                        \
    F(AG_INT32, uint32_t, AG_UINT8, uint8_t) \
    F(AG_INT64, uint64_t, AG_UINT8, uint8_t) \
    F(AG_INT32, uint32_t, AG_INT8, int8_t)   \
    F(AG_INT64, uint64_t, AG_INT8, int8_t)   \
    F(AG_UINT8, uint8_t, AG_INT32, int32_t)  \
    F(AG_INT64, uint64_t, AG_INT32, int32_t) \
    F(AG_UINT8, uint8_t, AG_INT64, int64_t)  \
    F(AG_INT32, uint32_t, AG_INT64, int64_t) \
    F(AG_FLOAT32, float, AG_INT64, int64_t)  \
    F(AG_FLOAT32, float, AG_FLOAT64, double) \
    F(AG_FLOAT64, double, AG_FLOAT32, float)

#define DEFINE_CAST(to_tag, to_c, from_tag, from_c) CAST_LOOP(to_c##_of_##from_c, to_c, from_c)
CAST_PAIRS(DEFINE_CAST)

#define TRY_CAST(to_tag, to_c, from_tag, from_c)                     \
    if (to_type == to_tag && from_type == from_tag) {                \
        to_c##_of_##from_c((to_c *)to, (const from_c *)from, count); \
        return true;                                                 \
    }

static bool cast(char *to, ag_type to_type, const char *from, ag_type from_type, int64_t count) {
    CAST_PAIRS(TRY_CAST)
    return false;
}

INLINE void truncate_step(int64_t offset, int lanes, char *to, const char *from, ivec *all_fit) {
    const vec x = load_lanes(from + offset, lanes);
    const ivec fits = MASK(vec_abs(x) < 0x1p31f);
    *all_fit &= fits;
    store_lanes(to + offset, vec_of_bits(ivec_of_reals(masked(x, fits))), lanes);
}

static bool truncate_floats(int32_t *to, const float *from, int64_t count) {
    ivec all_fit = ivec_splat(-1);
    EACH_VECTOR(count, truncate_step, (char *)to, (const char *)from, &all_fit);
    return !ivec_any(~all_fit);
}
