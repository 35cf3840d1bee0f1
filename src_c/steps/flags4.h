// Comparisons of floats4, for the searches that branch on them. A true lane has all its bits set.
#pragma once

#include <stdbool.h>
#include <string.h>

#include "simd/compiler.h"

typedef int32_t flags4 __attribute__((vector_size(16)));

INLINE bool ag_any_lane(flags4 flags) {
    uint64_t halves[2];
    memcpy(halves, &flags, sizeof halves);
    return halves[0] | halves[1];
}
