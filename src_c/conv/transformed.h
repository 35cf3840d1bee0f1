// A filter's weights in the Winograd domain. They are built on first use, and the filter keeps the
// two that it used last.
#pragma once

#include "conv/filter.h"
#include "conv/tiling.h"

enum { AG_KEPT_TRANSFORMS = 2 };

typedef struct ag_transformed ag_transformed;

// Gives weights that stay alive until they are released.
ag_status ag_acquire_transformed(ag_filter *filter, const ag_tiling *tiling, ag_transformed **held);
void ag_release_transformed(ag_filter *filter, ag_transformed *held);
void ag_free_transformed(ag_filter *filter);

// The filters of a group come in chunks of this many, which go through all points together.
int64_t ag_chunk_filters(void);
// One chunk: for each point in turn, a packed matrix whose rows are (phase, channel).
const char *ag_transformed_chunk(const ag_transformed *weights, int64_t group, int64_t first);

// The rows of such a matrix for one phase.
static inline int64_t ag_point_depth(const ag_filter *filter) {
    const ag_kernels *kernels = ag_winograd_kernels(filter);
    return kernels->term == kernels->word ? filter->channels : filter->channels / 2;
}

// Makes one panel of a 3x3 integer filter, whose points are `point_bytes` apart.
void ag_transform_integers(const ag_filter *filter, int64_t group, int64_t first, char *panel,
                           int64_t point_bytes);
