// Removes copies, by having their sources computed where the copies would put them. That is how the
// parts of a concat, and the outputs of a model, cost nothing.
#pragma once

#include "steps/builder.h"

// It also lists the `uses` of each of the builder's buffers, in its transient region.
ag_status ag_elide_copies(ag_builder *builder);
// Whether that found just two views of a buffer: one step writes it, and at most one other reads
// it.
bool ag_is_used_twice(const ag_buffer *buffer);
// Removes the steps whose operation has been set to NULL.
void ag_drop_cleared_steps(ag_builder *builder);
