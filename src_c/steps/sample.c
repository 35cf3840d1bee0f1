#include "steps/sample.h"

#include <math.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "steps/copy.h"

enum { BATCH = 32 };  // pixels for each call of the kernel

// The pixels along one axis that a coordinate draws on: none, one or two.
typedef struct neighbours {
    int count;
    int64_t index[2];
    float weight[2];
} neighbours;

static float reflected(float x, float low, float high) {
    if (high <= low) return low;
    float span = high - low;
    return high - fabsf(fmodf(fabsf(x - low), 2 * span) - span);
}

// A grid's coordinate, from -1 to 1, in pixels.
static float unnormalized(float x, int64_t size, ag_sampling how) {
    float last = (float)(size - 1), margin = how.align_corners ? 0 : 0.5f;
    x = (x + 1) / 2 * (last + 2 * margin) - margin;
    return how.border == AG_BORDER_REFLECT ? reflected(x, -margin, last + margin) : x;
}

static neighbours neighbours_of(double x, int64_t size, ag_border border) {
    double last = (double)(size - 1);
    if (border != AG_BORDER_ZEROS) x = x > last ? last : x > 0 ? x : 0;
    neighbours found = {0};
    if (!(x > -1 && x < last + 1)) return found;
    int64_t before = (int64_t)x - (x < 0);
    float fraction = (float)(x - (double)before);
    for (int i = 0; i < 2; i++) {
        float weight = i ? fraction : 1 - fraction;
        if (weight == 0 || before + i < 0 || before + i >= size) continue;
        found.index[found.count] = before + i;
        found.weight[found.count++] = weight;
    }
    return found;
}

typedef struct sample_job {
    const ag_view *out, *x, *rows, *columns;
    ag_sampling how;
} sample_job;

// A normalized coordinate is float32. One that counts pixels is float64, as float32 would lose
// the fractions along a long axis, and beyond 2^24 the integers too.
static double coordinate(const ag_view *of, int64_t image, int64_t y, int64_t x, int64_t size,
                         ag_sampling how) {
    const char *at =
        ag_address(of) + image * of->strides[0] + y * of->strides[1] + x * of->strides[2];
    return how.normalized ? unnormalized(*(const float *)at, size, how) : *(const double *)at;
}

static ag_blend blend_at(const sample_job *job, int64_t image, int64_t y, int64_t x) {
    const int64_t *size = job->x->shape, *stride = job->x->strides;
    double row = coordinate(job->rows, image, y, x, size[AG_ROW], job->how);
    double column = coordinate(job->columns, image, y, x, size[AG_COLUMN], job->how);
    neighbours rows = neighbours_of(row, size[AG_ROW], job->how.border);
    neighbours columns = neighbours_of(column, size[AG_COLUMN], job->how.border);
    ag_blend blend = {0};
    for (int i = 0; i < rows.count; i++) {
        for (int j = 0; j < columns.count; j++) {
            blend.offsets[blend.taps] =
                rows.index[i] * stride[AG_ROW] + columns.index[j] * stride[AG_COLUMN];
            blend.weights[blend.taps++] = rows.weight[i] * columns.weight[j];
        }
    }
    return blend;
}

static void sample_row(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    const sample_job *job = context;
    const int64_t *size = job->out->shape, *to = job->out->strides, *from = job->x->strides;
    int64_t image = task / size[AG_ROW], y = task % size[AG_ROW];
    const char *in = ag_address(job->x) + image * from[AG_IMAGE];
    char *out = ag_address(job->out) + image * to[AG_IMAGE] + y * to[AG_ROW];
    int64_t together = to[AG_CHANNEL] == 4 && from[AG_CHANNEL] == 4 ? size[AG_CHANNEL] : 1;
    for (int64_t x = 0; x < size[AG_COLUMN]; x += BATCH) {
        ag_blend blends[BATCH];
        int64_t count = ag_min(BATCH, size[AG_COLUMN] - x);
        for (int64_t i = 0; i < count; i++) blends[i] = blend_at(job, image, y, x + i);
        for (int64_t c = 0; c < size[AG_CHANNEL]; c += together) {
            ag_vector->blend(out + x * to[AG_COLUMN] + c * to[AG_CHANNEL], to[AG_COLUMN],
                             in + c * from[AG_CHANNEL], blends, count, together);
        }
    }
}

static ag_status execute(const ag_step *step) {
    const ag_view *views = step->views;
    const sample_job job = {&views[0], &views[1], &views[2], &views[3],
                            *(const ag_sampling *)step->options};
    const int64_t *size = job.out->shape;
    const double cycles = (double)ag_view_elements(job.rows) * (double)(30 + size[AG_CHANNEL]);
    return ag_run(&(ag_job){.run = sample_row,
                            .context = &job,
                            .tasks = size[AG_IMAGE] * size[AG_ROW],
                            .threads = ag_threads_for(cycles)});
}

static const ag_operation sample_operation = {
    .name = "sample", .results = 1, .options_bytes = sizeof(ag_sampling), .execute = execute};

ag_view ag_sampled(ag_builder *builder, const ag_view *x, const ag_view *rows,
                   const ag_view *columns, ag_size2d plane, ag_sampling how) {
    const int64_t images = x->shape[AG_IMAGE];
    const ag_view places = {.rank = 3, .shape = {images, plane.height, plane.width}};
    const ag_view shape = {.rank = 4,
                           .shape = {images, x->shape[AG_CHANNEL], plane.height, plane.width}};
    const ag_view source = ag_as_type(builder, x, AG_FLOAT32);
    const ag_view out = ag_new_tensor(builder, &shape, AG_FLOAT32, ag_channels_last(4));
    AG_EMIT(builder, &sample_operation, &how, out, source, ag_stretched(rows, &places),
            ag_stretched(columns, &places));
    return out;
}
