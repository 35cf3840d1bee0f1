// Removes copies, by having their sources computed where the copies would put them. That is how the
// parts of a concat, and the outputs of a model, cost nothing.
#pragma once

#include "steps/builder.h"

// It also lists the `uses` of each of the builder's buffers, in its transient region.
ag_status ag_elide_copies(ag_builder *builder);
