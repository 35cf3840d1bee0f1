// kernels/vectors.h, for the kernels that are written for lanes of float32 only.
//
// Needs: a float32 vocabulary.
#pragma once

#ifndef PROVIDES_F32_VECTORS
#error "include a float32 vocabulary first, such as simd/neon.h"
#endif

#include "kernels/vectors.h"

_Static_assert(ELEMENT_BYTES == sizeof(float), "these kernels count four bytes to an element");
