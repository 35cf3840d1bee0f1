"""Pretrained models match onnxruntime, when the packages that bring them are installed."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import armgemm as ag
from onnx_models import plain_session
from support import ROOT, native_only, run_python

pytestmark = [native_only, pytest.mark.lengthy]

OCR_SHAPES = {
    "det": [(1, 3, 96, 160), (2, 3, 64, 32)],
    "cls": [(1, 3, 48, 192), (3, 3, 48, 100)],
    "rec": [(1, 3, 48, 160), (2, 3, 48, 72)],
}


def photo(shape, name):
    """One of scikit-image's, from -1 to 1. The images of a batch differ in contrast."""
    skimage = pytest.importorskip("skimage")
    pixels = (
        skimage.color.gray2rgb(skimage.data.page()) if name == "page" else skimage.data.coffee()
    )
    image = skimage.transform.resize(pixels, shape[2:]).transpose(2, 0, 1) * 2 - 1
    return np.array([image / (1 + index) for index in range(shape[0])], "float32")


def results(path, inputs, precision="float32"):
    """Ours and onnxruntime's, for each input."""
    model, session = ag.load(path, precision=precision), plain_session(str(path))
    return [(model(x), session.run(None, {model.inputs[0].name: x})[0]) for x in inputs]


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    for package in ("onnxruntime", "safetensors", "skimage"):
        pytest.importorskip(package)
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except OSError as error:
        pytest.skip(f"cannot download the model: {error}")
    folder = tmp_path_factory.mktemp("zoo")
    run_python(ROOT / "benchmarks" / "zoo.py", folder, "resnet18.a1_in1k")
    return folder


# An output level of the int8 model is about 0.5% of its largest logit.
@pytest.mark.parametrize(
    ("file", "precision", "share"),
    [
        ("resnet18.onnx", "float32", 1e-4),
        ("resnet18.onnx", "float16", 1e-2),
        ("resnet18.int8.onnx", "float32", 0.04),
    ],
)
def test_resnet(zoo, file, precision, share):
    [(ours, theirs)] = results(zoo / file, [photo((1, 3, 224, 224), "coffee")], precision)
    np.testing.assert_allclose(ours, theirs, 0, share * np.abs(theirs).max())
    assert ours.argmax() == theirs.argmax()


@pytest.mark.parametrize("stage", OCR_SHAPES)
def test_rapidocr(stage):
    package = find_spec("rapidocr")  # not imported, as that would need OpenCV
    if package is None:
        pytest.skip("rapidocr is not installed")
    [path] = Path(package.origin).parent.glob(f"models/*_{stage}_*.onnx")
    for ours, theirs in results(path, [photo(shape, "page") for shape in OCR_SHAPES[stage]]):
        np.testing.assert_allclose(ours, theirs, 0, 1e-3 * theirs.max())
        assert ours.shape == theirs.shape


READ_A_PAGE = """
import importlib, sys
import skimage.data
runtime = sys.modules["onnxruntime"] = importlib.import_module(sys.argv[1])
from rapidocr import RapidOCR
reader = RapidOCR(params={"Global.log_level": "error"})
lines = reader(skimage.data.page()).txts
assert isinstance(reader.text_rec.session.session, runtime.InferenceSession)
print(ascii(lines))
"""


def test_rapidocr_reads_a_page_through_our_session():
    if find_spec("rapidocr") is None:
        pytest.skip("rapidocr is not installed")
    for package in ("onnxruntime", "skimage"):
        pytest.importorskip(package)
    ours, theirs = (
        run_python("-c", READ_A_PAGE, runtime).splitlines()[-1]
        for runtime in ("armgemm.onnxruntime", "onnxruntime")
    )
    assert "Region-based segmentation" in theirs
    assert ours == theirs
