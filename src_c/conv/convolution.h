// One plain convolution of given images, and the algorithms that can compute it.
#pragma once

#include "conv/filter.h"
#include "conv/tiling.h"
#include "tensor/grid.h"
#include "tensor/staging.h"

// Output (y, x) sums in[origin + (y, x) * stride + tap * dilation], where `in` is padded all
// around.
typedef struct ag_convolution {
    ag_filter *filter;
    const ag_kernels *kernels;  // the filter's, or their `wide` ones on a second run
    ag_image in, out, residual;
    ag_size2d origin, stride, dilation;
    float padding_value;       // as the kernels see it
    ag_type reads, writes;     // the kernels' types, to which `in` and `out` are staged
    ag_epilogue epilogue;      // for the first filter, with no addend
    ag_activation activation;  // what the epilogue's clamp leaves to do
} ag_convolution;

// How Winograd tiles are grouped: blocks make tasks, and runs along a row are transformed together.
typedef struct ag_tile_blocks {
    ag_tiling tiling;
    ag_size2d lattices, tiles;  // the tiles of one lattice
    int64_t run;
    int64_t input_point_bytes, product_point_bytes;
    int64_t inputs, products, halfway, staged, offsets, guard;  // places in scratch
    struct ag_transformed *weights;
} ag_tile_blocks;

typedef struct ag_plan {
    ag_convolution convolution;
    const struct ag_method *method;
    double cycles;
    ag_grid grid;  // one block a task; each method says what its axes count
    int64_t scratch_bytes;
    ag_tile_blocks winograd;
} ag_plan;

typedef struct ag_method {
    const char *name;
    // The cycles on one thread, or infinity if it does not apply. May note choices in `plan`.
    double (*estimate)(ag_plan *plan, const ag_conv2d_options *options);
    // Sets `grid` and `scratch_bytes`, for at least `tasks` tasks if it can.
    ag_status (*prepare)(ag_plan *plan, int64_t tasks);
    void (*run)(const ag_plan *plan, const ag_box *block, char *scratch);
} ag_method;

extern const ag_method ag_direct, ag_depthwise, ag_winograd;

// Gives `plan->convolution` the cheapest method that the options allow.
void ag_choose_method(ag_plan *plan, const ag_conv2d_options *options);
void ag_name_method(const ag_plan *plan, char name[AG_NAME_BYTES]);
// Prepares all plans, so that a failure writes nothing. Then runs the `first` ones as one job, and
// the rest as another. The plans of one job write disjoint outputs.
ag_status ag_convolve(ag_plan *plans, int64_t count, int64_t first);

// Whether a plan that has run in float16, raising these flags of runtime/range_flags.h, needs wider
// sums. ag_convolve sees to that itself.
bool ag_left_range(const ag_plan *plan, unsigned flags);

// The direct method on a box of the output, whose filters start a panel, and the scratch it needs.
void ag_direct_box(const ag_convolution *convolution, const ag_box *box, char *scratch);
int64_t ag_direct_scratch(const ag_convolution *convolution, const int64_t size[AG_IMAGE_AXES],
                          int64_t groups);

// The input positions under `count` outputs from `first` on, along AG_H or AG_W.
static inline ag_span ag_input_span(const ag_convolution *c, int axis, int64_t first,
                                    int64_t count) {
    return axis == AG_H ? (ag_span){c->origin.height + first * c->stride.height, count,
                                    c->stride.height, c->filter->size.height, c->dilation.height}
                        : (ag_span){c->origin.width + first * c->stride.width, count,
                                    c->stride.width, c->filter->size.width, c->dilation.width};
}

static inline ag_epilogue ag_epilogue_of(const ag_convolution *c, int64_t filter) {
    ag_epilogue epilogue = c->epilogue;
    epilogue.bias += filter * c->kernels->word;
    if (epilogue.multipliers) epilogue.multipliers += filter;
    return epilogue;
}

// The scratch for the sink of a box of this size.
static inline int64_t ag_sink_bytes(const ag_convolution *c, const int64_t size[AG_IMAGE_AXES]) {
    return ag_is_usable(&c->out, c->writes) ? 0 : ag_pixels(size) * size[AG_C] * 4;
}

// Opens the sink for a box of the output.
ag_sink ag_open_box(const ag_convolution *convolution, const ag_box *box, char *scratch);
void ag_close_box(const ag_convolution *convolution, const ag_sink *sink);

// Methods share out filters in units of up to `width`, which never straddle groups. This is the
// first filter of unit `index`, counting all groups.
static inline int64_t ag_unit_start(const ag_filter *filter, int64_t width, int64_t index) {
    if (filter->groups == 1) return ag_min(index * width, filter->filters);
    int64_t units = ag_ceil_div(filter->filters, width);
    return index / units * filter->filters + index % units * width;
}

// The most groups that a block of `units` such units touches.
static inline int64_t ag_groups_under(const ag_filter *filter, int64_t width, int64_t units) {
    if (filter->groups == 1) return 1;
    int64_t each = ag_ceil_div(filter->filters, width);
    return ag_min(filter->groups, ag_ceil_div(units, each) + (units % each != 0));
}
