// The types in which scatters combine, scans accumulate and rankings compare. Each of the others
// fits one of these, and the compiler casts it.
#pragma once

#include "tensor/types.h"

static inline bool ag_is_wide(ag_type type) {
    return type == AG_FLOAT32 || type == AG_FLOAT64 || type == AG_INT64 || type == AG_UINT64;
}
