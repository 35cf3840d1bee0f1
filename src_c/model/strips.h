// Finds the steps that should run as chains.
#pragma once

#include "steps/builder.h"

// The steps must be prepared, and the buffers have their lifetimes, which this may lengthen.
ag_status ag_find_chains(ag_builder *builder);
