#include "gemm/requantizing.h"

#include <math.h>

#include "tensor/types.h"

ag_epilogue ag_requantizing(const ag_quantization *quantization, const ag_activation *activation,
                            ag_type result) {
    const bool clips = activation->kind == AG_CLIP;
    AG_ASSERT(clips || activation->kind == AG_IDENTITY);
    ag_epilogue epilogue = {.low = clips ? activation->low : -INFINITY,
                            .high = clips ? activation->high : INFINITY,
                            .zero_point = quantization->output_zero_point};
    if (!quantization->requantizes) return epilogue;
    // The kernels clamp and then round, which is the same as clamping at the rounded bounds.
    const float lowest = (float)(ag_min_byte(result) - epilogue.zero_point);
    epilogue.low = fminf(fmaxf(epilogue.low / quantization->output_scale, lowest), lowest + 255);
    epilogue.high = fminf(fmaxf(epilogue.high / quantization->output_scale, lowest), lowest + 255);
    return epilogue;
}
