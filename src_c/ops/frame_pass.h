// The one pass from frames to a network's input. Each task makes a band of rows of one result.
#pragma once

#include "ops/frame_fit.h"
#include "ops/frame_source.h"
#include "runtime/pool.h"

typedef struct ag_frame_schedule {
    // From inference.
    ag_frame_options options;
    ag_layout layout;
    ag_frame_axis y, x;
    // The tensors.
    ag_frame_source source;
    const char *frame;
    ag_image out;
    // From ag_prepare_frame_pass.
    ag_line_method method;
    int64_t line_width;  // see kernels/frame_table.h
    int64_t row_width;   // the result's width, in whole vectors
    int64_t pairs;       // of pixels in a column's filter
    int64_t slots;       // for the lines that a task keeps
    bool interleaved;    // the result's channels are closer together than its pixels
    bool writes_in_place;
    int64_t bands;  // of each result
    // Offsets in a task's scratch.
    struct {
        int64_t offsets, places, odd, fractions, weights;
        int64_t staging, lines, sums, blended, row, fill;
    } at;
    ag_job job;
} ag_frame_schedule;

void ag_prepare_frame_pass(ag_frame_schedule *schedule);
