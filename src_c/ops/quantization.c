#include "ops/quantization.h"

#include <math.h>

ag_status ag_check_scale(const char *name, float scale) {
    AG_REQUIRE(scale > 0 && scale < INFINITY, "%s must be positive and finite in float32, not %g",
               name, scale);
    return AG_OK;
}

ag_status ag_check_zero_point(const char *name, int32_t value, ag_type type) {
    const int low = ag_min_byte(type);
    const int high = type == AG_INT32 ? 0 : low + 255;
    AG_REQUIRE(low <= value && value <= high, "%s must be from %d to %d for %s, not %" PRId32, name,
               low, high, ag_type_name(type), value);
    return AG_OK;
}

ag_status ag_quantization_check(const ag_quantization *quantization) {
    AG_REQUIRE_GIVEN(quantization);
    const ag_quantization *q = quantization;
    AG_REQUIRE(q->weight_scales && q->weight_scale_count > 0, "weight_scale must have a value");
    AG_REQUIRE(q->weight_zero_point_count == 0 ||
                   (q->weight_zero_points && q->weight_zero_point_count > 0),
               "weight_zero_point must have a value");
    AG_TRY(ag_check_scale("input_scale", q->input_scale));
    AG_TRY(ag_check_range("input_zero_point", q->input_zero_point, INT8_MIN, UINT8_MAX));
    AG_TRY(ag_check_range("output_zero_point", q->output_zero_point, INT8_MIN, UINT8_MAX));
    if (q->requantizes) AG_TRY(ag_check_scale("output_scale", q->output_scale));
    for (int64_t i = 0; i < q->weight_scale_count; i++) {
        AG_TRY(ag_check_scale("weight_scale", q->weight_scales[i]));
        AG_REQUIRE(
            !q->requantizes || q->input_scale * q->weight_scales[i] / q->output_scale < INFINITY,
            "input_scale * weight_scale / output_scale overflows float32");
    }
    for (int64_t i = 0; i < q->weight_zero_point_count; i++) {
        AG_TRY(ag_check_range("weight_zero_point", q->weight_zero_points[i], INT8_MIN, UINT8_MAX));
    }
    return AG_OK;
}

static ag_status check_count(const char *name, int64_t count, int64_t filters) {
    AG_REQUIRE(count <= 1 || count == filters,
               "%s has %" PRId64 " values, but must have 1, or %" PRId64 ": one for each filter",
               name, count, filters);
    return AG_OK;
}

ag_status ag_resolve_quantization(const ag_quantization *given, ag_type weight, int64_t filters,
                                  const ag_activation *activation, ag_quantization *resolved) {
    *resolved = given ? *given : (ag_quantization){0};
    if (ag_is_float(weight)) {
        if (!given) return AG_OK;
        return ag_fail(AG_INVALID_TYPE,
                       "quantization is for int8 or uint8 weights, but these are %s",
                       ag_type_name(weight));
    }
    if (given) AG_TRY(ag_quantization_check(given));
    AG_TRY(check_count("weight_scale", resolved->weight_scale_count, filters));
    AG_TRY(check_count("weight_zero_point", resolved->weight_zero_point_count, filters));
    for (int64_t i = 0; i < resolved->weight_zero_point_count; i++) {
        AG_TRY(ag_check_zero_point("weight_zero_point", resolved->weight_zero_points[i], weight));
    }
    if (activation->kind == AG_IDENTITY) return AG_OK;
    AG_REQUIRE(activation->kind == AG_CLIP,
               "the activation of an integer layer must be relu, relu6 or clip");
    AG_REQUIRE(resolved->requantizes || (activation->low == 0 && activation->high == INFINITY),
               "with no output_scale the result is int32, and the activation must be relu");
    return AG_OK;
}

ag_status ag_check_zero_points(const ag_quantization *quantization, ag_type input) {
    AG_TRY(ag_check_zero_point("input_zero_point", quantization->input_zero_point, input));
    if (!quantization->requantizes) return AG_OK;
    return ag_check_zero_point("output_zero_point", quantization->output_zero_point, input);
}
