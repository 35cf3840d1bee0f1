// roi_pool(x, regions, images): cuts each region of interest into a grid of bins, and pools those.
//
// x is (images, channels, height, width). A region is (left, top, right, bottom), which `scale`
// turns into pixels, and the int64 list `images` says which image it is in. The result is
// (regions, channels, rows of bins, columns of bins). A bin that lies outside the image is 0.
#include <math.h>
#include <string.h>

#include "primitives/shapes.h"
#include "runtime/integers.h"
#include "steps/copy.h"

enum { X, REGIONS, IMAGES, INPUTS };
enum { MAX_BINS = 1 << 20, MAX_SAMPLES = 1 << 10, CHANNEL_BLOCK = 16, CYCLES_PER_RESULT = 8 };

typedef enum pooling {
    MEAN_OF_SAMPLES,  // which are bilinear, and evenly spread over the bin
    MAX_OF_TERMS,     // of those samples: each is a pixel times its weight
    MAX_OF_PIXELS,    // that the bin touches, once the region is rounded to whole pixels
} pooling;
AG_DEFINE_CHOICES(pooling_name, [MEAN_OF_SAMPLES] = "mean_of_samples",
                  [MAX_OF_TERMS] = "max_of_terms", [MAX_OF_PIXELS] = "max_of_pixels")

typedef struct roi_attributes {
    int64_t function;
    int64_t bins[2];
    float scale;
    int64_t samples;     // along each side of a bin, or 0 for about one a pixel
    int64_t half_pixel;  // coordinates count from a pixel's corner; else regions are at least 1x1
} roi_attributes;

static const ag_field fields[] = {
    AG_CHOICE_FIELD("function", roi_attributes, function, pooling_name),
    AG_INTEGER_FIELD("bins", roi_attributes, bins, 1, MAX_BINS, 1),
    AG_REAL_FIELD("scale", roi_attributes, scale, 1),
    AG_INTEGER_FIELD("samples", roi_attributes, samples, 0, MAX_SAMPLES, 0),
    AG_FLAG_FIELD("half_pixel", roi_attributes, half_pixel),
    {0}};

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    const roi_attributes *given = node->attributes;
    const ag_view *x = inputs[X];
    const ag_view *regions = inputs[REGIONS];
    const ag_view *images = inputs[IMAGES];
    AG_TRY(ag_require_type(x, AG_FLOAT32));
    AG_TRY(ag_require_type(regions, AG_FLOAT32));
    AG_TRY(ag_require_type(images, AG_INT64));
    AG_REQUIRE(x->rank == 4, "its input has shape %s, but must have 4 axes", AG_VIEW_SHAPE(x));
    AG_REQUIRE(regions->rank == 2 && ag_may_equal(regions->shape[1], 4) && images->rank == 1 &&
                   ag_may_equal(regions->shape[0], images->shape[0]),
               "its regions and their images have shapes %s and %s, but must be (n, 4) and (n,)",
               AG_VIEW_SHAPE(regions), AG_VIEW_SHAPE(images));
    *result = (ag_view){
        .type = AG_FLOAT32,
        .rank = 4,
        .shape = {regions->shape[0], x->shape[AG_CHANNEL], given->bins[0], given->bins[1]}};
    return AG_OK;
}

// ---- One side of a bin. The bin's pixels are all pairs of a tap of each side.

typedef struct tap {
    int64_t index;
    float weight;
} tap;

typedef struct side {
    float start;  // of the region, in pixels
    float end;
    int64_t bins;
    int64_t size;  // of the image

    tap *taps;
    int64_t count;
    bool has_outside_samples;
} side;

// Samples that the size chooses are over half a pixel apart, and only those near the image count.
static int64_t max_samples(const roi_attributes *given, int64_t size) {
    return given->samples ? given->samples : 2 * size + 8;
}

static void list_pixels(side *along, int64_t bin) {
    const float start = roundf(along->start);
    const float length = fmaxf(roundf(along->end) - start + 1, 1) / (float)along->bins;
    if (!isfinite(length) || !isfinite(start + along->end))
        return;  // or each bin would be the whole side
    const double first = fmax(start + floorf((float)bin * length), 0);
    const double end = fmin(start + ceilf((float)(bin + 1) * length), (double)along->size);
    for (double index = first; index < end; index++) {
        along->taps[along->count++] = (tap){(int64_t)index, 1};
    }
}

