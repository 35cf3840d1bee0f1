// Bilinear sampling at given coordinates, which is both Resize and GridSample.
#include <math.h>

#include "graph/steps.h"
#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "runtime/pool.h"
#include "tensor/tensor.h"

enum { IMAGE, CHANNEL, ROW, COLUMN };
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
        found.index[found.count] = before + i, found.weight[found.count++] = weight;
    }
    return found;
}

typedef struct sample_job {
    const ag_tensor *out, *x, *rows, *columns;
    ag_sampling how;
} sample_job;

// A normalized coordinate is float32. One that counts pixels is float64, as float32 would lose
// the fractions along a long axis, and beyond 2^24 the integers too.
static double coordinate(const ag_tensor *of, int64_t image, int64_t y, int64_t x, int64_t size,
                         ag_sampling how) {
    const char *at =
        (const char *)of->data + image * of->strides[0] + y * of->strides[1] + x * of->strides[2];
    return how.normalized ? unnormalized(*(const float *)at, size, how) : *(const double *)at;
}

static ag_blend blend_at(const sample_job *job, int64_t image, int64_t y, int64_t x) {
    const int64_t *size = job->x->shape, *stride = job->x->strides;
    double row = coordinate(job->rows, image, y, x, size[ROW], job->how);
    double column = coordinate(job->columns, image, y, x, size[COLUMN], job->how);
    neighbours rows = neighbours_of(row, size[ROW], job->how.border);
    neighbours columns = neighbours_of(column, size[COLUMN], job->how.border);
    ag_blend blend = {0};
    for (int i = 0; i < rows.count; i++) {
        for (int j = 0; j < columns.count; j++) {
            blend.offsets[blend.taps] =
                rows.index[i] * stride[ROW] + columns.index[j] * stride[COLUMN];
            blend.weights[blend.taps++] = rows.weight[i] * columns.weight[j];
        }
    }
    return blend;
}

static void sample_row(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    const sample_job *job = context;
    const int64_t *size = job->out->shape, *to = job->out->strides, *from = job->x->strides;
    int64_t image = task / size[ROW], y = task % size[ROW];
    const char *in = (const char *)job->x->data + image * from[IMAGE];
    char *out = (char *)job->out->data + image * to[IMAGE] + y * to[ROW];
    int64_t together = to[CHANNEL] == 4 && from[CHANNEL] == 4 ? size[CHANNEL] : 1;
    for (int64_t x = 0; x < size[COLUMN]; x += BATCH) {
        ag_blend blends[BATCH];
        int64_t count = ag_min(BATCH, size[COLUMN] - x);
        for (int64_t i = 0; i < count; i++) blends[i] = blend_at(job, image, y, x + i);
        for (int64_t c = 0; c < size[CHANNEL]; c += together) {
            ag_vector->blend(out + x * to[COLUMN] + c * to[CHANNEL], to[COLUMN],
                             in + c * from[CHANNEL], blends, count, together);
        }
    }
}

ag_status ag_run_sample(const ag_step *step, const ag_tensor *const *tensors) {
    sample_job job = {tensors[0], tensors[1], tensors[2], tensors[3], step->sampling};
    const int64_t *size = job.out->shape;
    double cycles = (double)ag_elements(job.rows) * (double)(30 + size[CHANNEL]);
    return ag_run(&(ag_job){sample_row, &job, size[IMAGE] * size[ROW], 0, ag_threads_for(cycles)});
}
