// Lets an integer layer do the work of the map that follows it, while each block is in cache.
#pragma once

#include "steps/builder.h"

// Removes each map that looks up a layer's bytes in a table or adds a residual to them, if it alone
// reads them. The results keep their bits. It comes after ag_elide_copies, and before the
// steps are prepared.
ag_status ag_fuse_post_ops(ag_builder *builder);
