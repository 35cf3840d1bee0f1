// Conversion between any two types of element.
#pragma once

#include "armgemm.h"

// Converts `count` adjacent elements. Integers wrap, a fraction is dropped, and a real is rounded
// to the nearest. Only 0 and 1 may become bool.
void ag_cast(char *to, ag_type to_type, const char *from, ag_type from_type, int64_t count);
