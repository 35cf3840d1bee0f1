// Checks the C API against plain loops, for platforms where the Python tests cannot run.
#include <armgemm.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define SUCCEEDS(call) EXPECT((call) == AG_OK)
#define FOR(index, count) for (int64_t index = 0; index < (count); index++)
#define SHAPE(...) \
    sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]) { __VA_ARGS__ }

static int passed, failed;

static void expect(bool holds, const char *text, int line) {
    if (!holds) printf("line %d: %s (latest error: %s)\n", line, text, ag_error_message());
    ++*(holds ? &passed : &failed);
}

// ---- Tensors

static int64_t count(const ag_tensor *x) { return ag_tensor_bytes(x) / (int64_t)sizeof(float); }
static float *values(const ag_tensor *x) { return x->data; }

// The tensors of the running test, freed after it.
static void *blocks[16];
static int block_count;

static void allocate(ag_tensor *x) {
    x->data = blocks[block_count++] = calloc(1, (size_t)ag_tensor_bytes(x));
}

static ag_tensor zeros(int64_t rank, const int64_t *shape) {
    ag_tensor x;
    if (ag_tensor_init(&x, NULL, AG_FLOAT32, rank, shape) != AG_OK) abort();
    allocate(&x);
    return x;
}

static ag_tensor noise(int64_t rank, const int64_t *shape) {
    ag_tensor x = zeros(rank, shape);
    FOR(i, count(&x)) values(&x)[i] = (float)(rand() % 2001 - 1000) / 1000;
    return x;
}

static bool inside(const ag_tensor *image, int64_t y, int64_t x) {
    return y >= 0 && y < image->shape[0] && x >= 0 && x < image->shape[1];
}

static float *pixel(const ag_tensor *image, int64_t y, int64_t x) {
    return values(image) + (y * image->shape[1] + x) * image->shape[2];
}

static bool close_to(const ag_tensor *result, const ag_tensor *expected) {
    if (count(result) != count(expected)) return false;
    float largest = 0;
    FOR(i, count(expected)) largest = fmaxf(largest, fabsf(values(expected)[i]));
    FOR(i, count(expected)) {
        if (!(fabsf(values(result)[i] - values(expected)[i]) <= 2e-5f * largest)) return false;
    }
    return true;
}

static ag_tensor run_and_destroy(ag_layer *layer, const ag_tensor *x) {
    ag_tensor out;
    SUCCEEDS(ag_layer_infer(layer, x, &out));
    allocate(&out);
    SUCCEEDS(ag_layer_run(layer, x, NULL, &out));
    ag_layer_destroy(layer);
    return out;
}

// ---- Tests

static void test_matrix_products(void) {
    enum { M = 37, K = 131, N = 53 };
    ag_tensor a = noise(SHAPE(M, K)), b = noise(SHAPE(K, N)), bias = noise(SHAPE(N));
    ag_tensor expected = zeros(SHAPE(M, N)), out = zeros(SHAPE(M, N));
    FOR(i, M) FOR(j, N) FOR(k, K) {
        values(&expected)[i * N + j] += values(&a)[i * K + k] * values(&b)[k * N + j];
    }
    SUCCEEDS(ag_matmul(&a, &b, &out));
    EXPECT(close_to(&out, &expected));

    FOR(i, M * N) values(&expected)[i] += values(&bias)[i % N];
    SUCCEEDS(ag_gemm(&a, &b, &bias, 1, 1, &out));
    EXPECT(close_to(&out, &expected));
    ag_layer *layer;
    SUCCEEDS(ag_dense_create(&b, &bias, NULL, NULL, &layer));
    out = run_and_destroy(layer, &a);
    EXPECT(close_to(&out, &expected));
}

