// reduce(x): one function of the elements along `axes`, which stay, with size 1.
#include <math.h>

#include "primitives/shapes.h"
#include "steps/copy.h"
#include "steps/operators.h"
#include "steps/reduction.h"

typedef enum reduction {
    SUM,
    MEAN,
    PRODUCT,
    MAX,
    MIN,
    // These four give an int64 index, along one axis. NaN counts as the extreme.
    ARGMAX,
    ARGMIN,
    LAST_ARGMAX,
    LAST_ARGMIN,
} reduction;

AG_DEFINE_CHOICES(reduction_name, [SUM] = "sum", [MEAN] = "mean", [PRODUCT] = "product",
                  [MAX] = "max", [MIN] = "min", [ARGMAX] = "argmax", [ARGMIN] = "argmin",
                  [LAST_ARGMAX] = "last_argmax", [LAST_ARGMIN] = "last_argmin")

typedef struct reduce_attributes {
    int64_t function;
    ag_list axes;
} reduce_attributes;

static const ag_field reduce_fields[] = {
    AG_CHOICE_FIELD("function", reduce_attributes, function, reduction_name),
    AG_INTEGERS_FIELD("axes", reduce_attributes, axes, 0, AG_VIEW_RANK - 1),
    {0}};

static ag_rowwise kernel_of(reduction function) {
    switch (function) {
    case SUM:
    case MEAN: return AG_ROWWISE_SUM;
    case PRODUCT: return AG_ROWWISE_PRODUCT;
    case MAX: return AG_ROWWISE_MAXIMUM;
    case MIN: return AG_ROWWISE_MINIMUM;
    case ARGMAX: return AG_ROWWISE_ARGMAX;
    case ARGMIN: return AG_ROWWISE_ARGMIN;
    case LAST_ARGMAX: return AG_ROWWISE_LAST_ARGMAX;
    case LAST_ARGMIN: return AG_ROWWISE_LAST_ARGMIN;
    }
    AG_UNREACHABLE();
}

static bool gives_index(reduction function) { return ag_gives_indices(kernel_of(function)); }

static ag_view reduced_shape(const ag_view *x, const ag_axes *axes) {
    ag_view result = ag_like(x);
    for (int i = 0; i < axes->count; i++) result.shape[axes->at[i]] = 1;
    return result;
}

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    const reduce_attributes *attributes = node->attributes;
    const ag_view *x = inputs[0];
    if (x->type == AG_BOOL) return ag_refuse_type(x->type);
    ag_axes axes;
    AG_TRY(ag_read_axes(attributes->axes, x->rank, &axes));
    AG_REQUIRE(axes.count, "it must have an axis");
    *result = reduced_shape(x, &axes);
    if (!gives_index((reduction)attributes->function)) return AG_OK;
    AG_REQUIRE(axes.count == 1, "an index is along one axis");
    AG_REQUIRE(x->shape[axes.at[0]], "axis %d of shape %s is empty", axes.at[0], AG_VIEW_SHAPE(x));
    result->type = AG_INT64;
    return AG_OK;
}

// ---- By pooling

// The product of the sizes from `first` up to `end`.
static int64_t product(const ag_view *x, int first, int end) {
    int64_t count = 1;
    for (int axis = first; axis < end; axis++) count *= x->shape[axis];
    return count;
}

// With the reduced axes last, in their own order.
static ag_view moved_last(const ag_view *x, const ag_axes *axes) {
    ag_axes sorted = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        if (ag_has_axis(axes, axis)) sorted.at[sorted.count++] = axis;
    }
    const ag_axes order = ag_moved_last(&sorted, x->rank);
    return ag_permuted(x, &order);
}

// A global pool reads float16 as it is, and takes all the axes of a channels-last image in one pass
// even if its rows have gaps.
static bool suits_pooling(const ag_view *x, const ag_axes *axes) {
    if (x->type == AG_FLOAT16) return true;
    return x->rank == 4 && axes->count == 2 && ag_has_axis(axes, AG_ROW) &&
           ag_has_axis(axes, AG_COLUMN) && x->shape[AG_CHANNEL] > 1 &&
           x->strides[AG_CHANNEL] == ag_type_bytes(x->type);
}

