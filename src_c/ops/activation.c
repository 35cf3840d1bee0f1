#include "ops/activation.h"

#include <math.h>

#include "runtime/error.h"

ag_status ag_resolve_activation(const ag_activation *given, ag_activation *resolved) {
    *resolved = given ? *given : (ag_activation){.kind = AG_IDENTITY};
    // With no `default`, the compiler asks for a case here when a kind is added.
    switch (resolved->kind) {
    case AG_RELU: *resolved = (ag_activation){AG_CLIP, .low = 0, .high = INFINITY}; return AG_OK;
    case AG_RELU6: *resolved = (ag_activation){AG_CLIP, .low = 0, .high = 6}; return AG_OK;
    case AG_CLIP:
        AG_REQUIRE(resolved->low <= resolved->high,
                   "the activation clips to [%g, %g], but low must be at most high", resolved->low,
                   resolved->high);
        return AG_OK;
    case AG_LEAKY_RELU:
        AG_REQUIRE(isfinite(resolved->slope), "the activation's slope must be finite, not %g",
                   resolved->slope);
        return AG_OK;
    case AG_IDENTITY:
    case AG_HARDSWISH:
    case AG_SILU:
    case AG_SIGMOID:
    case AG_GELU: return AG_OK;
    }
    return ag_fail(AG_INVALID_VALUE, "the kind of activation is %d, which is no ag_activation_kind",
                   (int)resolved->kind);
}