static void check_convolution(int channels, int filters, int size, int stride, int groups) {
    enum { HEIGHT = 23, WIDTH = 26 };
    int depth = channels / groups, pad = size / 2;
    ag_tensor x = noise(SHAPE(HEIGHT, WIDTH, channels));
    ag_tensor weight = noise(SHAPE(size, size, depth, filters));
    ag_tensor expected = zeros(SHAPE((HEIGHT - 1) / stride + 1, (WIDTH - 1) / stride + 1, filters));
    FOR(oy, expected.shape[0]) FOR(ox, expected.shape[1]) FOR(tap, size * size) {
        int64_t iy = oy * stride + tap / size - pad, ix = ox * stride + tap % size - pad;
        if (!inside(&x, iy, ix)) continue;
        FOR(f, filters) FOR(c, depth) {
            float input = pixel(&x, iy, ix)[f / (filters / groups) * depth + c];
            pixel(&expected, oy, ox)[f] += input * values(&weight)[(tap * depth + c) * filters + f];
        }
    }
    ag_conv2d_options options = ag_conv2d_defaults();
    options.sliding.stride = (ag_size2d){stride, stride};
    options.sliding.padding = (ag_padding2d){pad, pad, pad, pad};
    options.groups = groups;
    ag_layer *layer;
    SUCCEEDS(ag_conv2d_create(&weight, NULL, &options, &layer));
    ag_tensor out = run_and_destroy(layer, &x);
    EXPECT(close_to(&out, &expected));
}

static void test_dense_convolutions(void) {
    check_convolution(3, 19, 7, 2, 1);
    check_convolution(37, 21, 1, 1, 1);
    check_convolution(33, 35, 3, 1, 1);
}

static void test_grouped_convolutions(void) {
    check_convolution(12, 18, 3, 2, 3);
    check_convolution(21, 21, 3, 1, 21);
    check_convolution(9, 9, 5, 2, 9);
}

static void test_transposed_convolution(void) {
    enum { SIDE = 7, CHANNELS = 10, FILTERS = 13 };
    ag_tensor x = noise(SHAPE(SIDE, SIDE, CHANNELS)),
              weight = noise(SHAPE(3, 3, CHANNELS, FILTERS));
    ag_tensor expected = zeros(SHAPE(2 * SIDE + 1, 2 * SIDE + 1, FILTERS));
    FOR(iy, SIDE) FOR(ix, SIDE) FOR(tap, 9) FOR(c, CHANNELS) FOR(f, FILTERS) {
        pixel(&expected, 2 * iy + tap / 3, 2 * ix + tap % 3)[f] +=
            pixel(&x, iy, ix)[c] * values(&weight)[(tap * CHANNELS + c) * FILTERS + f];
    }
    ag_conv2d_options options = ag_conv2d_defaults();
    options.sliding.stride = (ag_size2d){2, 2};
    ag_layer *layer;
    SUCCEEDS(ag_conv_transpose2d_create(&weight, NULL, &options, &layer));
    ag_tensor out = run_and_destroy(layer, &x);
    EXPECT(close_to(&out, &expected));
}

static void test_pooling(void) {
    enum { SIDE = 6, CHANNELS = 11 };
    ag_tensor x = noise(SHAPE(2 * SIDE, 2 * SIDE, CHANNELS)),
              out = zeros(SHAPE(SIDE, SIDE, CHANNELS));
    ag_tensor maxima = zeros(3, out.shape), means = zeros(3, out.shape);
    FOR(oy, SIDE) FOR(ox, SIDE) FOR(c, CHANNELS) FOR(tap, 4) {
        float value = pixel(&x, 2 * oy + tap / 2, 2 * ox + tap % 2)[c];
        if (tap == 0 || value > pixel(&maxima, oy, ox)[c]) pixel(&maxima, oy, ox)[c] = value;
        pixel(&means, oy, ox)[c] += value / 4;
    }
    ag_pool2d_attributes attributes = ag_pool2d_defaults();
    attributes.pool_size = attributes.sliding.stride = (ag_size2d){2, 2};
    SUCCEEDS(ag_pool2d(&x, &attributes, AG_NHWC, &out));
    EXPECT(close_to(&out, &maxima));
    attributes.pool_type = AG_POOL_AVG;
    SUCCEEDS(ag_pool2d(&x, &attributes, AG_NHWC, &out));
    EXPECT(close_to(&out, &means));
}

