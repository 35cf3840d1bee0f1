# armgemm.h, for Cython.
from libc.stdint cimport int32_t, int64_t

cdef extern from "armgemm.h" nogil:
    const char *AG_VERSION
    enum: AG_MAX_RANK, AG_MAX_THREADS, AG_NAME_BYTES

    ctypedef enum ag_status:
        AG_OK, AG_INVALID_VALUE, AG_INVALID_TYPE, AG_OUT_OF_MEMORY, AG_IO_ERROR
    ctypedef enum ag_type:
        AG_FLOAT32, AG_FLOAT16, AG_INT8, AG_UINT8, AG_INT32, AG_INT64, AG_BOOL, AG_FLOAT64
        AG_INT16, AG_UINT16, AG_UINT32, AG_UINT64
    ctypedef enum ag_layout: AG_NHWC, AG_NCHW
    ctypedef enum ag_direction: AG_FORWARD, AG_BACKWARD
    ctypedef enum ag_rounding: AG_FLOOR, AG_CEIL, AG_EXACT
    ctypedef enum ag_algorithm: AG_AUTO, AG_DIRECT
    ctypedef enum ag_pooling_type: AG_POOL_MAX, AG_POOL_AVG, AG_POOL_L2
    ctypedef enum ag_activation_kind:
        AG_IDENTITY, AG_RELU, AG_RELU6, AG_CLIP, AG_LEAKY_RELU, AG_HARDSWISH, AG_SILU, AG_SIGMOID
        AG_GELU

    ctypedef struct ag_tensor:
        void *data
        ag_type type
        int64_t rank
        int64_t shape[AG_MAX_RANK]
        int64_t strides[AG_MAX_RANK]

    ctypedef struct ag_size2d:
        int64_t height, width

    ctypedef struct ag_padding2d:
        int64_t top, left, bottom, right

    ctypedef struct ag_sliding:
        ag_size2d stride, dilation, output_padding
        ag_padding2d padding
        bint same_padding

    ctypedef struct ag_activation:
        ag_activation_kind kind
        float low, high, slope

    ctypedef struct ag_quantization:
        float input_scale, output_scale
        int32_t input_zero_point, output_zero_point
        const float *weight_scales
        const int32_t *weight_zero_points
        int64_t weight_scale_count, weight_zero_point_count
        bint requantizes

    ctypedef struct ag_conv2d_options:
        const ag_quantization *quantization
        ag_sliding sliding
        int64_t groups
        ag_activation activation
        ag_algorithm algorithm
        ag_layout layout
        bint single_use

    ctypedef struct ag_layer

    ctypedef struct ag_convolution_parameters:
        int64_t input_width, input_height, input_channels, kernel_width, kernel_height
        int64_t output_width, output_height, output_stride_w, output_stride_h
        int64_t padding_top, padding_left
        float padding_value
        int64_t dilation_w, dilation_h

    ctypedef struct ag_pool2d_attributes:
        ag_size2d pool_size
        ag_pooling_type pool_type
        ag_sliding sliding
        bint exclude_padding, ceil_mode
        bint whole_plane "global"

    ctypedef struct ag_correlation_attrs:
        int64_t kernel_size, stride1, stride2
        ag_size2d max_displacement
        ag_padding2d padding
        bint is_multiply

    ctypedef struct ag_slice_parameters:
        int64_t count, item_bytes
        const int64_t *starts
        const int64_t *ends
        const int64_t *axes
        const int64_t *steps

    ctypedef struct ag_cpu_info:
        const char *architecture
        const char *isa
        const char *isas
        const char *features

    const char *ag_error_message()
    ag_status ag_tensor_init(ag_tensor *, void *, ag_type, int64_t, const int64_t *)

    int64_t ag_tensor_bytes(const ag_tensor *)

    ag_sliding ag_sliding_defaults()
    ag_status ag_size2d_check(const ag_size2d *)
    ag_status ag_padding2d_check(const ag_padding2d *)
    ag_status ag_infer_plane(
        ag_size2d, ag_size2d, const ag_sliding *, ag_direction, ag_rounding, ag_size2d *)

    ag_status ag_quantization_check(const ag_quantization *)
    ag_status ag_quantize(const ag_tensor *, float, int32_t, const ag_tensor *)
    ag_status ag_dequantize(const ag_tensor *, float, int32_t, const ag_tensor *)

    ag_status ag_matmul_infer(const ag_tensor *, const ag_tensor *, ag_tensor *)
    ag_status ag_gemm(
        const ag_tensor *, const ag_tensor *, const ag_tensor *, float, float, const ag_tensor *)

    ag_conv2d_options ag_conv2d_defaults()
    ag_status ag_conv2d_create(
        const ag_tensor *, const ag_tensor *, const ag_conv2d_options *, ag_layer **)
    ag_status ag_conv_transpose2d_create(
        const ag_tensor *, const ag_tensor *, const ag_conv2d_options *, ag_layer **)
    ag_status ag_dense_create(
        const ag_tensor *, const ag_tensor *, const ag_activation *, const ag_quantization *,
        ag_layer **)
    ag_status ag_layer_infer(const ag_layer *, const ag_tensor *, ag_tensor *)
    ag_status ag_layer_run(ag_layer *, const ag_tensor *, const ag_tensor *, const ag_tensor *)
    ag_status ag_layer_algorithm(const ag_layer *, const ag_tensor *, char *)
    ag_status ag_layer_weights(const ag_layer *, const ag_tensor *, const ag_tensor *)
    void ag_layer_destroy(ag_layer *)

    ag_status ag_convolution_parameters_check(const ag_convolution_parameters *)
    ag_status ag_conv_gemm_infer(
        const ag_tensor *, const ag_tensor *, const ag_convolution_parameters *,
        const ag_quantization *, ag_tensor *)
    ag_status ag_conv_gemm(
        const ag_tensor *, const ag_tensor *, const ag_tensor *, const ag_convolution_parameters *,
        const ag_activation *, const ag_quantization *, const ag_tensor *)

    ag_pool2d_attributes ag_pool2d_defaults()
    ag_status ag_pool2d_attributes_check(const ag_pool2d_attributes *)
    ag_status ag_pool2d_infer(
        const ag_tensor *, const ag_pool2d_attributes *, ag_layout, ag_tensor *)
    ag_status ag_pool2d(
        const ag_tensor *, const ag_pool2d_attributes *, ag_layout, const ag_tensor *)

    ag_status ag_correlation_attrs_check(const ag_correlation_attrs *)
    ag_status ag_correlation_infer(
        const ag_tensor *, const ag_tensor *, const ag_correlation_attrs *, ag_layout, ag_tensor *)
    ag_status ag_correlation(
        const ag_tensor *, const ag_tensor *, const ag_correlation_attrs *, const ag_activation *,
        ag_layout, const ag_tensor *)

    ag_status ag_slice_infer(const ag_tensor *, const ag_slice_parameters *, ag_tensor *)
    ag_status ag_slice(const ag_tensor *, const ag_slice_parameters *, const ag_tensor *)
    ag_status ag_slice_grad(const ag_tensor *, const ag_slice_parameters *, const ag_tensor *)

    ctypedef enum ag_frame_format:
        AG_RGB, AG_BGR, AG_RGBA, AG_BGRA, AG_GRAY, AG_NV12, AG_I420, AG_YUYV
    ctypedef enum ag_fit: AG_STRETCH, AG_LETTERBOX, AG_CROP
    ctypedef enum ag_yuv: AG_BT601, AG_BT709, AG_BT601_FULL, AG_BT709_FULL

    ctypedef struct ag_frame_options:
        ag_size2d size
        ag_frame_format format, channels
        ag_fit fit
        int64_t fill[3]
        float mean[3]
        float std[3]
        bint antialias
        ag_yuv yuv
        int64_t picture_width

    ag_status ag_frame_options_check(const ag_frame_options *)
    ctypedef struct ag_nms_options:
        float iou, min_score
        int64_t limit

    ag_nms_options ag_nms_defaults()
    ag_status ag_nms(
        const ag_tensor *, const ag_tensor *, const ag_tensor *, const ag_nms_options *, int64_t *,
        int64_t *)

    ag_status ag_preprocess_infer(
        const ag_tensor *, const ag_frame_options *, ag_type, ag_layout, ag_tensor *)
    ag_status ag_preprocess(
        const ag_tensor *, const ag_frame_options *, ag_layout, const ag_tensor *)
    ag_status ag_frame_size(const ag_tensor *, const ag_frame_options *, ag_size2d *)
    ag_status ag_to_frame(const ag_frame_options *, ag_size2d, float *, int64_t)

    ag_status ag_set_num_threads(int64_t)
    int64_t ag_get_num_threads()
    ag_status ag_get_cpu_info(ag_cpu_info *)
    const char *ag_omitted_isas()
