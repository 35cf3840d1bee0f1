// One layer of Arm Compute Library behind a C interface, for acl.py. All tensors are NHWC.
#include <arm_compute/runtime/NEON/functions/NEConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEDepthwiseConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEPoolingLayer.h>
#include <arm_compute/runtime/Scheduler.h>
#include <arm_compute/runtime/Tensor.h>

#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <vector>

using namespace arm_compute;

namespace {

// acl.py has the same two lists and two structures.
enum Kind { CONVOLUTION, DEPTHWISE, MAX_POOL, AVERAGE_POOL };
enum Element { F32, F16, I8, I8_WEIGHT, I32 };
constexpr DataType TYPES[] = {DataType::F32, DataType::F16, DataType::QASYMM8_SIGNED,
                              DataType::QSYMM8_PER_CHANNEL, DataType::S32};

struct Array {
    void *data;
    const float *scales;
    int shape[4];  // innermost first
    int element, scale_count, zero;
};

struct Geometry {
    int kernel, stride, dilation, top, left, bottom, right;
};

struct Layer {
    Tensor x, w, bias, y;
    std::unique_ptr<IFunction> function;
};

void describe(Tensor &tensor, const Array &array) {
    const int *n = array.shape;
    TensorInfo info(TensorShape(n[0], n[1], n[2], n[3]), 1, TYPES[array.element], DataLayout::NHWC);
    if (array.element == I8) info.set_quantization_info({array.scales[0], array.zero});
    if (array.element == I8_WEIGHT)
        info.set_quantization_info(std::vector(array.scales, array.scales + array.scale_count));
    tensor.allocator()->init(info);
}

void fill(Tensor &tensor, const Array &array) {
    if (tensor.info()->has_padding()) throw std::runtime_error("a tensor is padded");
    tensor.allocator()->allocate();
    std::memcpy(tensor.buffer(), array.data, tensor.info()->total_size());
}

// Without a memory manager, a function allocates its workspace once and keeps it.
template <class Function>
Function &create(Layer &layer) {
    layer.function = std::make_unique<Function>(nullptr);
    return static_cast<Function &>(*layer.function);
}

void configure(Layer &layer, Kind kind, const Geometry &window) {
    const PadStrideInfo steps(window.stride, window.stride, window.left, window.right, window.top,
                              window.bottom, DimensionRoundingType::FLOOR);
    const Size2D dilation(window.dilation, window.dilation);
    const ActivationLayerInfo relu(ActivationLayerInfo::ActivationFunction::RELU);
    const bool fast_math = true, exclude_padding = true;
    if (kind == CONVOLUTION) {
        create<NEConvolutionLayer>(layer).configure(&layer.x, &layer.w, &layer.bias, &layer.y,
                                                    steps, {}, dilation, relu, fast_math);
    } else if (kind == DEPTHWISE) {
        create<NEDepthwiseConvolutionLayer>(layer).configure(&layer.x, &layer.w, &layer.bias,
                                                             &layer.y, steps, 1, relu, dilation);
    } else {
        const PoolingType type = kind == MAX_POOL ? PoolingType::MAX : PoolingType::AVG;
        const PoolingLayerInfo pool(type, window.kernel, DataLayout::NHWC, steps, exclude_padding);
        create<NEPoolingLayer>(layer).configure(&layer.x, &layer.y, pool);
    }
}

}  // namespace

// The arrays are the input, the weight, the bias and the output. Null if ACL refuses the layer.
// A layer is never destroyed: its inline destructors come from headers older than the library.
extern "C" void *acl_create(int kind, const Array *arrays, const Geometry *window, int threads) {
    try {
        Scheduler::get().set_num_threads(threads);
        Layer *layer = new Layer;
        Tensor *tensors[] = {&layer->x, &layer->w, &layer->bias, &layer->y};
        for (int i = 0; i < 4; i++) describe(*tensors[i], arrays[i]);
        configure(*layer, Kind(kind), *window);
        for (int i = 0; i < 4; i++) fill(*tensors[i], arrays[i]);
        layer->function->prepare();
        return layer;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "ACL: %s\n", error.what());
        return nullptr;
    }
}

extern "C" void acl_run(void *layer) { static_cast<Layer *>(layer)->function->run(); }

extern "C" void acl_read(void *layer, void *out) {
    const Tensor &y = static_cast<Layer *>(layer)->y;
    std::memcpy(out, y.buffer(), y.info()->total_size());
}