static void test_correlation(void) {
    enum { HEIGHT = 9, WIDTH = 21, CHANNELS = 19, REACH = 2, SIDE = 2 * REACH + 1 };
    ag_tensor a = noise(SHAPE(HEIGHT, WIDTH, CHANNELS)), b = noise(3, a.shape);
    ag_tensor expected = zeros(SHAPE(HEIGHT, WIDTH, SIDE * SIDE)), out = zeros(3, expected.shape);
    FOR(y, HEIGHT) FOR(x, WIDTH) FOR(q, SIDE * SIDE) FOR(c, CHANNELS) {
        int64_t by = y + q / SIDE - REACH, bx = x + q % SIDE - REACH;
        if (inside(&b, by, bx))
            pixel(&expected, y, x)[q] += pixel(&a, y, x)[c] * pixel(&b, by, bx)[c] / CHANNELS;
    }
    ag_correlation_attrs attrs = ag_correlation_defaults();
    attrs.max_displacement = (ag_size2d){REACH, REACH};
    attrs.padding = (ag_padding2d){REACH, REACH, REACH, REACH};
    SUCCEEDS(ag_correlation(&a, &b, &attrs, NULL, AG_NHWC, &out));
    EXPECT(close_to(&out, &expected));
}

static void test_slice(void) {
    ag_tensor x = zeros(SHAPE(2, 4)), out = zeros(SHAPE(1, 2));
    FOR(i, 8) values(&x)[i] = (float)i + 1;
    const int64_t starts[] = {1, -1}, ends[] = {INT64_MAX, INT64_MIN}, steps[] = {1, -2};
    ag_slice_parameters parameters = {.count = 2, .starts = starts, .ends = ends, .steps = steps};
    SUCCEEDS(ag_slice(&x, &parameters, &out));
    EXPECT(values(&out)[0] == 8 && values(&out)[1] == 6);
    SUCCEEDS(ag_slice_grad(&out, &parameters, &x));
    const float scattered[] = {0, 0, 0, 0, 0, 6, 0, 8};
    EXPECT(!memcmp(x.data, scattered, sizeof scattered));
}

static void test_bits_do_not_depend_on_threads(void) {
    ag_tensor a = noise(SHAPE(200, 200)), alone = zeros(2, a.shape), shared = zeros(2, a.shape);
    SUCCEEDS(ag_set_num_threads(1));
    SUCCEEDS(ag_matmul(&a, &a, &alone));
    SUCCEEDS(ag_set_num_threads(3));
    SUCCEEDS(ag_matmul(&a, &a, &shared));
    EXPECT(ag_get_num_threads() == 3);
    EXPECT(!memcmp(alone.data, shared.data, (size_t)ag_tensor_bytes(&alone)));
}

static void test_a_failure_leaves_a_message_and_the_output(void) {
    ag_tensor a = noise(SHAPE(2, 3)), out = zeros(SHAPE(2, 3));
    EXPECT(ag_matmul(&a, &a, &out) == AG_INVALID_VALUE);
    EXPECT(strchr(ag_error_message(), '3') != NULL);
    EXPECT(!memcmp(out.data, (float[6]){0}, sizeof(float[6])));
    EXPECT(ag_tensor_init(&a, NULL, AG_FLOAT32, SHAPE(INT64_MAX / 2, 4)) == AG_INVALID_VALUE);
}

int main(void) {
    void (*const tests[])(void) = {
        test_matrix_products,
        test_dense_convolutions,
        test_grouped_convolutions,
        test_transposed_convolution,
        test_pooling,
        test_correlation,
        test_slice,
        test_bits_do_not_depend_on_threads,
        test_a_failure_leaves_a_message_and_the_output,
    };
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
        tests[i]();
        while (block_count) free(blocks[--block_count]);
    }
    ag_cpu_info cpu;
    SUCCEEDS(ag_get_cpu_info(&cpu));
    if (*ag_omitted_isas()) printf("omitted: %s\n", ag_omitted_isas());
    printf("%s %s: %d passed, %d failed\n", cpu.architecture, cpu.isa, passed, failed);
    return failed != 0;
}
