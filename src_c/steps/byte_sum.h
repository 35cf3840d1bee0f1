// The residual sum of a quantized network, which has a kernel that keeps it in registers.
#pragma once

#include "steps/program.h"

typedef struct ag_sum_of_bytes {
    ag_byte_sum kernel;
    int addends[2];  // their places among the step's views
} ag_sum_of_bytes;

// Whether an expression dequantizes two inputs, adds them, perhaps clamps the sum, and quantizes
// it, all in one type of byte and with known scalings and bounds.
bool ag_find_sum_of_bytes(const ag_expression *expression, const ag_view *views,
                          ag_sum_of_bytes *sum);
// False, with nothing done, for a block in which an addend repeats along the rows.
bool ag_add_bytes(const ag_sum_of_bytes *sum, const ag_block *block, const ag_block_rows *rows);
