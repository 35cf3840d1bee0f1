// Finds how far a camera moved between two VGA frames: convolution and pooling make features of
// each frame, and correlation compares them at every displacement. Valid as C and as C++.
#include <armgemm.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEIGHT = 480, WIDTH = 640, COLORS = 3, FILTERS = 16 };
enum { SHRINK = 4 };  // frame pixels to a feature pixel: two strides of 2
enum { REACH = 4, SIDE = 2 * REACH + 1 };
enum { MOVE_DOWN = -8, MOVE_RIGHT = 12 };

static void check(ag_status status) {
    if (status == AG_OK) return;
    fprintf(stderr, "armgemm: %s\n", ag_error_message());
    exit(EXIT_FAILURE);
}

// Gives memory to a tensor that has been described.
static float *allocate(ag_tensor *tensor) {
    tensor->data = malloc((size_t)ag_tensor_bytes(tensor));
    if (!tensor->data) exit(EXIT_FAILURE);
    return (float *)tensor->data;
}

// A repeatable value between -0.5 and 0.5.
static float noise(uint32_t seed) {
    for (int round = 0; round < 3; round++) seed = (seed ^ seed >> 15) * 2654435761u;
    return (float)(seed >> 8) / (1 << 24) - 0.5f;
}

// Stands in for a camera: an RGB view of a textured scene, moved by the given pixels.
static ag_tensor capture(int down, int right) {
    const int64_t shape[] = {HEIGHT, WIDTH, COLORS};
    ag_tensor frame;
    check(ag_tensor_init(&frame, NULL, AG_FLOAT32, 3, shape));
    float *value = allocate(&frame);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            for (int color = 0; color < COLORS; color++)
                *value++ = noise((uint32_t)(((y - down) * 2 * WIDTH + x - right) * COLORS + color));
    return frame;
}

// The layer packs its own copy of the weights, so ours may go out of scope.
static ag_layer *create_convolution(void) {
    float values[3 * 3 * COLORS * FILTERS];
    for (uint32_t i = 0; i < sizeof values / sizeof *values; i++) values[i] = noise(i);
    const int64_t shape[] = {3, 3, COLORS, FILTERS};
    ag_tensor weight;
    check(ag_tensor_init(&weight, values, AG_FLOAT32, 4, shape));

    ag_conv2d_options options = ag_conv2d_defaults();
    options.sliding.stride.height = options.sliding.stride.width = 2;
    options.sliding.same_padding = true;
    ag_layer *layer;
    check(ag_conv2d_create(&weight, NULL, &options, &layer));
    return layer;
}

// Pools `x`, and frees it.
static ag_tensor pool(ag_tensor x, const ag_pool2d_attributes *attributes) {
    ag_tensor pooled;
    check(ag_pool2d_infer(&x, attributes, AG_NHWC, &pooled));
    allocate(&pooled);
    check(ag_pool2d(&x, attributes, AG_NHWC, &pooled));
    free(x.data);
    return pooled;
}

// Makes features of `frame`, and frees it.
static ag_tensor features(ag_layer *convolution, ag_tensor frame) {
    ag_tensor maps;
    check(ag_layer_infer(convolution, &frame, &maps));
    allocate(&maps);
    check(ag_layer_run(convolution, &frame, NULL, &maps));
    free(frame.data);

    ag_pool2d_attributes halve = ag_pool2d_defaults();
    halve.pool_type = AG_POOL_AVG;
    halve.pool_size.height = halve.pool_size.width = 2;
    halve.sliding.stride = halve.pool_size;
    return pool(maps, &halve);
}

// How well `a` matches `b` at each of SIDE x SIDE displacements, over the whole image.
static ag_tensor match(const ag_tensor *a, const ag_tensor *b) {
    ag_correlation_attrs attrs = ag_correlation_defaults();
    attrs.max_displacement.height = attrs.max_displacement.width = REACH;
    ag_tensor volume;
    check(ag_correlation_infer(a, b, &attrs, AG_NHWC, &volume));
    allocate(&volume);
    check(ag_correlation(a, b, &attrs, NULL, AG_NHWC, &volume));

    ag_pool2d_attributes mean = ag_pool2d_defaults();
    mean.pool_type = AG_POOL_AVG;
    mean.global = true;
    return pool(volume, &mean);
}

int main(void) {
    ag_cpu_info cpu;
    check(ag_get_cpu_info(&cpu));
    printf("armgemm %s on %s with %s kernels\n", AG_VERSION, cpu.architecture, cpu.isa);

    ag_layer *convolution = create_convolution();
    ag_tensor before = features(convolution, capture(0, 0));
    ag_tensor after = features(convolution, capture(MOVE_DOWN, MOVE_RIGHT));
    ag_tensor scores = match(&before, &after);

    const float *score = (const float *)scores.data;
    int best = 0;
    for (int i = 1; i < SIDE * SIDE; i++)
        if (score[i] > score[best]) best = i;
    int down = (best / SIDE - REACH) * SHRINK, right = (best % SIDE - REACH) * SHRINK;
    printf("the scene moved %d pixels down and %d right\n", down, right);

    free(scores.data);
    free(after.data);
    free(before.data);
    ag_layer_destroy(convolution);
    return down == MOVE_DOWN && right == MOVE_RIGHT ? EXIT_SUCCESS : EXIT_FAILURE;
}
