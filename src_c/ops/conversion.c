#include "ops/conversion.h"

#include "ops/quantization.h"
#include "tensor/output.h"

ag_status ag_check_scaling(ag_scaling scaling, ag_type integers) {
    AG_TRY(ag_check_scale("scale", scaling.scale));
    return ag_check_zero_point("zero_point", scaling.zero_point, integers);
}

typedef struct conversion_run {
    const ag_conversion_schedule *schedule;
    const ag_tensor *x;
    const ag_tensor *out;
} conversion_run;

static void convert_block(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    const conversion_run *run = context;
    const int64_t blocks = ag_grid_blocks(&run->schedule->grid);
    const ag_box box = ag_grid_box(&run->schedule->grid, task % blocks);
    const ag_image x = ag_last_axes(run->x, task / blocks);
    const ag_image out = ag_last_axes(run->out, task / blocks);
    const ag_image from = ag_crop(&x, &box);
    const ag_image to = ag_crop(&out, &box);
    ag_convert_image(&to, &from, run->schedule->scaling);
}

void ag_prepare_conversion(ag_conversion_schedule *schedule, ag_scaling scaling,
                           const ag_tensor *out) {
    enum { ELEMENTS_PER_CYCLE = 2 };
    const double cycles = (double)ag_elements(out) / ELEMENTS_PER_CYCLE;
    const int64_t threads = ag_threads_for(cycles);
    const ag_image image = ag_last_axes(out, 0);
    schedule->scaling = scaling;
    schedule->grid = ag_grid_of(image.size);
    for (int axis = 0; axis < AG_IMAGE_AXES; axis++) {
        ag_grid_split(&schedule->grid, axis, ag_tasks_for(threads), 1, 1);
    }
    schedule->job = (ag_job){.run = convert_block,
                             .tasks = ag_grid_blocks(&schedule->grid) * ag_outer_count(out),
                             .cycles = cycles,
                             .threads = threads};
}

ag_status ag_execute_conversion(const ag_conversion_schedule *schedule, const ag_tensor *x,
                                const ag_tensor *out) {
    return ag_run_on(&schedule->job, &(conversion_run){schedule, x, out});
}

// ---- The public calls

typedef struct conversion_call {
    const ag_tensor *x;
    ag_scaling scaling;
} conversion_call;

static ag_status compute(const void *context, const ag_tensor *out) {
    const conversion_call *call = context;
    ag_conversion_schedule schedule;
    ag_prepare_conversion(&schedule, call->scaling, out);
    return ag_execute_conversion(&schedule, call->x, out);
}

static ag_status convert(const ag_tensor *x, ag_type result, ag_scaling scaling,
                         const ag_tensor *out) {
    AG_TRY(ag_check_scaling(scaling, result == AG_FLOAT32 ? x->type : result));
    ag_tensor expected = *x;
    expected.type = result;
    AG_TRY(ag_describe_result(&expected));
    const ag_call call = {
        .compute = compute, .context = &(conversion_call){x, scaling}, .inputs = {{"x", x}}};
    return ag_produce(&call, &expected, out);
}

ag_status ag_quantize(const ag_tensor *x, float scale, int32_t zero_point, const ag_tensor *out) {
    AG_TRY(ag_check_shape("x", x));
    AG_TRY(ag_check_shape("out", out));
    AG_TRY(ag_check_type("x", x, AG_FLOAT32));
    if (!ag_is_byte(out->type)) {
        return ag_fail(AG_INVALID_TYPE, "the result must be int8 or uint8, not %s",
                       ag_type_name(out->type));
    }
    return convert(x, out->type, (ag_scaling){scale, zero_point}, out);
}

ag_status ag_dequantize(const ag_tensor *x, float scale, int32_t zero_point, const ag_tensor *out) {
    AG_TRY(ag_check_shape("x", x));
    if (!ag_is_byte(x->type) && x->type != AG_INT32) {
        return ag_fail(AG_INVALID_TYPE, "x must be int8, uint8 or int32, not %s",
                       ag_type_name(x->type));
    }
    return convert(x, AG_FLOAT32, (ag_scaling){scale, zero_point}, out);
}
