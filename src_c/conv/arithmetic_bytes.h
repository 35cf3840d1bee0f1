// Int8 and uint8, with exact int32 sums.
#pragma once

#include "conv/arithmetic.h"

extern const ag_arithmetic ag_byte_arithmetic;
