// What the float transforms share: their points, and the steps in which they go along the channels.
//
// Needs: a vector vocabulary.
#pragma once

#include "kernels/vectors.h"

#ifdef PROVIDES_F16_VECTORS
#define POINT_PAIRS ag_float16_pairs
enum { MAX_POINTS = AG_MAX_HALF_POINTS, MAX_OUTPUTS = AG_MAX_HALF_OUTPUTS };
#else
#define POINT_PAIRS ag_float32_pairs
enum { MAX_POINTS = AG_MAX_POINTS, MAX_OUTPUTS = AG_MAX_OUTPUTS };
#endif

INLINE float pair_of(int points, int pair) { return POINT_PAIRS[points][pair]; }

// Each element of a transform has an address of its own. NEON moves two vectors with one
// instruction, and has the registers to transform both.
#ifdef PROVIDES_VECTOR_PAIRS
enum { STEP_VECTORS = 2 };
#else
enum { STEP_VECTORS = 1 };
#endif

enum { STEP_LANES = STEP_VECTORS * LANES, STEP_BYTES = STEP_VECTORS * VECTOR_BYTES };

typedef vec step_values[STEP_VECTORS][AG_MAX_POINTS];

// These two move element `index` of a step. Two vectors are always whole ones.
INLINE void load_element(step_values values, int index, int vectors, int lanes, const char *from) {
    if (vectors == 1) values[0][index] = load_lanes(from, lanes);
#ifdef PROVIDES_VECTOR_PAIRS
    if (vectors == 2) vec_load_pair(from, &values[0][index], &values[1][index]);
#endif
}

INLINE void store_element(step_values values, int index, int vectors, int lanes, char *to) {
    if (vectors == 1) store_lanes(to, values[0][index], lanes);
#ifdef PROVIDES_VECTOR_PAIRS
    if (vectors == 2) vec_store_pair(to, values[0][index], values[1][index]);
#endif
}

INLINE void load_step(step_values values, int count, int vectors, int lanes, const char *from,
                      int64_t stride) {
    from = opaque(from);
    EACH (i, count) load_element(values, i, vectors, lanes, from + i * stride);
}

INLINE void store_step(step_values values, int count, int vectors, int lanes, char *to,
                       int64_t stride) {
    to = (char *)opaque(to);
    EACH (i, count) store_element(values, i, vectors, lanes, to + i * stride);
}

// As EACH_VECTOR, but calls `step(offset, lanes, vectors, ...)`.
#define EACH_STEP(width, step, ...)                                               \
    do {                                                                          \
        const int64_t whole_ = ((width) & -STEP_LANES) * ELEMENT_BYTES;           \
        int64_t offset_ = 0;                                                      \
        for (; offset_ < whole_; offset_ += STEP_BYTES) {                         \
            step(offset_, LANES, STEP_VECTORS, __VA_ARGS__);                      \
        }                                                                         \
        for (int left_ = (width) & (STEP_LANES - 1); left_ > 0; left_ -= LANES) { \
            step(offset_, left_ < LANES ? left_ : LANES, 1, __VA_ARGS__);         \
            offset_ += VECTOR_BYTES;                                              \
        }                                                                         \
    } while (0)
