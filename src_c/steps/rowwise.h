// The step that computes on whole rows: softmax, normalization and reductions.
#pragma once

#include "steps/builder.h"
#include "steps/functions.h"

typedef struct ag_rowwise_options {
    const char *name;
    ag_row_loop *loop;  // which takes the inputs' own type; if NULL, `kernel` takes float32
    ag_rowwise kernel;
    bool gives_logarithm;  // of a softmax
    float epsilon;         // these two are as in ag_rows
    float divisor;
} ag_rowwise_options;

// Whether the step would go down the columns of `x`, where they lie, however long they are.
bool ag_reads_columns(const ag_rowwise_options *options, const ag_view *x);
// The order of memory for a result with the shape of `x`, whose last axis is its rows.
ag_axes ag_order_for_rows(const ag_view *x);
// `views` are the result, x, and any other inputs. They have one shape, whose last axis is the
// rows. So the result of a reduction is broadcast along that.
void ag_emit_rowwise(ag_builder *builder, const ag_rowwise_options *options, const ag_view *views,
                     int count);
