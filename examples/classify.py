"""Classify a photo with an ONNX model that was trained on ImageNet."""

import argparse
import json
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

import armgemm as ag
from pretrained import RESNET, load_photo
from timm_to_onnx import classifier


def resnet_file() -> Path:
    """Is written the first time, from timm's weights."""
    path = Path(__file__).resolve().parent.parent / "build" / f"{RESNET}.onnx"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        onnx.save(classifier(RESNET), partial := path.with_suffix(".partial"))
        partial.replace(path)
    return path


def load_labels() -> dict[str, str]:
    """ImageNet's class names. timm's repository has none, so they come from another model's."""
    config = Path(hf_hub_download("microsoft/resnet-50", "config.json"))
    return json.loads(config.read_text())["id2label"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", help="default: a cup of coffee")
    parser.add_argument("--model", help="an .onnx file; default: a pretrained ResNet-18")
    options = parser.parse_args()

    model = ag.load(options.model or resnet_file())
    photo = load_photo(options.photo)
    [logits] = model(photo.transpose(2, 0, 1)[None])

    odds, labels = np.exp(logits - logits.max()), load_labels()
    for index in np.argsort(-odds)[:3]:
        print(f"{odds[index] / odds.sum():6.1%}  {labels[str(index)]} (class {index})")


if __name__ == "__main__":
    main()
