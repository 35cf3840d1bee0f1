"""The Python examples, run as a user would, when the `examples` extra is installed."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from building import build_on_package, run
from support import ROOT, native_only, run_python

Image = pytest.importorskip("PIL.Image")
pytest.importorskip("safetensors")
hub = pytest.importorskip("huggingface_hub")

pytestmark = native_only


def download(repository, file):
    try:
        hub.hf_hub_download(repository, file)
    except OSError as error:
        pytest.skip(f"cannot download the model: {error}")


@pytest.fixture(scope="module")
def downloads():
    download("timm/resnet18.a1_in1k", "model.safetensors")
    download("microsoft/resnet-50", "config.json")


@pytest.fixture(scope="module")
def best_class(downloads):
    """The first line of classify.py's answer, after it has left its files in build/."""
    pytest.importorskip("onnx")
    return run_example("classify.py", ROOT / "tests").splitlines()[-3]


def run_example(name, folder, *arguments):
    return run_python(ROOT / "examples" / name, *arguments, cwd=folder)


def detections(report):
    """The name and the box of each."""
    found = re.findall(r"%  (.+) at \[(.+)\]", report)
    return [(name, [*map(int, box.split(","))]) for name, box in found]


def assert_picture(path, size):
    with Image.open(path) as picture:
        assert picture.size == size
        assert np.std(picture) > 20  # not blank


@pytest.mark.usefixtures("downloads")
def test_feature_maps_match_numpy(tmp_path):
    report = run_example("feature_maps.py", tmp_path)
    assert float(re.search(r"NumPy by (\S+)", report)[1]) < 2e-5
    assert_picture(tmp_path / "feature_maps.png", (896, 896))


def test_the_motorcycle_is_a_moped(best_class):
    assert best_class.endswith("moped (class 665)")  # ImageNet has no class for motorcycles


@pytest.mark.parametrize("compiler", ["cc -std=c11", "c++ -std=c++11 -x c++"])
def test_the_c_classifier_gives_the_same_answer(compiler, best_class, tmp_path):
    if not shutil.which(compiler.split()[0]) or not Path("/usr/include/stb").exists():
        pytest.skip("needs a compiler and stb_image")
    source = ROOT / "examples" / "c" / "classify.c"
    program = build_on_package(compiler.split(), source, tmp_path / "classify")
    files = ROOT / "build" / "resnet18.agm", ROOT / "build" / "motorcycle.png"
    assert run(program, *files) == f"{best_class}\n"


def test_detr_finds_the_motorcycle_and_the_bench(tmp_path):
    pytest.importorskip("onnx")
    download("facebook/detr-resnet-50", "model.safetensors")
    found = detections(run_example("detect.py", tmp_path, "--min-score", 0.5))
    assert found[0] == ("motorcycle", pytest.approx([50, 40, 370, 245], abs=8))
    assert ("bench", pytest.approx([20, 55, 155, 165], abs=8)) in found
    assert_picture(tmp_path / "detections.png", (400, 270))


def test_a_yolo_output_becomes_boxes_in_the_photo(tmp_path):
    onnx = pytest.importorskip("onnx")
    candidates = [  # x, y, width, height, and a score for each of two classes
        [32, 32, 20, 10, 0.9, 0.1],
        [33, 32, 20, 10, 0.8, 0.1],  # overlaps a better one
        [33, 32, 20, 10, 0.1, 0.7],  # so does this, but it is of another class
        [10, 20, 8, 4, 0.2, 0.1],  # too unlikely
    ]
    values = ", ".join(map(str, np.transpose(candidates).ravel()))
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        yolo (float[1, 3, 64, 64] images) => (float[1, 6, 4] rows) {{
            rows = Constant <value = float[1, 6, 4] {{{values}}}> ()
        }}""")
    onnx.helper.set_model_props(model, {"names": "{0: 'cat', 1: 'dog'}"})
    onnx.save(model, tmp_path / "yolo.onnx")
    # The letterbox halves this photo, and puts 16 rows above it.
    Image.new("RGB", (128, 64)).save(tmp_path / "photo.png")
    report = run_example("detect.py", tmp_path, "photo.png", "--model", "yolo.onnx", "--size", 64)
    assert detections(report) == [("cat", [44, 22, 84, 42]), ("dog", [46, 22, 86, 42])]


def test_the_disparity_map_is_near_the_ground_truth(tmp_path):
    pytest.importorskip("skimage")
    report = run_example("disparity.py", tmp_path)
    assert float(re.search(r"(\S+)% of pixels", report)[1]) > 85
    assert_picture(tmp_path / "disparity.png", (2 * 741, 500))
