// armgemm: convolutional network operators for Arm CPUs. This is the whole public C API.
//
// An operator is a pair of calls: `*_infer` describes the result, and the other computes it into
// memory that the caller owns. Every call may be made from any thread, none prints or aborts, and
// one that fails leaves its output untouched. An output may be strided and may overlap an input.
#ifndef ARMGEMM_H
#define ARMGEMM_H

#include <stdbool.h>
#include <stdint.h>

#define AG_VERSION "0.1.1"
#define AG_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

// ---- Errors

typedef enum ag_status {
    AG_OK,
    AG_INVALID_VALUE,
    AG_INVALID_TYPE,
    AG_OUT_OF_MEMORY,
    AG_IO_ERROR,
} ag_status;

// Why the calling thread's latest failed call failed.
AG_API const char *ag_error_message(void);

// ---- Tensors

#define AG_MAX_RANK 64
// The largest window size, stride, dilation, padding or displacement.
#define AG_MAX_WINDOW (1 << 24)
#define AG_MAX_THREADS 256

typedef enum ag_type {
    AG_FLOAT32,
    AG_FLOAT16,
    AG_INT8,
    AG_UINT8,
    AG_INT32,
    // Of the operators, only slice takes these.
    AG_INT64,
    AG_BOOL,
    AG_FLOAT64,
    AG_BFLOAT16,
    AG_INT16,
    AG_UINT16,
    AG_UINT32,
    AG_UINT64,
} ag_type;

// A view of the caller's memory. Strides count bytes, and may be negative, zero or unaligned.
typedef struct ag_tensor {
    void *data;
    ag_type type;
    int64_t rank;
    int64_t shape[AG_MAX_RANK];
    int64_t strides[AG_MAX_RANK];
} ag_tensor;

// Describes a row-major array with no gaps.
AG_API ag_status ag_tensor_init(ag_tensor *tensor, void *data, ag_type type, int64_t rank,
                                const int64_t *shape);
// The bytes to allocate for a tensor that `ag_tensor_init` or an `*_infer` call described.
AG_API int64_t ag_tensor_bytes(const ag_tensor *tensor);

// The order of an image's axes; a tensor of rank 3 is one image. It also sets the order of weights.
typedef enum ag_layout { AG_NHWC, AG_NCHW } ag_layout;

// ---- Windows and planes

typedef struct ag_size2d {
    int64_t height, width;
} ag_size2d;

typedef struct ag_padding2d {
    int64_t top, left, bottom, right;
} ag_padding2d;

// How a window moves over a plane.
typedef struct ag_sliding {
    ag_size2d stride, dilation;
    ag_padding2d padding;
    bool same_padding;         // replaces `padding`: the odd pad goes at the bottom and right
    ag_size2d output_padding;  // for AG_BACKWARD and transposed convolution
} ag_sliding;

typedef enum ag_direction { AG_FORWARD, AG_BACKWARD } ag_direction;
typedef enum ag_rounding { AG_FLOOR, AG_CEIL, AG_EXACT } ag_rounding;

// Stride 1, dilation 1 and no padding.
AG_API ag_sliding ag_sliding_defaults(void);
AG_API ag_status ag_padding2d_check(const ag_padding2d *padding);
AG_API ag_status ag_size2d_check(const ag_size2d *size);
// The plane that a convolution or pooling (forward), or a transposed convolution, makes of `plane`.
AG_API ag_status ag_infer_plane(ag_size2d plane, ag_size2d window, const ag_sliding *sliding,
                                ag_direction direction, ag_rounding rounding, ag_size2d *result);

// ---- Activations

typedef enum ag_activation_kind {
    AG_IDENTITY,
    AG_RELU,
    AG_RELU6,
    AG_CLIP,        // to [low, high]
    AG_LEAKY_RELU,  // with `slope`
    AG_HARDSWISH,
    AG_SILU,
    AG_SIGMOID,
    AG_GELU,  // the erf form
} ag_activation_kind;

typedef struct ag_activation {
    ag_activation_kind kind;
    float low, high, slope;
} ag_activation;

// ---- Quantization

// An integer q stands for (q - zero_point) * scale. Inputs and weights are int8 or uint8, the bias
// is int32, and the result has the input's type.
typedef struct ag_quantization {
    float input_scale;
    int32_t input_zero_point;
    const float *weight_scales;         // one, or one for each filter
    const int32_t *weight_zero_points;  // likewise, or none for 0
    int64_t weight_scale_count, weight_zero_point_count;
    bool requantizes;  // if not, the result is the int32 sum, and the next two are not used
    float output_scale;
    int32_t output_zero_point;
} ag_quantization;

