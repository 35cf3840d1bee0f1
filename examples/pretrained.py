"""The weights of timm's classifiers, and a photo prepared for them."""

import numpy as np
import skimage.data
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.numpy import load_file

RESNET = "resnet18.a1_in1k"
IMAGENET_MEAN = np.float32([0.485, 0.456, 0.406])
IMAGENET_STD = np.float32([0.229, 0.224, 0.225])


def load_weights(name: str = RESNET) -> dict[str, np.ndarray]:
    """Downloads them from huggingface.co the first time: 47 MB for ResNet-18."""
    return load_file(hf_hub_download(f"timm/{name}", "model.safetensors"))


def fold_batch_norm(
    weights: dict[str, np.ndarray], conv: str, norm: str
) -> tuple[np.ndarray, np.ndarray]:
    """The HWIO weight and the bias of one convolution that does the work of both layers."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
    return weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale, bias


def load_photo(path: str | None) -> np.ndarray:
    """A (224, 224, 3) input made from the file, or else from scikit-image's cup of coffee."""
    photo = Image.open(path) if path else Image.fromarray(skimage.data.coffee())
    square = ImageOps.fit(ImageOps.exif_transpose(photo).convert("RGB"), (224, 224))
    return (np.asarray(square, np.float32) / 255 - IMAGENET_MEAN) / IMAGENET_STD
