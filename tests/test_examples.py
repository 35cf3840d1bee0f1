"""The Python examples, run as a user would, when the `examples` extra is installed."""

import re

import numpy as np
import pytest

from support import ROOT, native_only, run_python

Image = pytest.importorskip("PIL.Image")
pytest.importorskip("skimage")

pytestmark = native_only


@pytest.fixture(scope="module")
def downloads():
    pytest.importorskip("safetensors")
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
        hub.hf_hub_download("microsoft/resnet-50", "config.json")
    except OSError as error:
        pytest.skip(f"cannot download the model: {error}")


def run_example(name, folder):
    return run_python(ROOT / "examples" / name, cwd=folder)


def assert_picture(path, size):
    with Image.open(path) as picture:
        assert picture.size == size
        assert np.std(picture) > 20  # not blank


@pytest.mark.usefixtures("downloads")
def test_feature_maps_match_numpy(tmp_path):
    report = run_example("feature_maps.py", tmp_path)
    assert float(re.search(r"NumPy by (\S+)", report)[1]) < 2e-5
    assert_picture(tmp_path / "feature_maps.png", (896, 896))


@pytest.mark.usefixtures("downloads")
def test_the_coffee_is_an_espresso(tmp_path):
    pytest.importorskip("onnx")
    assert run_example("classify.py", tmp_path).splitlines()[0].endswith("espresso (class 967)")


def test_the_disparity_map_is_near_the_ground_truth(tmp_path):
    report = run_example("disparity.py", tmp_path)
    assert float(re.search(r"(\S+)% of pixels", report)[1]) > 85
    assert_picture(tmp_path / "disparity.png", (2 * 741, 500))
