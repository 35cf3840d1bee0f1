// From int32 sums to bytes, on any instruction set.
#pragma once

#include "kernels/rounding.h"

enum { USES_SMALL_SUMS = false };

typedef ag_epilogue requantizer;

INLINE requantizer requantizer_of(const ag_epilogue *epilogue) { return *epilogue; }

// Stores row r of a tile at out + offsets[r].
INLINE void requantize(const ivec *sums, tile_shape shape, const vec *multipliers,
                       const requantizer *given, char *out, const int64_t *offsets) {
    const requantizer how = *given;
    EACH (turn, shape.rows) {
        int r = row_in_turn(shape, turn);
        ivec rounded[4];
        EACH (v, shape.vectors) {
            rounded[v] = round_within(vec_of_integers(sums[r * shape.vectors + v]) * multipliers[v],
                                      how.low, how.high);
        }
        ivec_store_bytes(out + offsets[r], rounded, shape.vectors, shape.last_lanes,
                         how.zero_point);
    }
}