AG_API ag_status ag_quantization_check(const ag_quantization *quantization);
// From float32 to int8 or uint8: rounds half to even and saturates. NaN becomes the zero point.
AG_API ag_status ag_quantize(const ag_tensor *x, float scale, int32_t zero_point,
                             const ag_tensor *out);
// From int8, uint8 or int32 (whose zero point is 0) to float32.
AG_API ag_status ag_dequantize(const ag_tensor *x, float scale, int32_t zero_point,
                               const ag_tensor *out);

// ---- Matrix products

// As numpy.matmul: leading axes broadcast, and an operand of rank 1 is a vector. Operands of
// int8 or uint8 give int32.
AG_API ag_status ag_matmul_infer(const ag_tensor *a, const ag_tensor *b, ag_tensor *out);
AG_API ag_status ag_matmul(const ag_tensor *a, const ag_tensor *b, const ag_tensor *out);
// alpha * a @ b + beta * c. `c` broadcasts and may be NULL; it is not read when beta is 0.
AG_API ag_status ag_gemm(const ag_tensor *a, const ag_tensor *b, const ag_tensor *c, float alpha,
                         float beta, const ag_tensor *out);

// ---- Layers: convolution, transposed convolution and dense

typedef enum ag_algorithm { AG_AUTO, AG_DIRECT } ag_algorithm;

typedef struct ag_conv2d_options {
    ag_sliding sliding;
    int64_t groups;
    ag_activation activation;
    ag_algorithm algorithm;
    ag_layout layout;
    const ag_quantization *quantization;  // for integer weights; NULL gives plain int32 sums
    bool single_use;  // the layer will run once, so transforming its weights counts as a cost
} ag_conv2d_options;

// Stride 1, dilation 1, no padding, one group, no activation, AG_AUTO and AG_NHWC.
AG_API ag_conv2d_options ag_conv2d_defaults(void);

// A layer holds its own packed copy of the weights, takes inputs of any size, and may run on many
// threads at once. `bias` may be NULL.
typedef struct ag_layer ag_layer;

// Weights are (KH, KW, C / groups, filters), or under AG_NCHW (filters, C / groups, KH, KW).
AG_API ag_status ag_conv2d_create(const ag_tensor *weight, const ag_tensor *bias,
                                  const ag_conv2d_options *options, ag_layer **layer);
// Weights are (KH, KW, C, filters / groups), or under AG_NCHW (C, filters / groups, KH, KW).
AG_API ag_status ag_conv_transpose2d_create(const ag_tensor *weight, const ag_tensor *bias,
                                            const ag_conv2d_options *options, ag_layer **layer);
// x @ weight + bias, over the last axis of an input of any rank. The options may be NULL.
AG_API ag_status ag_dense_create(const ag_tensor *weight, const ag_tensor *bias,
                                 const ag_activation *activation,
                                 const ag_quantization *quantization, ag_layer **layer);

AG_API ag_status ag_layer_infer(const ag_layer *layer, const ag_tensor *x, ag_tensor *out);
// activation(layer(x) + bias + residual); `residual` may be NULL. Allocates nothing after a
// thread's first call at a given size, unless `out` overlaps an input.
AG_API ag_status ag_layer_run(ag_layer *layer, const ag_tensor *x, const ag_tensor *residual,
                              const ag_tensor *out);

#define AG_NAME_BYTES 32
// Names the algorithm that runs on an input of the shape of `x`.
AG_API ag_status ag_layer_algorithm(const ag_layer *layer, const ag_tensor *x,
                                    char name[AG_NAME_BYTES]);
// Copies the weights and bias back out, into tensors shaped as at creation. `bias` may be NULL.
AG_API ag_status ag_layer_weights(const ag_layer *layer, const ag_tensor *weight,
                                  const ag_tensor *bias);
AG_API void ag_layer_destroy(ag_layer *layer);

// ---- Convolution as GEMM

// The bottom and right padding is whatever the output size needs.
typedef struct ag_convolution_parameters {
    int64_t input_width, input_height, input_channels;
    int64_t kernel_width, kernel_height;
    int64_t output_width, output_height;
    int64_t output_stride_w, output_stride_h;
    int64_t padding_top, padding_left;
    float padding_value;
    int64_t dilation_w, dilation_h;
} ag_convolution_parameters;

