// A tile is a rectangle of sums that stays in registers: a few rows (pixels), each of a few vectors
// of columns (channels). It is an array in which vector v of row r has the index r * vectors + v.
#pragma once

#include "kernels/vectors.h"

enum { MAX_TILE_VECTORS = 4 };  // in a row of any kernel's tile

// All but `last_lanes` must be constants after inlining.
typedef struct tile_shape {
    int rows, vectors;
    int last_lanes;  // how many lanes of each row's last vector are to be stored
    // Store the rows in reverse. A partial tile points its unused rows at the last valid row, whose
    // own store then overwrites them. That spares a branch for each row.
    bool last_row_first;
} tile_shape;

INLINE int lanes_of(tile_shape shape, int vector) {
    return vector == shape.vectors - 1 ? shape.last_lanes : LANES;
}

// The row that is stored at the given turn, counting from 0.
INLINE int row_in_turn(tile_shape shape, int turn) {
    return shape.last_row_first ? shape.rows - 1 - turn : turn;
}

// Stores row r at out + offsets[r].
INLINE void store_tile(const vec *values, tile_shape shape, char *out, const int64_t *offsets) {
    EACH (turn, shape.rows) {
        int r = row_in_turn(shape, turn);
        char *row = (char *)opaque(out + offsets[r]);
        EACH (v, shape.vectors) {
            store_lanes(row + v * VECTOR_BYTES, values[r * shape.vectors + v], lanes_of(shape, v));
        }
    }
}
