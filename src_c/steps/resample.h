// The step that resamples images by tables of taps, down their rows and across their columns.
#pragma once

#include "kernels/tap_args.h"
#include "steps/step.h"

// Either may have no taps, and then leaves its axis as it is. The indices of a result lie among as
// many consecutive ones as it has taps. The tables are padded with copies of the last result's
// entries, and last as long as the plan.
typedef struct ag_resample_options {
    ag_taps down;
    ag_taps across;
} ag_resample_options;

// Its views are the result and x, both (image, row, column, channel) with adjacent channels. With
// weights each is float32 or float16. Without, they have one type, which may be any.
extern const ag_operation ag_resample_operation;