AG_API ag_status ag_convolution_parameters_check(const ag_convolution_parameters *parameters);
// Multiplies the im2row matrix of NHWC `x`, which is never stored, by `b` of (KH * KW * C,
// filters). `bias`, `activation` and `quantization` may be NULL.
AG_API ag_status ag_conv_gemm_infer(const ag_tensor *x, const ag_tensor *b,
                                    const ag_convolution_parameters *parameters,
                                    const ag_quantization *quantization, ag_tensor *out);
AG_API ag_status ag_conv_gemm(const ag_tensor *x, const ag_tensor *b, const ag_tensor *bias,
                              const ag_convolution_parameters *parameters,
                              const ag_activation *activation, const ag_quantization *quantization,
                              const ag_tensor *out);

// ---- Pooling

typedef enum ag_pooling_type { AG_POOL_MAX, AG_POOL_AVG, AG_POOL_L2 } ag_pooling_type;

typedef struct ag_pool2d_attributes {
    ag_size2d pool_size;
    ag_pooling_type pool_type;
    ag_sliding sliding;
    bool exclude_padding;
    bool ceil_mode;
    bool global;  // the window is the whole plane, in place of `pool_size` and `sliding`
} ag_pool2d_attributes;

// A 1x1 maximum with stride 1 and no padding, and `exclude_padding` set.
AG_API ag_pool2d_attributes ag_pool2d_defaults(void);
AG_API ag_status ag_pool2d_attributes_check(const ag_pool2d_attributes *attributes);
AG_API ag_status ag_pool2d_infer(const ag_tensor *x, const ag_pool2d_attributes *attributes,
                                 ag_layout layout, ag_tensor *out);
AG_API ag_status ag_pool2d(const ag_tensor *x, const ag_pool2d_attributes *attributes,
                           ag_layout layout, const ag_tensor *out);

// ---- Correlation

typedef struct ag_correlation_attrs {
    int64_t kernel_size;
    ag_size2d max_displacement;
    int64_t stride1, stride2;
    ag_padding2d padding;
    bool is_multiply;  // products, or else absolute differences
} ag_correlation_attrs;

// Every size and stride 1, no padding, and products.
AG_API ag_correlation_attrs ag_correlation_defaults(void);
AG_API ag_status ag_correlation_attrs_check(const ag_correlation_attrs *attrs);
AG_API ag_status ag_correlation_infer(const ag_tensor *a, const ag_tensor *b,
                                      const ag_correlation_attrs *attrs, ag_layout layout,
                                      ag_tensor *out);
// `activation` may be NULL.
AG_API ag_status ag_correlation(const ag_tensor *a, const ag_tensor *b,
                                const ag_correlation_attrs *attrs, const ag_activation *activation,
                                ag_layout layout, const ag_tensor *out);

// ---- Slice

// x[start:end:step] on `count` axes, with NumPy's rules.
typedef struct ag_slice_parameters {
    int64_t count;
    const int64_t *starts, *ends;
    const int64_t *axes;   // NULL for 0, 1, 2, ...
    const int64_t *steps;  // NULL for all 1
    int64_t item_bytes;  // for elements that are no ag_type; 0 takes the size of the tensor's type
} ag_slice_parameters;

AG_API ag_status ag_slice_infer(const ag_tensor *x, const ag_slice_parameters *parameters,
                                ag_tensor *out);
AG_API ag_status ag_slice(const ag_tensor *x, const ag_slice_parameters *parameters,
                          const ag_tensor *out);
// Fills `out`, which has the shape of the sliced input, with zeros and with `grad` at the slice.
AG_API ag_status ag_slice_grad(const ag_tensor *grad, const ag_slice_parameters *parameters,
                               const ag_tensor *out);

// ---- Frames

// The largest height or width of a frame's picture, or of the result.
#define AG_MAX_FRAME_SIDE (1 << 16)

// A frame is a uint8 tensor. A batch of them has N first.
typedef enum ag_frame_format {
    AG_RGB,  // (H, W, 3)
    AG_BGR,
    AG_RGBA,  // (H, W, 4), whose last channel is ignored
    AG_BGRA,
    AG_GRAY,  // (H, W, 1), or for one frame also (H, W)
    AG_NV12,  // (H * 3 / 2, W): the rows of Y, then those of U and V interleaved
    AG_I420,  // (H * 3 / 2, W): the rows of Y, then those of U and those of V, two to a row
    AG_YUYV,  // (H, W, 2): Y, U, Y and V for every two pixels
} ag_frame_format;

