// A plugin with the library inside it, for test_unloading.c.
#include <armgemm.h>
#include <stddef.h>

enum { SIDE = 24, CHANNELS = 32 };
static float image[SIDE][SIDE][CHANNELS], result[SIDE][SIDE][CHANNELS];
static float taps[3][3][CHANNELS][CHANNELS];

// Large enough to take scratch, start workers and add the fork handlers of Winograd's weights.
static bool convolve(void) {
    const int64_t shape[] = {SIDE, SIDE, CHANNELS};
    ag_tensor x, weight, out;
    ag_tensor_init(&x, image, AG_FLOAT32, 3, shape);
    ag_tensor_init(&out, result, AG_FLOAT32, 3, shape);
    ag_tensor_init(&weight, taps, AG_FLOAT32, 4, (int64_t[]){3, 3, CHANNELS, CHANNELS});
    ag_conv2d_options options = ag_conv2d_defaults();
    options.sliding.same_padding = true;
    ag_set_num_threads(2);
    ag_layer *layer;
    if (ag_conv2d_create(&weight, NULL, &options, &layer) != AG_OK) return false;
    ag_status status = ag_layer_run(layer, &x, NULL, &out);
    ag_layer_destroy(layer);
    return status == AG_OK;
}

// A variable, because ISO C cannot convert what dlsym returns into a function.
bool (*const plugin_entry)(void) = convolve;
