"""A file of each version of the format, which every later release must open and run as it is.

Never write these files again. `frozen/version_1.agm.gz.b64` uses nearly every primitive. Its
outputs are onnxruntime's on the model that it was converted from, but for the correlation and the
random numbers, which follow from their definitions.
"""

import base64
import gzip
import json

import numpy as np
import pytest

import armgemm as ag
from support import ROOT

FROZEN = ROOT / "tests" / "frozen"


def arrays(records):
    return {
        name: np.array(each["values"], each["dtype"]).reshape(each["shape"])
        for name, each in records.items()
    }


@pytest.fixture(scope="module")
def version_1():
    return gzip.decompress(base64.b64decode((FROZEN / "version_1.agm.gz.b64").read_text()))


def test_version_1_gives_its_outputs(version_1):
    case = json.loads((FROZEN / "version_1.json").read_text())
    expected = arrays(case["outputs"])
    results = ag.load(version_1).run(list(expected), arrays(case["inputs"]))
    for y, (name, wanted) in zip(results, expected.items(), strict=True):
        assert (y.dtype, y.shape) == (wanted.dtype, wanted.shape), name
        np.testing.assert_allclose(y, wanted, 1e-4, 1e-5, err_msg=name)


def test_version_1_keeps_its_interface(version_1):
    model = ag.load(version_1)
    assert model.inputs == [
        ("image", np.uint8, None),
        ("values", np.float32, ("rows", 3)),
        ("indices", np.int64, (3,)),
    ]
    assert model.metadata == {"classes": "crème, 猫"}
    assert model.frames == ag.FrameOptions(
        (4, 6), "nv12", "bgr", "letterbox", (1, 2, 3), (100, 110, 120), (50, 60, 70), True, "bt709"
    )
