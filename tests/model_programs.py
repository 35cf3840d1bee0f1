"""Makes the files that the C programs for models take, and runs those programs."""

import re

import numpy as np

import armgemm as ag
from agm_fuzz.originals import networks
from building import run
from onnx_models import Net, helper


def assert_model_api_passes(*command, folder):
    """`command` runs c/test_model_api.c."""
    net = Net()
    state, step = (net.input(2, 3, declared=["rows", 3], name=name) for name in ("state", "step"))
    net.Add(net.Slice(state, [-1], [-(2**62)], [0], [-1]), step)
    net.nodes[-1].output[0] = "next"
    proto = net.proto("next")
    helper.set_model_props(proto, {"labels": "cat\0dog"})
    ag.load(proto.SerializeToString()).save(folder / "state.agm")
    assert run(*command, folder / "state.agm") == "0 failed\n"


def assert_sessions_pass(*command, folder):
    """`command` runs c/test_sessions.c."""
    net = Net()
    recurrent = ag.load(net.proto(net.Softmax(net.input(3, 5))).SerializeToString())
    recurrent.save(folder / "recurrent.agm")
    files = networks() | {
        "recurrent": ((folder / "recurrent.agm").read_bytes(), net.feeds.values())
    }
    paths = []
    for name, (contents, inputs) in files.items():
        paths += folder / f"{name}.agm", folder / f"{name}.inputs"
        paths[-2].write_bytes(contents)
        records = [np.int64([x.ndim, *x.shape]).tobytes() + x.tobytes() for x in inputs]
        paths[-1].write_bytes(b"".join(records))
    models, failures = map(int, re.findall(r"\d+", run(*command, *paths)))
    assert models == len(paths) // 2
    assert failures > 10 * models
