"""Classify a photo with ResNet-18, using armgemm for every layer."""

import argparse
import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import armgemm as ag
from pretrained import fold_batch_norm, load_photo, load_weights

Weights = dict[str, np.ndarray]


def make_conv(
    weights: Weights, conv: str, norm: str, stride: int = 1, activation: str | None = "relu"
) -> ag.Conv2d:
    weight, bias = fold_batch_norm(weights, conv, norm)
    return ag.Conv2d(weight, bias, stride=stride, padding=len(weight) // 2, activation=activation)


class Block:
    def __init__(self, weights: Weights, name: str) -> None:
        self.shortcut = None
        if f"{name}.downsample.0.weight" in weights:
            conv, norm = f"{name}.downsample.0", f"{name}.downsample.1"
            self.shortcut = make_conv(weights, conv, norm, stride=2, activation=None)
        self.first = make_conv(weights, f"{name}.conv1", f"{name}.bn1", 2 if self.shortcut else 1)
        self.second = make_conv(weights, f"{name}.conv2", f"{name}.bn2")

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.second(self.first(x), residual=self.shortcut(x) if self.shortcut else x)


class ResNet18:
    def __init__(self, weights: Weights) -> None:
        self.stem = make_conv(weights, "conv1", "bn1", stride=2)
        self.blocks = [Block(weights, f"layer{i}.{j}") for i in (1, 2, 3, 4) for j in (0, 1)]
        self.head = ag.Dense(weights["fc.weight"].T, weights["fc.bias"])

    def __call__(self, image: np.ndarray) -> np.ndarray:
        x = ag.max_pool2d(self.stem(image), 3, stride=2, padding=1)
        for block in self.blocks:
            x = block(x)
        return self.head(ag.global_avg_pool2d(x)).ravel()


def load_labels() -> dict[str, str]:
    """ImageNet's class names. timm's repository has none, so they come from another model's."""
    config = Path(hf_hub_download("microsoft/resnet-50", "config.json"))
    return json.loads(config.read_text())["id2label"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", help="default: a cup of coffee")
    photo = load_photo(parser.parse_args().photo)
    logits = ResNet18(load_weights())(photo)

    odds, labels = np.exp(logits - logits.max()), load_labels()
    for index in np.argsort(-odds)[:3]:
        print(f"{odds[index] / odds.sum():6.1%}  {labels[str(index)]} (class {index})")


if __name__ == "__main__":
    main()
