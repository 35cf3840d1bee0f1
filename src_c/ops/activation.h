// Checking an activation, and bringing it into the form that the kernels take.
#pragma once

#include "armgemm.h"

// ReLU and ReLU6 become clips, so no other code knows of them. `given` may be NULL, for none.
ag_status ag_resolve_activation(const ag_activation *given, ag_activation *resolved);
