// The primitives whose values are known whenever their shapes are.
#include <math.h>

#include "primitives/shapes.h"
#include "steps/cast.h"

// ---- shape(x)

static ag_status infer_shape(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    (void)node;
    *result = (ag_view){.type = AG_INT64, .rank = 1, .shape = {inputs[0]->rank}};
    return AG_OK;
}

static void plan_shape(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                       ag_view *result) {
    (void)node;
    const ag_view *x = inputs[0];
    *result = ag_new_table(builder, AG_INT64, x->rank);
    for (int axis = 0; result->buffer && axis < x->rank; axis++) {
        ((int64_t *)ag_address(result))[axis] = x->shape[axis];
    }
}

const ag_primitive ag_shape_primitive = {.name = "shape",
                                         .min_inputs = 1,
                                         .max_inputs = 1,
                                         .results = 1,
                                         .reads_only_shapes = true,
                                         .infer = infer_shape,
                                         .plan = plan_shape};

// ---- iota(start, limit, delta)
//
// It counts in int64 or in float64: in the bounds' own type, the span could wrap or be rounded.

enum { START, LIMIT, DELTA, BOUNDS };

typedef union number {
    int64_t integer;
    double real;
} number;

static ag_type wide_type(ag_type type) { return ag_is_real(type) ? AG_FLOAT64 : AG_INT64; }

static void read_bounds(const ag_view *const *inputs, number bounds[BOUNDS]) {
    for (int i = 0; i < BOUNDS; i++) {
        const ag_type type = inputs[i]->type;
        ag_cast((char *)&bounds[i], wide_type(type), ag_address(inputs[i]), type, 1);
    }
}

static ag_status count_integers(int64_t start, int64_t limit, int64_t delta, double *count) {
    AG_REQUIRE(delta, "there is no range from %" PRId64 " to %" PRId64 " in steps of 0", start,
               limit);
    const bool rises = delta > 0;
    const uint64_t span = (uint64_t)(rises ? limit : start) - (uint64_t)(rises ? start : limit);
    const uint64_t step = rises ? (uint64_t)delta : 0 - (uint64_t)delta;
    const bool is_empty = rises ? limit <= start : limit >= start;
    *count = is_empty ? 0 : (double)((span - 1) / step) + 1;
    return AG_OK;
}

static ag_status count_reals(double start, double limit, double delta, double *count) {
    AG_REQUIRE(delta != 0 && isfinite(start) && isfinite(limit) && isfinite(delta),
               "there is no range from %g to %g in steps of %g", start, limit, delta);
    *count = fmax(ceil((limit - start) / delta), 0);
    return AG_OK;
}

static ag_status infer_iota(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    (void)node;
    const ag_type type = inputs[START]->type;
    if (type == AG_BOOL || type == AG_UINT64) return ag_refuse_type(type);
    *result = (ag_view){.type = type, .rank = 1, .shape = {AG_OPEN}};
    bool is_known = true;
    for (int i = 0; i < BOUNDS; i++) {
        AG_TRY(ag_require_same_type(inputs[START], inputs[i]));
        AG_REQUIRE(ag_may_equal(ag_view_elements(inputs[i]), 1),
                   "a bound has shape %s, but must be one number", AG_VIEW_SHAPE(inputs[i]));
        is_known &= ag_is_known(inputs[i]) && !inputs[i]->is_partial;
    }
    if (!is_known) return AG_OK;
    number at[BOUNDS];
    read_bounds(inputs, at);
    double count;
    AG_TRY(ag_is_real(type)
               ? count_reals(at[START].real, at[LIMIT].real, at[DELTA].real, &count)
               : count_integers(at[START].integer, at[LIMIT].integer, at[DELTA].integer, &count));
    AG_REQUIRE(count <= (double)AG_MAX_BYTES, "no tensor can have %g elements", count);
    result->shape[0] = (int64_t)count;
    return AG_OK;
}

static void plan_iota(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                      ag_view *result) {
    (void)node;
    const ag_type type = result->type;
    number at[BOUNDS];
    read_bounds(inputs, at);
    *result = ag_new_table(builder, type, result->shape[0]);
    for (int64_t i = 0; result->buffer && i < result->shape[0]; i++) {
        number next;
        if (ag_is_real(type)) {
            next.real = at[START].real + (double)i * at[DELTA].real;
        } else {
            next.integer =
                (int64_t)((uint64_t)at[START].integer + (uint64_t)i * (uint64_t)at[DELTA].integer);
        }
        ag_cast(ag_address(result) + i * result->strides[0], type, (const char *)&next,
                wide_type(type), 1);
    }
}

const ag_primitive ag_iota_primitive = {.name = "iota",
                                        .min_inputs = BOUNDS,
                                        .max_inputs = BOUNDS,
                                        .results = 1,
                                        .by_value = 1 << START | 1 << LIMIT | 1 << DELTA,
                                        .infer = infer_iota,
                                        .plan = plan_iota};
