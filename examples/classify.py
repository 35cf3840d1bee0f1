"""Classify a photo with a model that was trained on ImageNet.

The first run downloads ResNet-18's weights (47 MB). It leaves the model and the default photo in
build/, where c/classify.c can take them from.
"""

import argparse

import numpy as np
from onnx import helper

import armgemm as ag
from pretrained import BUILD, IMAGENET_FRAMES, RESNET, load_class_names, load_photo, saved_model
from timm_to_onnx import classifier


def imagenet_labels() -> str:
    """A line for each class. timm's repository has none, so they come from another model's."""
    return "\n".join(load_class_names("microsoft/resnet-50"))


def resnet_with_labels() -> bytes:
    network = classifier(RESNET)
    helper.set_model_props(network, {"labels": imagenet_labels()})
    return network.SerializeToString()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", help="default: a motorcycle")
    parser.add_argument("--model", help="an .onnx or .agm file for 224x224; default: ResNet-18")
    options = parser.parse_args()

    if options.model:
        model = ag.load(options.model, frames=IMAGENET_FRAMES)
    else:
        model = ag.load(saved_model("resnet18.agm", resnet_with_labels, IMAGENET_FRAMES))
        load_photo(None).save(BUILD / "motorcycle.png")

    # The model takes the uint8 pixels at any size: it crops, resizes and normalizes them itself.
    [logits] = model(np.asarray(load_photo(options.photo)))

    labels = (model.metadata.get("labels") or imagenet_labels()).splitlines()
    odds = np.exp(logits - logits.max())
    for index in np.argsort(-odds)[:3]:
        print(f"{odds[index] / odds.sum():6.1%}  {labels[index]} (class {index})")


if __name__ == "__main__":
    main()
