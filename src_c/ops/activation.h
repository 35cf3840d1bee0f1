#pragma once

#include "armgemm.h"

// Checks `given`, which may be NULL, and restates ReLU and ReLU6 as AG_CLIP.
ag_status ag_resolve_activation(const ag_activation *given, ag_activation *resolved);