// A mean reads each pixel once, however many samples are beside it.
static void add_tap(side *along, tap added, bool merges) {
    for (int64_t i = ag_max(along->count - 2, 0); merges && i < along->count; i++) {
        if (along->taps[i].index != added.index) continue;
        along->taps[i].weight += added.weight;
        return;
    }
    along->taps[along->count++] = added;
}

static void list_samples(side *along, int64_t bin, const roi_attributes *given) {
    const bool is_mean = given->function == MEAN_OF_SAMPLES;
    const float start = along->start - (given->half_pixel ? 0.5f : 0);
    const float whole = along->end - along->start;
    const float length = (given->half_pixel ? whole : fmaxf(whole, 1)) / (float)along->bins;
    const double samples = given->samples ? (double)given->samples : ceilf(length);
    if (!(samples >= 1)) return;
    const double step = length / samples;
    const double origin = start + (double)bin * length + step / 2;
    const double skipped = given->samples ? 0 : fmax(floor((-1 - origin) / step), 0);
    const double tried = fmin(samples - skipped, (double)max_samples(given, along->size));
    const double share = is_mean ? 1 / samples : 1;
    along->has_outside_samples = tried < samples;
    for (double i = 0; i < tried; i++) {
        const double place = origin + (skipped + i) * step;
        if (!(-1 <= place && place <= (double)along->size) || !along->size) {
            along->has_outside_samples = true;
            continue;
        }
        const double last = (double)(along->size - 1);
        const double within = place < 0 ? 0 : place > last ? last : place;
        const int64_t low = (int64_t)within;
        const double fraction = within - (double)low;
        add_tap(along, (tap){low, (float)((1 - fraction) * share)}, is_mean);
        add_tap(along, (tap){ag_min(low + 1, along->size - 1), (float)(fraction * share)}, is_mean);
    }
}

static void list_taps(side *along, int64_t bin, const roi_attributes *given) {
    along->count = 0;
    along->has_outside_samples = false;
    if (given->function == MAX_OF_PIXELS) {
        list_pixels(along, bin);
    } else {
        list_samples(along, bin, given);
    }
}

// ---- The step. Its views are the result and then the inputs. Channels are adjacent.

typedef struct bin {
    side rows;
    side columns;
    const char *image;
    int64_t row_stride;
    int64_t column_stride;
} bin;

// Pools `lanes` channels from `first` on. That is a constant, so the compiler makes vectors of it.
INLINE void pool_channels(float *out, const bin *at, int64_t first, int lanes, bool is_mean) {
    const bool has_zeros = at->rows.has_outside_samples || at->columns.has_outside_samples ||
                           !at->rows.count || !at->columns.count;
    float pooled[CHANNEL_BLOCK];
    EACH (lane, lanes) pooled[lane] = is_mean || has_zeros ? 0 : -INFINITY;
    for (const tap *row = at->rows.taps; row < at->rows.taps + at->rows.count; row++) {
        const char *line = at->image + row->index * at->row_stride;
        for (int64_t i = 0; i < at->columns.count; i++) {
            const tap column = at->columns.taps[i];
            const float *pixel = (const float *)(line + column.index * at->column_stride) + first;
            const float weight = row->weight * column.weight;
            EACH (lane, lanes) {
                const float term = pixel[lane] * weight;
                const float larger = term > pooled[lane] ? term : pooled[lane];
                pooled[lane] = is_mean ? pooled[lane] + term : larger;
            }
        }
    }
    memcpy(out + first, pooled, (size_t)lanes * sizeof(float));
}

INLINE void pool_bin(float *out, const bin *at, int64_t channels, bool is_mean) {
    int64_t done = 0;
    for (; done + CHANNEL_BLOCK <= channels; done += CHANNEL_BLOCK) {
        pool_channels(out, at, done, CHANNEL_BLOCK, is_mean);
    }
    for (; done < channels; done++) pool_channels(out, at, done, 1, is_mean);
}

static const ag_view *input(const ag_step *step, int index) { return &step->views[1 + index]; }

static int64_t image_of(const ag_step *step, int64_t region) {
    const ag_view *images = input(step, IMAGES);
    return *(const int64_t *)(ag_address(images) + region * images->strides[0]);
}

static int64_t max_taps(const ag_step *step) {
    const int64_t *shape = input(step, X)->shape;
    const int64_t size = ag_max(shape[AG_ROW], shape[AG_COLUMN]);
    return ag_max(2 * max_samples(step->options, size), size);
}

