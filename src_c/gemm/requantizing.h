// The epilogue that turns integer sums into a quantized result.
#pragma once

#include "kernels/table.h"

// Has the bounds and the zero point, but no bias or multipliers yet. `activation` is a clip or
// none.
ag_epilogue ag_requantizing(const ag_quantization *quantization, const ag_activation *activation,
                            ag_type result);
