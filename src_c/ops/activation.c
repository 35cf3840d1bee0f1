#include "ops/activation.h"

#include <math.h>

#include "runtime/error.h"

ag_status ag_resolve_activation(const ag_activation *given, ag_activation *resolved) {
    *resolved = given ? *given : (ag_activation){.kind = AG_IDENTITY};
    AG_TRY(ag_check_range("the kind of activation", resolved->kind, AG_IDENTITY, AG_GELU));
    if (resolved->kind == AG_RELU || resolved->kind == AG_RELU6) {
        *resolved = (ag_activation){AG_CLIP, .high = resolved->kind == AG_RELU ? INFINITY : 6};
    }
    AG_REQUIRE(resolved->kind != AG_CLIP || resolved->low <= resolved->high,
               "the activation clips to [%g, %g], but low must be at most high", resolved->low,
               resolved->high);
    AG_REQUIRE(resolved->kind != AG_LEAKY_RELU || isfinite(resolved->slope),
               "the activation's slope must be finite, not %g", resolved->slope);
    return AG_OK;
}
