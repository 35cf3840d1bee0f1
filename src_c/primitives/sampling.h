// What the primitives that read a tensor between its elements share.
#pragma once

#include <stdint.h>

// The choices of an attribute that is an ag_interpolation.
const char *ag_interpolation_name(int64_t index);
