"""What the examples share: pretrained weights from huggingface.co, and a photo."""

import json
from collections.abc import Callable
from pathlib import Path

import huggingface_hub
import numpy as np
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import armgemm as ag

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
RESNET = "timm/resnet18.a1_in1k"
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)
IMAGENET_FRAMES = ag.FrameOptions(
    224, fit="crop", antialias=True, mean=IMAGENET_MEAN, std=IMAGENET_STD
)


def download(repository: str, file: str) -> str:
    """The file's path in huggingface_hub's cache, to which it is fetched the first time."""
    huggingface_hub.logging.set_verbosity_error()  # no advice to log in
    huggingface_hub.utils.disable_progress_bars()
    return huggingface_hub.hf_hub_download(repository, file)


def load_weights(repository: str = RESNET) -> dict[str, np.ndarray]:
    return load_file(download(repository, "model.safetensors"))


def load_class_names(repository: str) -> list[str]:
    names = json.loads(Path(download(repository, "config.json")).read_bytes())["id2label"]
    return [names[str(index)] for index in range(len(names))]


def fold_batch_norm(
    weights: dict[str, np.ndarray], conv: str, norm: str
) -> tuple[np.ndarray, np.ndarray]:
    """The HWIO weight and the bias of one convolution that does the work of both layers."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
    return weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale, bias


def saved_model(name: str, make_onnx: Callable[[], bytes], frames: ag.FrameOptions) -> Path:
    """An .agm file in build/, which is converted from ONNX the first time."""
    path = BUILD / name
    if not path.exists():
        print(f"making {path} of weights from huggingface.co")
        BUILD.mkdir(exist_ok=True)
        ag.load(make_onnx(), frames=frames).save(path)
    return path


def load_photo(path: str | None) -> Image.Image:
    """The file, upright and in RGB, or else the motorcycle from the README's picture.

    That photo is from the Middlebury 2014 stereo data set, by Scharstein and others.
    """
    if path:
        return ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    pair = Image.open(ROOT / "docs" / "disparity.png").convert("RGB")
    return pair.crop((0, 0, pair.width // 2, pair.height))
