// What every kernel shares: the sizes of a vector, and loops over rows that end within a vector.
//
// The headers in kernels/ are templates. Each file in targets/ includes a vector vocabulary from
// simd/, and then the kernels, which are thereby compiled for that instruction set. A header that
// needs such a component from its target says so at its top, and checks for the component's
// PROVIDES_ macro. Everything else that it needs, it includes itself.
//
// Needs: a vector vocabulary.
#pragma once

#ifndef PROVIDES_VECTORS
#error "include a vector vocabulary first, such as simd/neon.h"
#endif

#include <math.h>

#include "kernels/table.h"

enum { VECTOR_BYTES = sizeof(vec), ELEMENT_BYTES = VECTOR_BYTES / LANES };
#ifdef PROVIDES_F16_VECTORS
typedef __fp16 element;
#else
typedef float element;
#endif
enum { LANES_ARE_F16 = ELEMENT_BYTES == 2 };

_Static_assert((LANES & (LANES - 1)) == 0, "kernels round to whole vectors with masks");
_Static_assert(ELEMENT_BYTES == 4 || ELEMENT_BYTES == 2, "a lane is float32 or float16");
_Static_assert(REGISTERS == 16 || REGISTERS == 32, "tiles are sized for 16 or 32 registers");

// These two move the first `lanes` lanes. On every hot path `lanes` is the constant LANES, and they
// compile to a plain load or store.
INLINE vec load_lanes(const char *from, int lanes) {
    return __builtin_constant_p(lanes) && lanes == LANES ? vec_load(from)
                                                         : vec_load_first(from, lanes);
}

INLINE void store_lanes(char *to, vec x, int lanes) {
    if (__builtin_constant_p(lanes) && lanes == LANES) {
        vec_store(to, x);
    } else {
        vec_store_first(to, x, lanes);
    }
}

// Calls `step(offset, lanes, ...)` along a row of `width` elements: for each whole vector, and then
// for the lanes that are left, if any. `offset` counts bytes from the start of the row.
#define EACH_VECTOR(width, step, ...)                                                        \
    do {                                                                                     \
        int64_t offset_ = 0;                                                                 \
        int64_t whole_ = (int64_t)((uint64_t)(width) / LANES) * VECTOR_BYTES;                \
        for (; offset_ < whole_; offset_ += VECTOR_BYTES) step(offset_, LANES, __VA_ARGS__); \
        if ((width) & (LANES - 1)) step(offset_, (int)((width) & (LANES - 1)), __VA_ARGS__); \
    } while (0)
