"""Put a photo through the first convolution of ResNet-18, and save its 64 feature maps.

To run it on an emulated Cortex-A72:

    wheels/cross-run --with huggingface_hub --with pillow --with safetensors \\
        examples/feature_maps.py
"""

import argparse

import numpy as np
from PIL import Image

import armgemm as ag
from pretrained import IMAGENET_FRAMES, fold_batch_norm, load_photo, load_weights


def numpy_convolution(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """The same layer in float64, to check against."""
    padded = np.pad(x.astype(np.float64), [(3, 3), (3, 3), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (7, 7), axis=(0, 1))[::2, ::2]
    return np.maximum(np.einsum("yxcij,ijcf->yxf", windows, weight, optimize=True) + bias, 0)


def mosaic(maps: np.ndarray) -> Image.Image:
    """An 8 by 8 grid of the maps, each scaled to its own range."""
    height, width, _ = maps.shape
    scaled = (maps - maps.min(axis=(0, 1))) / np.maximum(np.ptp(maps, axis=(0, 1)), 1e-6)
    grid = scaled.reshape(height, width, 8, 8).transpose(2, 0, 3, 1).reshape(8 * height, 8 * width)
    return Image.fromarray(np.uint8(255 * grid))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", nargs="?", help="default: a motorcycle")
    parser.add_argument("--output", default="feature_maps.png")
    arguments = parser.parse_args()

    x = ag.preprocess(np.asarray(load_photo(arguments.photo)), IMAGENET_FRAMES)
    weight, bias = fold_batch_norm(load_weights(), "conv1", "bn1")
    layer = ag.Conv2d(weight, bias, stride=2, padding=3, activation="relu")
    maps = layer(x)
    print(f"{x.shape} -> {maps.shape}: {layer.algorithm(x.shape)} on {ag.cpu_info().isa}")

    expected = numpy_convolution(x, weight, bias)
    error = abs(maps - expected).max() / expected.max()
    print(f"differs from float64 NumPy by {error:.1e} of the largest value")
    mosaic(maps).save(arguments.output)
    print(f"saved {arguments.output}")


if __name__ == "__main__":
    main()
