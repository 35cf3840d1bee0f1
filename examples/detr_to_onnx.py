"""Writes the DETR object detector as an ONNX model, with no need of PyTorch.

Its output and its class names have the form of a YOLO export's, so the same code reads both.
"""

import numpy as np
from onnx import helper

import armgemm as ag
from pretrained import IMAGENET_MEAN, IMAGENET_STD, load_class_names
from timm_to_onnx import Builder

DETR = "facebook/detr-resnet-50"
HEIGHT, WIDTH = 640, 640
STRIDE = 32  # of the backbone
CHANNELS, HEADS, LAYERS = 256, 8, 6
# The photo is stretched, as borders would shift the boxes: DETR must be told of them by a mask.
FRAMES = ag.FrameOptions((HEIGHT, WIDTH), antialias=True, mean=IMAGENET_MEAN, std=IMAGENET_STD)


def resnet50(net: Builder, root: str) -> str:
    x = net.op("Relu", net.conv("input", f"{root}.conv1", f"{root}.bn1", 2))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate([3, 4, 6, 3], start=1):
        for index in range(blocks):
            block = f"{root}.layer{stage}.{index}"
            stride = 2 if stage > 1 and index == 0 else 1
            y = net.op("Relu", net.conv(x, f"{block}.conv1", f"{block}.bn1"))
            y = net.op("Relu", net.conv(y, f"{block}.conv2", f"{block}.bn2", stride))
            y = net.conv(y, f"{block}.conv3", f"{block}.bn3")
            if index == 0:
                x = net.conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = net.op("Relu", net.op("Add", x, y))
    return x


def position_codes(height: int, width: int) -> np.ndarray:
    """For each pixel, sines and cosines of its row at many frequencies, and then of its column."""
    frequencies = 10000 ** -np.linspace(0, 1, CHANNELS // 4, endpoint=False)
    places = (np.indices((height, width)).reshape(2, -1).T + 1) / [height, width]
    angles = 2 * np.pi * places[..., None] * frequencies
    return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(-1, CHANNELS)


def reshape(net: Builder, x: str, *shape: int) -> str:
    return net.op("Reshape", x, net.constant(shape, np.int64))


def linear(net: Builder, x: str, name: str) -> str:
    return net.op("Gemm", x, net.weights[f"{name}.weight"], net.weights[f"{name}.bias"], transB=1)


def layer_norm(net: Builder, x: str, name: str) -> str:
    scale, bias = net.weights[f"{name}.weight"], net.weights[f"{name}.bias"]
    return net.op("LayerNormalization", x, scale, bias)


def attend(net: Builder, x: str, name: str, queries: str, keys: str, values: str) -> str:
    """Adds the result of attention to `x`, and normalizes the sum."""

    def heads(source: str, part: str, order: list[int]) -> str:
        projected = linear(net, source, f"{name}.{part}_proj")
        return net.op("Transpose", reshape(net, projected, 0, HEADS, -1), perm=order)

    scores = net.op("MatMul", heads(queries, "q", [1, 0, 2]), heads(keys, "k", [1, 2, 0]))
    shares = net.op("Softmax", net.op("Mul", scores, (CHANNELS / HEADS) ** -0.5))
    y = net.op("MatMul", shares, heads(values, "v", [1, 0, 2]))
    y = reshape(net, net.op("Transpose", y, perm=[1, 0, 2]), -1, CHANNELS)
    y = linear(net, y, f"{name}.out_proj")
    return layer_norm(net, net.op("Add", x, y), f"{name}_layer_norm")


def feed_forward(net: Builder, x: str, layer: str) -> str:
    y = linear(net, net.op("Relu", linear(net, x, f"{layer}.fc1")), f"{layer}.fc2")
    return layer_norm(net, net.op("Add", x, y), f"{layer}.final_layer_norm")


def transformer(net: Builder, pixels: str) -> str:
    """Turns a row of features for each pixel into one for each of 100 candidate objects."""
    positions = net.constant(position_codes(HEIGHT // STRIDE, WIDTH // STRIDE))
    for layer in (f"model.encoder.layers.{index}" for index in range(LAYERS)):
        placed = net.op("Add", pixels, positions)
        pixels = attend(net, pixels, f"{layer}.self_attn", placed, placed, pixels)
        pixels = feed_forward(net, pixels, layer)

    keys = net.op("Add", pixels, positions)
    queries = net.weights["model.query_position_embeddings.weight"]
    x = net.constant(np.zeros_like(queries))
    for layer in (f"model.decoder.layers.{index}" for index in range(LAYERS)):
        placed = net.op("Add", x, queries)
        x = attend(net, x, f"{layer}.self_attn", placed, placed, x)
        x = attend(net, x, f"{layer}.encoder_attn", net.op("Add", x, queries), keys, pixels)
        x = feed_forward(net, x, layer)
    return layer_norm(net, x, "model.decoder.layernorm")


def detector() -> bytes:
    net, names = Builder(DETR), load_class_names(DETR)
    maps = net.conv(resnet50(net, "model.backbone.conv_encoder.model"), "model.input_projection")
    objects = transformer(net, net.op("Transpose", reshape(net, maps, CHANNELS, -1)))

    # The last class means "no object", and is dropped.
    scores = net.op("Softmax", linear(net, objects, "class_labels_classifier"))
    scores = net.op("Gather", scores, net.constant(range(len(names)), np.int64), axis=1)
    boxes = objects
    for index, activation in enumerate(["Relu", "Relu", "Sigmoid"]):
        boxes = net.op(activation, linear(net, boxes, f"bbox_predictor.layers.{index}"))
    boxes = net.op("Mul", boxes, [WIDTH, HEIGHT, WIDTH, HEIGHT])

    rows = net.op("Transpose", net.op("Concat", boxes, scores, axis=1))
    shape = [1, 4 + len(names), 100]
    network = net.model([1, 3, HEIGHT, WIDTH], reshape(net, rows, *shape), shape)
    helper.set_model_props(network, {"names": repr(dict(enumerate(names)))})
    return network.SerializeToString()