static side side_of(const ag_step *step, int64_t region, int axis, tap *taps) {
    const ag_view *regions = input(step, REGIONS);
    const float scale = ((const roi_attributes *)step->options)->scale;
    const char *start =
        ag_address(regions) + region * regions->strides[0] + (axis == AG_ROW) * regions->strides[1];
    return (side){.start = *(const float *)start * scale,
                  .end = *(const float *)(start + 2 * regions->strides[1]) * scale,
                  .bins = step->views->shape[axis],
                  .size = input(step, X)->shape[axis],
                  .taps = taps};
}

static void run_region(const void *context, int64_t region, char *scratch) {
    const ag_step *step = context;
    const roi_attributes *given = step->options;
    const ag_view *out = step->views;
    const ag_view *x = input(step, X);
    bin at = {.rows = side_of(step, region, AG_ROW, (tap *)scratch),
              .columns = side_of(step, region, AG_COLUMN, (tap *)scratch + max_taps(step)),
              .image = ag_address(x) + image_of(step, region) * x->strides[AG_IMAGE],
              .row_stride = x->strides[AG_ROW],
              .column_stride = x->strides[AG_COLUMN]};
    for (int64_t row = 0; row < at.rows.bins; row++) {
        list_taps(&at.rows, row, given);
        char *line = ag_address(out) + region * out->strides[AG_IMAGE] + row * out->strides[AG_ROW];
        for (int64_t column = 0; column < at.columns.bins; column++) {
            list_taps(&at.columns, column, given);
            float *pixel = (float *)(line + column * out->strides[AG_COLUMN]);
            if (given->function == MEAN_OF_SAMPLES) {
                pool_bin(pixel, &at, x->shape[AG_CHANNEL], true);
            } else {
                pool_bin(pixel, &at, x->shape[AG_CHANNEL], false);
            }
        }
    }
}

static bool has_adjacent_channels(const ag_view *images) {
    return images->shape[AG_CHANNEL] == 1 || images->strides[AG_CHANNEL] == sizeof(float);
}

static ag_status execute(const ag_step *step) {
    const ag_view *out = step->views;
    const ag_view *x = input(step, X);
    AG_ASSERT(has_adjacent_channels(out) && has_adjacent_channels(x));
    for (int64_t region = 0; region < out->shape[0]; region++) {
        const int64_t image = image_of(step, region);
        AG_REQUIRE(0 <= image && image < x->shape[AG_IMAGE],
                   "a region is in image %" PRId64 ", but the input has shape %s", image,
                   AG_VIEW_SHAPE(x));
    }
    const double cycles = CYCLES_PER_RESULT * (double)ag_view_elements(out);
    return ag_run(&(ag_job){.run = run_region,
                            .context = step,
                            .tasks = out->shape[0],
                            .scratch_bytes = 2 * max_taps(step) * (int64_t)sizeof(tap),
                            .cycles = cycles,
                            .threads = ag_threads_for(cycles)});
}

// About the most taps that all the bins along one side have together.
static double taps_along(const ag_step *step, int axis) {
    const roi_attributes *given = step->options;
    const double bins = (double)step->views->shape[axis];
    if (given->samples && given->function != MAX_OF_PIXELS)
        return 2 * bins * (double)given->samples;
    return 2 * (bins + (double)input(step, X)->shape[axis]);
}

// Each bin lists its taps, and then each channel reads them.
static double work(const ag_step *step) {
    const int64_t *shape = step->views->shape;
    const double listing = (double)(shape[AG_ROW] * shape[AG_COLUMN]) * (double)max_taps(step);
    const double reads = taps_along(step, AG_ROW) * taps_along(step, AG_COLUMN);
    return (double)shape[0] * (listing + (double)shape[AG_CHANNEL] * reads);
}

static const ag_operation operation = {.name = "roi_pool",
                                       .results = 1,
                                       .options_bytes = sizeof(roi_attributes),
                                       .execute = execute,
                                       .work = work};

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    ag_view x = *inputs[X];
    if (x.type != AG_FLOAT32 || !has_adjacent_channels(&x)) {
        x = ag_copied(builder, &x, AG_FLOAT32, ag_channels_last(x.rank));
    }
    const ag_view regions = ag_as_type(builder, inputs[REGIONS], AG_FLOAT32);
    *result = ag_new_tensor(builder, result, AG_FLOAT32, ag_channels_last(result->rank));
    AG_EMIT(builder, &operation, node->attributes, *result, x, regions, *inputs[IMAGES]);
}

const ag_primitive ag_roi_pool_primitive = {.name = "roi_pool",
                                            AG_ATTRIBUTES(roi_attributes, fields),
                                            .min_inputs = INPUTS,
                                            .max_inputs = INPUTS,
                                            .results = 1,
                                            .infer = infer,
                                            .plan = plan};
