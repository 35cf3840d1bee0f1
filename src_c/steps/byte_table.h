// An expression of one tensor of bytes has only 256 values, so it can be looked up. That serves a
// quantized activation, and requantizing.
#pragma once

#include "runtime/region.h"
#include "steps/program.h"

typedef struct ag_byte_table {
    uint8_t *values;  // NULL if there is no table
    int input;        // its place among the step's views
} ag_byte_table;

// Makes a table, by running the program, if that takes one tensor of bytes and known numbers to
// bytes, and if a table would be quicker.
ag_status ag_tabulate(ag_byte_table *table, const ag_program *program, const ag_view *views,
                      ag_region *region);
// False, with nothing done, if there is no table, or if the input repeats along the block's rows.
bool ag_look_up(const ag_byte_table *table, const ag_block *block, const ag_block_rows *rows);
