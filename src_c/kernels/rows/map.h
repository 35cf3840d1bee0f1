// The loops of the kernels that work on rows element by element.
#pragma once

#include "kernels/math/polynomial.h"
#include "kernels/rows/input.h"

// The header that includes this one defines it. `x` has a vector of each input.
INLINE vec apply_elementwise(ag_elementwise function, const vec x[AG_MAX_ROW_INPUTS]);

INLINE void map_step(int64_t offset, int lanes, ag_elementwise function, int inputs, int vectors,
                     const row_input *in, char *out) {
    vec x[BATCH][AG_MAX_ROW_INPUTS] = {0};
    EACH (i, inputs) {
        const char *at = in[i].at + (offset & in[i].mask);
        EACH (v, vectors) x[v][i] = load_lanes(at + v * VECTOR_BYTES, lanes);
    }
    EACH (v, vectors) {
        store_lanes(out + offset + v * VECTOR_BYTES, apply_elementwise(function, x[v]), lanes);
    }
}

INLINE void map_rows(const ag_rows *given, ag_elementwise function, int inputs) {
    AG_ASSERT(given->data[inputs]);
    // These are common, and so short that a loop around one vector would cost more than they do.
    const bool in_batches = function == AG_ELEMENTWISE_ADD || function == AG_ELEMENTWISE_MULTIPLY ||
                            function == AG_ELEMENTWISE_MULTIPLY_ADD ||
                            function == AG_ELEMENTWISE_RELU || function == AG_ELEMENTWISE_CLIP ||
                            function == AG_ELEMENTWISE_PRELU || function == AG_ELEMENTWISE_SUBTRACT;
    const ag_rows rows = *given;  // a copy, so that the stores cannot alias it
    const int64_t bulk = in_batches ? rows.width & -(BATCH * LANES) : 0;
    for (int64_t row = 0; row < rows.count; row++) {
        vec copies[AG_MAX_ROW_INPUTS][BATCH];
        row_input in[AG_MAX_ROW_INPUTS];
        EACH (i, inputs) {
            const char *start = rows.data[i + 1] + row * rows.strides[i + 1];
            in[i] = row_input_at(start, rows.repeated[i + 1], copies[i], BATCH);
        }
        char *out = rows.data[0] + row * rows.strides[0];
        for (int64_t offset = 0; offset < bulk * ELEMENT_BYTES; offset += BATCH * VECTOR_BYTES) {
            map_step(offset, LANES, function, inputs, BATCH, in, out);
        }
        EACH (i, inputs) in[i].at += bulk * ELEMENT_BYTES & in[i].mask;
        EACH_VECTOR(rows.width - bulk, map_step, function, inputs, 1, in,
                    out + bulk * ELEMENT_BYTES);
    }
}
