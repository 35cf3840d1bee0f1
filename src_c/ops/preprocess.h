// Frames: the checks of their options, and the three steps of preprocessing.
#pragma once

#include "ops/frame_pass.h"

// The result for one frame of any size, which has rank 3. A batch adds its own first axis.
ag_status ag_describe_preprocessed(const ag_frame_options *options, ag_type type, ag_layout layout,
                                   ag_tensor *out);

// As ag_preprocess_infer. It also starts the schedule.
ag_status ag_infer_preprocess(ag_frame_schedule *schedule, const ag_tensor *frame,
                              const ag_frame_options *options, ag_type type, ag_layout layout,
                              ag_tensor *out);
// `out` may have any strides, and may be float16 where float32 was inferred.
void ag_prepare_preprocess(ag_frame_schedule *schedule, const ag_tensor *frame,
                           const ag_tensor *out);
ag_status ag_execute_preprocess(const ag_frame_schedule *schedule, const ag_tensor *frame,
                                const ag_tensor *out);