static ag_view pooled(ag_builder *builder, const ag_view *x, const ag_axes *axes,
                      ag_pooling_type type) {
    const ag_view moved = moved_last(x, axes);
    const int kept = x->rank - axes->count;
    const int channel = kept ? kept - 1 : 0;
    ag_view shape = {.rank = 4,
                     .shape = {product(&moved, 0, channel), product(&moved, channel, kept),
                               product(&moved, kept, x->rank - 1), moved.shape[x->rank - 1]}};
    const ag_view reshaped = ag_reshaped(builder, &moved, &shape);
    const ag_type stored = builder->may_round ? x->type : AG_FLOAT32;
    const ag_view images = ag_as_type(builder, &reshaped, stored);
    shape.shape[AG_ROW] = 1;
    shape.shape[AG_COLUMN] = 1;
    const ag_view out = ag_new_tensor(builder, &shape, stored, ag_channels_last(4));
    ag_pool_options options = {.attributes = ag_pool2d_defaults()};
    options.attributes.pool_type = type;
    options.attributes.global = true;
    AG_EMIT(builder, &ag_pool_operation, &options, out, images);
    const ag_view result = reduced_shape(x, axes);
    return ag_reshaped(builder, &out, &result);
}

// ---- By plain loops

// Defines a loop that starts `value` from the first element of each row, runs `statement` for each
// later element `x[i]`, and gives `outcome`.
#define FOLD(name, type, result_type, statement, outcome)                                      \
    static void name(const ag_rows *rows) {                                                    \
        for (int64_t row = 0; row < rows->count; row++) {                                      \
            const type *x = (const type *)(rows->data[1] + row * rows->strides[1]);            \
            type value = x[0];                                                                 \
            int64_t index = 0;                                                                 \
            for (int64_t i = 1; i < rows->width; i++) statement;                               \
            (void)index;                                                                       \
            *(result_type *)(rows->data[0] + row * rows->strides[0]) = (result_type)(outcome); \
        }                                                                                      \
    }

// Whether x[i] replaces the extreme so far. A NaN does, and then only a later NaN can.
#define BEATS(order, takes_ties) \
    (x[i] order value || (x[i] != x[i] && (takes_ties || value == value)))
#define SEARCH(order, takes_ties) \
    if (BEATS(order, takes_ties)) value = x[index = i]

