#include "ops/quantization.h"

#include <math.h>

#include "runtime/pool.h"
#include "tensor/grid.h"
#include "tensor/output.h"

static ag_status check_scale(const char *name, float scale) {
    AG_REQUIRE(scale > 0 && scale < INFINITY, "%s must be positive and finite in float32, not %g",
               name, scale);
    return AG_OK;
}

static ag_status check_zero_point(const char *name, int32_t value, ag_type type) {
    int low = ag_lowest_byte(type), high = type == AG_INT32 ? 0 : low + 255;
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
    AG_TRY(check_scale("input_scale", q->input_scale));
    AG_TRY(ag_check_range("input_zero_point", q->input_zero_point, INT8_MIN, UINT8_MAX));
    AG_TRY(ag_check_range("output_zero_point", q->output_zero_point, INT8_MIN, UINT8_MAX));
    if (q->requantizes) AG_TRY(check_scale("output_scale", q->output_scale));
    for (int64_t i = 0; i < q->weight_scale_count; i++) {
        AG_TRY(check_scale("weight_scale", q->weight_scales[i]));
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
        AG_TRY(check_zero_point("weight_zero_point", resolved->weight_zero_points[i], weight));
    }
    if (activation->kind == AG_IDENTITY) return AG_OK;
    AG_REQUIRE(activation->kind == AG_CLIP,
               "the activation of an integer layer must be relu, relu6 or clip");
    AG_REQUIRE(resolved->requantizes || (activation->low == 0 && activation->high == INFINITY),
               "with no output_scale the result is int32, and the activation must be relu");
    return AG_OK;
}

ag_status ag_check_zero_points(const ag_quantization *quantization, ag_type input) {
    AG_TRY(check_zero_point("input_zero_point", quantization->input_zero_point, input));
    if (!quantization->requantizes) return AG_OK;
    return check_zero_point("output_zero_point", quantization->output_zero_point, input);
}

ag_epilogue ag_requantizing(const ag_quantization *quantization, const ag_activation *activation,
                            ag_type result) {
    bool clamps = activation->kind == AG_CLIP;
    ag_epilogue epilogue = {.low = clamps ? activation->low : -INFINITY,
                            .high = clamps ? activation->high : INFINITY,
                            .zero_point = quantization->output_zero_point};
    if (!quantization->requantizes) return epilogue;
    // The kernels clamp and then round, which is the same as clamping at the rounded bounds.
    float lowest = (float)(ag_lowest_byte(result) - epilogue.zero_point);
    epilogue.low = fminf(fmaxf(epilogue.low / quantization->output_scale, lowest), lowest + 255);
    epilogue.high = fminf(fmaxf(epilogue.high / quantization->output_scale, lowest), lowest + 255);
    return epilogue;
}

typedef struct conversion {
    const ag_tensor *x, *out;
    ag_scaling scaling;
    ag_grid grid;
} conversion;

static void convert_block(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    const conversion *job = context;
    int64_t blocks = ag_blocks(&job->grid);
    ag_box box = ag_block(&job->grid, task % blocks);
    ag_image from = ag_last_axes(job->x, task / blocks), to = ag_last_axes(job->out, task / blocks);
    from = ag_crop(&from, &box), to = ag_crop(&to, &box);
    ag_convert_image(&to, &from, job->scaling);
}

static ag_status compute(const void *context, const ag_tensor *out) {
    conversion job = *(const conversion *)context;
    ag_image image = ag_last_axes(out, 0);
    job.out = out, job.grid = ag_one_block(image.size);
    int64_t threads = ag_threads_for((double)ag_elements(out) / 2);
    for (int axis = 0; axis < AG_IMAGE_AXES; axis++) {
        ag_divide(&job.grid, axis, ag_tasks_for(threads), 1, 1);
    }
    return ag_run(
        &(ag_job){convert_block, &job, ag_blocks(&job.grid) * ag_outer_count(out), 0, threads});
}

static ag_status convert(const ag_tensor *x, ag_type integer, ag_type result, ag_scaling scaling,
                         const ag_tensor *out) {
    AG_TRY(check_scale("scale", scaling.scale));
    AG_TRY(check_zero_point("zero_point", scaling.zero_point, integer));
    ag_tensor expected = *x;
    expected.type = result;
    AG_TRY(ag_describe_result(&expected, 0));
    return ag_produce(
        &(ag_call){compute, &(conversion){x, .scaling = scaling}, .inputs = {{"x", x}}}, &expected,
        out);
}

ag_status ag_quantize(const ag_tensor *x, float scale, int32_t zero_point, const ag_tensor *out) {
    AG_TRY(ag_check_shape("x", x, 0));
    AG_TRY(ag_check_shape("out", out, 0));
    AG_TRY(ag_check_type("x", x, AG_FLOAT32));
    if (!ag_is_byte(out->type)) {
        return ag_fail(AG_INVALID_TYPE, "the result must be int8 or uint8, not %s",
                       ag_type_name(out->type));
    }
    return convert(x, out->type, out->type, (ag_scaling){scale, zero_point}, out);
}

ag_status ag_dequantize(const ag_tensor *x, float scale, int32_t zero_point, const ag_tensor *out) {
    AG_TRY(ag_check_shape("x", x, 0));
    if (ag_is_float(x->type)) {
        return ag_fail(AG_INVALID_TYPE, "x must be int8, uint8 or int32, not %s",
                       ag_type_name(x->type));
    }
    return convert(x, x->type, AG_FLOAT32, (ag_scaling){scale, zero_point}, out);
}
