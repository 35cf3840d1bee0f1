// The packed weights of one plain convolution.
#pragma once

#include "kernels/table.h"
#include "tensor/image.h"

// Plain weights: one group's are an image with axes (kernel row, kernel column, channel, filter).
typedef struct ag_weights {
    ag_image group;
    int64_t groups, group_stride;
} ag_weights;

typedef struct ag_filter {
    ag_size2d size;
    int64_t groups, channels, filters;  // the last two are those of one group
    bool depthwise;                     // packed for the depthwise kernel, not for the GEMM
    bool finite;                        // of depthwise weights: zero padding adds exactly nothing
    char *packed;
    float *bias;                         // each filter's, then a vector of zeros
    struct ag_transformed *transformed;  // see transformed.h
} ag_filter;

// `bias` is a checked tensor, or NULL. A filter that failed, or is all zeros, may still be freed.
ag_status ag_filter_init(ag_filter *filter, const ag_weights *weights, const ag_tensor *bias);
void ag_filter_unpack(const ag_filter *filter, const ag_weights *weights);
void ag_filter_free(ag_filter *filter);

// The terms of one output's sum.
static inline int64_t ag_filter_depth(const ag_filter *filter) {
    return filter->size.height * filter->size.width * filter->channels;
}

// The packed GEMM weights of `group`, from a filter at which a panel starts.
char *ag_filter_panels(const ag_filter *filter, int64_t group, int64_t first);
