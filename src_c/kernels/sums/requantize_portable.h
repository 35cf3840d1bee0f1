// Requantizing on any instruction set: an int32 sum becomes the byte
// round(clamp(sum * multiplier)) + zero_point. This header also defines the "requantizer"
// component, which sums/i32.h builds on.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/math/rounding.h"
#include "kernels/sums/tile.h"

#define PROVIDES_REQUANTIZE

// For ag_kernels.uses_small_sums.
enum { USES_SMALL_SUMS = false };

// What is worked out from an epilogue once, for all tiles.
typedef ag_epilogue requantizer;

INLINE requantizer requantizer_of(const ag_epilogue *epilogue) {
    AG_ASSERT(epilogue->sum_form == AG_PLAIN_SUMS);
    return *epilogue;
}

// Stores the bytes of row r of a tile at out + offsets[r]. Its first column is `channel`.
INLINE void requantize(const ivec *sums, tile_shape shape, const float *all_multipliers,
                       int64_t channel, const requantizer *given, char *out,
                       const int64_t *offsets) {
    const requantizer how = *given;  // a copy, so that the stores cannot alias it
    vec multipliers[MAX_TILE_VECTORS];
    EACH (v, shape.vectors) multipliers[v] = vec_load(all_multipliers + channel + v * LANES);
    EACH (turn, shape.rows) {
        int r = row_in_turn(shape, turn);
        ivec rounded[MAX_TILE_VECTORS];
        EACH (v, shape.vectors) {
            rounded[v] = round_within(vec_of_integers(sums[r * shape.vectors + v]) * multipliers[v],
                                      how.low, how.high);
        }
        ivec_store_bytes(out + offsets[r], rounded, shape.vectors, shape.last_lanes,
                         how.zero_point);
    }
}