typedef enum ag_fit {
    AG_STRETCH,
    AG_LETTERBOX,  // all of the picture, in proportion, centred between two borders
    AG_CROP,       // the centre of the picture, in proportion
} ag_fit;

// In the first two, Y runs from 16 to 235. In the others it runs from 0 to 255, as in JPEG.
typedef enum ag_yuv { AG_BT601, AG_BT709, AG_BT601_FULL, AG_BT709_FULL } ag_yuv;

typedef struct ag_frame_options {
    ag_size2d size;            // of the result
    ag_frame_format format;    // of the frame
    ag_frame_format channels;  // of the result: AG_RGB, AG_BGR or AG_GRAY
    ag_fit fit;
    // These have an item for each channel of the result. A value is (pixel - mean) / std, with
    // pixels from 0 to 255, and `fill` is the pixel of a letterbox's borders.
    int64_t fill[3];
    float mean[3], std[3];
    bool antialias;  // shrinking averages all pixels as Pillow does, not the nearest four as OpenCV
    ag_yuv yuv;
    // Unless it is 0, the frame's columns from this one on are padding. AG_I420 needs it for a
    // pitch, as its second row of chroma starts halfway along the padded row.
    int64_t picture_width;
} ag_frame_options;

// From AG_RGB to AG_RGB, with AG_STRETCH, a `std` of 1 and AG_BT601. `size` remains to be set.
AG_API ag_frame_options ag_frame_defaults(void);
AG_API ag_status ag_frame_options_check(const ag_frame_options *options);
// Converts, resizes, fits and normalizes. The result is float32, float16, or uint8 for the pixels
// as they are, without `mean` and `std`. Allocates nothing after a thread's first call at a given
// size, unless `out` overlaps the frame.
AG_API ag_status ag_preprocess_infer(const ag_tensor *frame, const ag_frame_options *options,
                                     ag_type type, ag_layout layout, ag_tensor *out);
AG_API ag_status ag_preprocess(const ag_tensor *frame, const ag_frame_options *options,
                               ag_layout layout, const ag_tensor *out);
// The size of the picture in a frame of this shape.
AG_API ag_status ag_frame_size(const ag_tensor *frame, const ag_frame_options *options,
                               ag_size2d *size);
// Maps `count` points (x, y) of the result back to a picture of `frame_size`, in place, and clips
// them to it. A box (x1, y1, x2, y2) is two points.
AG_API ag_status ag_to_frame(const ag_frame_options *options, ag_size2d frame_size, float *points,
                             int64_t count);

typedef struct ag_nms_options {
    float iou;        // a box is dropped if it overlaps a better one by more than this
    float min_score;  // which a score must exceed, unless it is -INFINITY
    int64_t limit;    // of the boxes that are kept
} ag_nms_options;

// An `iou` of 0.5, any score, and no limit.
AG_API ag_nms_options ag_nms_defaults(void);
// Greedy non-maximum suppression. `boxes` is float32 (N, 4), as x1, y1, x2, y2, and `scores`
// float32 (N). With `classes`, which is int32 (N) or NULL, only boxes of one class suppress each
// other. `kept` has room for N or `limit` indices, and gets `count` of them, the best first.
AG_API ag_status ag_nms(const ag_tensor *boxes, const ag_tensor *scores, const ag_tensor *classes,
                        const ag_nms_options *options, int64_t *kept, int64_t *count);

// ---- Threads and CPU

// The most threads that one call uses, the caller's included. Results do not depend on it.
AG_API ag_status ag_set_num_threads(int64_t count);
AG_API int64_t ag_get_num_threads(void);

// The strings live as long as the process. Lists are separated by spaces.
typedef struct ag_cpu_info {
    const char *architecture;  // "aarch64", "x86_64", "arm" or "other"
    const char *isa;           // the instruction set in use, which ARMGEMM_ISA caps
    const char *isas;          // all that this CPU can run, slowest first
    const char *features;      // the CPU's features that matter to the kernels
} ag_cpu_info;

// Fails, as every operator then does, if ARMGEMM_ISA names no instruction set.
AG_API ag_status ag_get_cpu_info(ag_cpu_info *info);
// The instruction sets that this build lacks, and that `isas` therefore never lists, because its
// compiler was too old for them. Usually "".
AG_API const char *ag_omitted_isas(void);

#ifdef __cplusplus
}
#endif
#endif
