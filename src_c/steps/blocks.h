// Cuts views of one shape and any strides into blocks of dense rows, for the row kernels. An
// operand whose elements are not adjacent along a row is staged in scratch. Where rows are very
// narrow, so is any operand with gaps or repeats, and kernels can then take a block as one row.
#pragma once

#include "kernels/row_args.h"
#include "steps/view.h"

// What blocks do with the last axis of the views.
typedef enum ag_last_axis {
    AG_CUT_ANYWHERE,
    AG_WHOLE_ROWS,     // it runs along the rows, and is never cut
    AG_WHOLE_COLUMNS,  // it runs from row to row, and is never cut
} ag_last_axis;

enum { AG_MAX_BLOCK_OPERANDS = 1 + AG_MAX_MAPPED };  // the result comes first

typedef struct ag_block_operand {
    int64_t strides[AG_VIEW_RANK];
    int64_t item_bytes;
    int64_t staged;    // where in scratch its rows are made dense, or -1
    bool has_one_row;  // which stands for all those of a block, even when it is staged
} ag_block_operand;

typedef struct ag_blocks {
    // The caller sets these.
    ag_block_operand *operands;  // room for one of each view
    int operand_count;
    ag_last_axis last_axis;
    int64_t max_elements;  // of a block, unless that must be larger to hold whole rows or columns

    int rank;
    int64_t sizes[AG_VIEW_RANK];  // along a row, across rows, then the others
    int counted[AG_VIEW_RANK];    // the axes as the index of a block counts them, fastest first
    int64_t width;                // of a block
    int64_t rows;
    int64_t count;
    int64_t scratch_bytes;
} ag_blocks;

// The views must not be empty.
void ag_cut_into_blocks(ag_blocks *blocks, const ag_view *views);

// The rows of one operand in one block.
typedef struct ag_block_rows {
    char *data;
    int64_t stride;  // from one row to the next, which may be 0
    bool repeated;   // one element stands for the whole of each row
} ag_block_rows;

typedef struct ag_block {
    int64_t width;
    int64_t count;
    char *result;  // where the result belongs, even if it is staged
} ag_block;

// Finds each operand's `rows` in block `index`, and stages the inputs. The views are those that
// were cut, or lie like them.
ag_block ag_open_block(const ag_blocks *blocks, const ag_view *views, int64_t index, char *scratch,
                       ag_block_rows *rows);
// Moves a staged result to where it belongs.
void ag_close_block(const ag_blocks *blocks, const ag_block *block, const ag_block_rows *rows);

// Makes the first `operands` of some rows of bytes into one long row, if none has gaps or repeats.
void ag_join_byte_rows(ag_rows *args, int operands);
// Fills a row with its first item.
void ag_repeat_first(char *row, int64_t item_bytes, int64_t width);

static inline void ag_set_operand(ag_rows *args, int operand, ag_block_rows rows) {
    args->data[operand] = rows.data;
    args->strides[operand] = rows.stride;
    args->repeated[operand] = rows.repeated;
}
