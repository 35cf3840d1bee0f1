"""The layers and networks that are raced, and their data."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Layer:
    """One operator on one NHWC image, with "same" padding. Weighted kinds add bias and ReLU."""

    kind: str  # conv, deconv, linear, max, avg, mean or corr
    height: int
    width: int
    channels: int
    filters: int = 0
    kernel: int = 1  # for corr: the largest displacement
    stride: int = 1  # for corr: the step between displacements
    dilation: int = 1
    groups: int = 1

    @property
    def name(self) -> str:
        parts = [f"{self.kind} {self.height}x{self.width}x{self.channels}"]
        extras = {"o": self.filters, "k": self.kernel, "s": self.stride}
        extras |= {"d": self.dilation, "g": self.groups}
        return " ".join(parts + [f"{key}{value}" for key, value in extras.items() if value > 1])

    @property
    def family(self) -> str:
        if self.kind != "conv":
            return {"max": "pool", "avg": "pool", "mean": "pool"}.get(self.kind, self.kind)
        if self.groups == self.channels > 1:
            return "depthwise"
        return "stem" if self.channels <= 4 else "pointwise" if self.kernel == 1 else "dense"

    @property
    def weighted(self) -> bool:
        return self.kind in ("conv", "deconv", "linear")

    @property
    def plane(self) -> tuple[int, int]:
        """Output height and width."""
        if self.kind == "deconv":
            return self.height * self.stride, self.width * self.stride
        if self.kind == "mean":
            return 1, 1
        step = 1 if self.kind == "corr" else self.stride
        return -(-self.height // step), -(-self.width // step)

    @property
    def output_shape(self) -> tuple[int, int, int, int]:
        """Of any kind but corr."""
        return 1, *self.plane, self.filters or self.channels

    @property
    def pads(self) -> tuple[int, int, int, int]:
        """Top, left, bottom, right."""
        span = (self.kernel - 1) * self.dilation + 1
        rows, columns = (
            span - self.stride
            if self.kind == "deconv"
            else max((o - 1) * self.stride + span - i, 0)
            for i, o in zip((self.height, self.width), self.plane, strict=True)
        )
        return rows // 2, columns // 2, rows - rows // 2, columns - columns // 2

    @property
    def operations(self) -> int:
        """Multiply-adds of the direct algorithm; for corr, off padding; for pools, elements."""
        pixels = self.plane[0] * self.plane[1]
        if self.kind == "corr":
            reach = self.kernel // self.stride * self.stride
            shifts = range(-reach, reach + 1, self.stride)
            rows, columns = (sum(max(n - abs(d), 0) for d in shifts) for n in self.plane)
            return rows * columns * self.channels
        if self.kind in ("deconv", "mean"):
            pixels = self.height * self.width
        return pixels * self.kernel**2 * self.channels // self.groups * max(self.filters, 1)

    def data(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Input (NHWC), weight (HWIO; for corr, the second input) and bias."""
        random = np.random.default_rng(0)
        x = random.random((1, self.height, self.width, self.channels), np.float32) * 2 - 1
        shape = (self.kernel, self.kernel, self.channels // self.groups, max(self.filters, 1))
        w = random.random(x.shape if self.kind == "corr" else shape, np.float32) * 2 - 1
        scale = np.float32(1 if self.kind == "corr" else np.prod(shape[:3]) ** -0.5)
        return x, w * scale, random.random(shape[3], np.float32) / 4


@dataclass(frozen=True)
class ForcedLayer(Layer):
    """A layer on which armgemm must use one method, and for Winograd, so many points."""

    method: str = "direct"
    points: int = 0

    @property
    def choice(self) -> str:
        return f"{self.method}-{self.points}" if self.points else self.method

    @property
    def name(self) -> str:
        return f"{super().name} {self.choice}"


@dataclass(frozen=True)
class Network:
    """A whole ONNX file with one float32 input."""

    path: str
    shape: str  # such as 1x3x224x224
    kind = family = "model"
    operations = 0

    @property
    def name(self) -> str:
        return f"{Path(self.path).stem} {self.shape}"

    def data(self) -> np.ndarray:
        return np.random.default_rng(0).random([int(n) for n in self.shape.split("x")], np.float32)


Workload = Layer | Network


def depthwise(size: int, channels: int, kernel: int, stride: int = 1) -> Layer:
    return Layer("conv", size, size, channels, channels, kernel, stride, groups=channels)


SUITE = [
    Layer("conv", 224, 224, 3, 32, 3, 2),  # MobileNet
    Layer("conv", 224, 224, 3, 64, 7, 2),  # ResNet
    Layer("conv", 56, 56, 64, 64, 3),  # ResNet
    Layer("conv", 14, 14, 256, 256, 3),  # ResNet
    Layer("conv", 80, 80, 16, 16, 3),  # YOLOv8n
    Layer("conv", 56, 56, 64, 128, 3, 2),  # ResNet
    Layer("conv", 32, 32, 64, 64, 3, dilation=2),  # DeepLab, PWC-Net
    Layer("conv", 28, 28, 256, 256, 3, groups=32),  # ResNeXt
    Layer("conv", 28, 28, 32, 64, 5),  # Inception
    Layer("conv", 112, 112, 16, 96),  # MobileNetV2
    Layer("conv", 56, 56, 144, 24),  # MobileNetV2
    Layer("conv", 7, 7, 320, 1280),  # MobileNetV2
    depthwise(112, 32, 3),  # MobileNetV2
    depthwise(56, 144, 3, 2),  # MobileNetV2
    depthwise(14, 384, 3),  # MobileNetV2
    depthwise(28, 240, 5),  # EfficientNet
    depthwise(28, 192, 7),  # ConvNeXt
    Layer("deconv", 56, 56, 64, 32, 2, 2),  # U-Net
    Layer("deconv", 28, 28, 64, 64, 4, 2),  # FlowNet
    Layer("linear", 1, 1, 1280, 1000),  # a classifier
    Layer("linear", 197, 1, 384, 384),  # ViT-S
    Layer("max", 112, 112, 64, kernel=3, stride=2),  # ResNet
    Layer("max", 20, 20, 128, kernel=5),  # YOLOv8n
    Layer("avg", 28, 28, 192, kernel=3),  # Inception
    Layer("mean", 28, 28, 240),  # squeeze-and-excite
    Layer("corr", 56, 128, 64, kernel=4),  # PWC-Net
    Layer("corr", 24, 32, 256, kernel=20, stride=2),  # FlowNetC, half size
]

# The standard networks: each file's stem, and the shape of its input.
NETWORKS = {
    "resnet18": "1x3x224x224",
    "mobilenetv2_100": "1x3x224x224",
    "mobilenetv3_small_100": "1x3x224x224",
    "efficientnet_b0": "1x3x224x224",
    "yolov8n": "1x3x320x320",
}
INT8_NETWORKS = {f"{name}.int8": NETWORKS[name] for name in ("resnet18", "mobilenetv2_100")}