// Sums and products are made in `arithmetic`, which for int64 wraps.
#define LOOPS(name, type, arithmetic)                                                             \
    FOLD(name##_sum, type, type, value = (type)((arithmetic)value + (arithmetic)x[i]), value)     \
    FOLD(name##_mean, type, type, value = (type)((arithmetic)value + (arithmetic)x[i]),           \
         value / (type)rows->width)                                                               \
    FOLD(name##_product, type, type, value = (type)((arithmetic)value * (arithmetic)x[i]), value) \
    FOLD(name##_max, type, type, SEARCH(>, false), value)                                         \
    FOLD(name##_min, type, type, SEARCH(<, false), value)                                         \
    FOLD(name##_argmax, type, int64_t, SEARCH(>, false), index)                                   \
    FOLD(name##_argmin, type, int64_t, SEARCH(<, false), index)                                   \
    FOLD(name##_last_argmax, type, int64_t, SEARCH(>=, true), index)                              \
    FOLD(name##_last_argmin, type, int64_t, SEARCH(<=, true), index)                              \
    static ag_row_loop *const name##_loops[] = {[SUM] = name##_sum,                               \
                                                [MEAN] = name##_mean,                             \
                                                [PRODUCT] = name##_product,                       \
                                                [MAX] = name##_max,                               \
                                                [MIN] = name##_min,                               \
                                                [ARGMAX] = name##_argmax,                         \
                                                [ARGMIN] = name##_argmin,                         \
                                                [LAST_ARGMAX] = name##_last_argmax,               \
                                                [LAST_ARGMIN] = name##_last_argmin};

LOOPS(real, double, double)
LOOPS(signed, int64_t, uint64_t)
LOOPS(unsigned, uint64_t, uint64_t)

static ag_view reduce_rows(ag_builder *builder, const ag_view *x, const ag_axes *axes,
                           const ag_rowwise_options *options, ag_type type) {
    const ag_view moved = moved_last(x, axes);
    const int kept = x->rank - axes->count;
    ag_view shape = ag_like(&moved);
    shape.rank = kept + 1;
    shape.shape[kept] = product(&moved, kept, x->rank);
    const ag_view rows = ag_reshaped(builder, &moved, &shape);
    shape.shape[kept] = 1;
    const ag_view out = ag_new_tensor(builder, &shape, type, ag_row_major(shape.rank));
    ag_emit_rowwise(builder, options, (ag_view[]){ag_stretched(&out, &rows), rows}, 2);
    const ag_view result = reduced_shape(x, axes);
    return ag_reshaped(builder, &out, &result);
}

// For what has no vector kernel.
static ag_view reduce_widened(ag_builder *builder, const ag_view *x, const ag_axes *axes,
                              reduction function, ag_type type) {
    ag_type wide = AG_INT64;
    ag_rowwise_options options = {.name = reduction_name(function), .loop = signed_loops[function]};
    if (ag_is_real(x->type)) {
        wide = AG_FLOAT64;
        options.loop = real_loops[function];
    } else if (x->type == AG_UINT64) {
        wide = AG_UINT64;
        options.loop = unsigned_loops[function];
    }
    const ag_view widened = ag_as_type(builder, x, wide);
    const ag_view out =
        reduce_rows(builder, &widened, axes, &options, gives_index(function) ? AG_INT64 : wide);
    return ag_as_type(builder, &out, type);
}

// ---- By vector kernels

static ag_view reduce_floats(ag_builder *builder, const ag_view *x, const ag_axes *axes,
                             reduction function, const ag_view *like) {
    const int64_t count = ag_view_elements(x) / ag_view_elements(like);
    const ag_rowwise_options options = {.name = reduction_name(function),
                                        .kernel = kernel_of(function),
                                        .divisor = function == MEAN ? (float)count : 1};
    const ag_view out = ag_reduced(builder, &options, x, axes, NULL);
    return ag_as_type(builder, &out, like->type);
}

// ---- Of nothing

static double lowest(ag_type type) {
    if (ag_is_real(type)) return -INFINITY;
    const bool is_signed =
        type == AG_INT8 || type == AG_INT16 || type == AG_INT32 || type == AG_INT64;
    return is_signed ? -ldexp(1, 8 * (int)ag_type_bytes(type) - 1) : 0;
}

// The value that the function starts from. The largest integer is one less than the lowest,
// wrapped.
static ag_view reduce_nothing(ag_builder *builder, reduction function, const ag_view *like) {
    const bool is_real = ag_is_real(like->type);
    double real = function == PRODUCT;
    if (function == MEAN && is_real) real = NAN;
    if (function == MAX || function == MIN) real = lowest(like->type);
    const ag_view wide = ag_new_table(builder, is_real ? AG_FLOAT64 : AG_INT64, 1);
    if (wide.buffer && is_real) {
        *(double *)ag_address(&wide) = function == MIN ? -real : real;
    } else if (wide.buffer) {
        *(int64_t *)ag_address(&wide) = function == MIN ? ~(int64_t)real : (int64_t)real;
    }
    const ag_view out = ag_new_tensor(builder, like, like->type, ag_row_major(like->rank));
    ag_emit_copy(builder, &out, &wide);
    return out;
}

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    const reduce_attributes *attributes = node->attributes;
    const reduction function = (reduction)attributes->function;
    const ag_view *x = inputs[0];
    ag_axes axes;
    ag_note(builder, ag_read_axes(attributes->axes, x->rank, &axes));
    const bool is_float =
        x->type == AG_FLOAT32 || (x->type == AG_FLOAT16 && x->type != result->type);
    // Float32 holds every value of a short type, so it can be searched in their place.
    const bool searches = function == MAX || function == MIN || gives_index(function);
    if (!ag_view_elements(x)) {
        *result = reduce_nothing(builder, function, result);
    } else if (is_float && (function == MEAN || function == MAX) && suits_pooling(x, &axes)) {
        *result = pooled(builder, x, &axes, function == MAX ? AG_POOL_MAX : AG_POOL_AVG);
    } else if (is_float || (searches && ag_type_bytes(x->type) <= 2)) {
        *result = reduce_floats(builder, x, &axes, function, result);
    } else {
        *result = reduce_widened(builder, x, &axes, function, result->type);
    }
}

const ag_primitive ag_reduce_primitive = {.name = "reduce",
                                          AG_ATTRIBUTES(reduce_attributes, reduce_fields),
                                          .min_inputs = 1,
                                          .max_inputs = 1,
                                          .results = 1,
                                          .infer = infer,
                                          .plan = plan};
