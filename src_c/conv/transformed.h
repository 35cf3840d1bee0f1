// A filter's weights in the Winograd domain. They are built on first use, and the filter keeps the
// two that it used last.
#pragma once

#include "conv/filter.h"
#include "conv/tiling.h"

typedef struct ag_transformed ag_transformed;

// Gives weights that stay alive until they are released.
ag_status ag_acquire_transformed(ag_filter *filter, const ag_tiling *tiling, ag_transformed **held);
void ag_release_transformed(ag_filter *filter, ag_transformed *held);
void ag_free_transformed(ag_filter *filter);

// The filters of a group come in chunks of this many, which go through all points together.
int64_t ag_chunk_filters(void);
// One chunk: for each point in turn, a packed matrix whose rows are (phase, channel).
const char *ag_transformed_chunk(const ag_transformed *weights, int64_t group, int64_t first);
