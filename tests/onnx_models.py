"""Small ONNX models, written node by node, and their results in onnxruntime."""

import numpy as np
import pytest

import armgemm as ag
from armgemm import _core

onnx = pytest.importorskip("onnx")
helper = onnx.helper
TYPES = onnx.TensorProto


def plain_session(model):
    """onnxruntime, running each node as it is written."""
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def session_of(model):
    """The one that the model's next call takes, if that is its only caller."""
    runner = model._runner
    if not runner.idle_sessions:
        runner.idle_sessions.append(_core.Session(runner.packed))
    return runner.idle_sessions[-1]


def counts(model):
    """Its `segments`, and the `plans_made` and `arena_bytes` of that session."""
    return _core.session_counts(session_of(model))


class Net:
    """`net.Conv(x, weight, group=2)` adds a node and returns its output. Arrays are constants."""

    def __init__(self, opset=19):
        self.opset, self.nodes, self.constants, self.inputs, self.feeds = opset, [], [], [], {}
        self.generator = np.random.default_rng(0)

    def random(self, *shape):
        return self.generator.standard_normal(shape).astype("float32")

    def input(self, *shape, declared=None, value=None, name=None):
        name = name or f"x{len(self.inputs)}"
        self.feeds[name] = value = self.random(*shape) if value is None else value
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, declared or value.shape))
        return name

    def name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype("float32") if array.dtype == "float64" else array
        self.constants.append(onnx.numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op, [*map(self.name, inputs)], names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def conv(self, x, channels, filters, size=3, **attributes):
        weight = self.random(filters, channels, size, size) / (size * channels**0.5)
        return self.Conv(x, weight, self.random(filters), pads=[size // 2] * 4, **attributes)

    def proto(self, *outputs):
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.inputs, results, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def load(self, *outputs, **options):
        return ag.load(self.proto(*outputs).SerializeToString(), **options)

    def expected(self, *outputs):
        return plain_session(self.proto(*outputs).SerializeToString()).run(None, self.feeds)

    def check(self, *outputs):
        """Compares with onnxruntime. Returns the kernels that ran, less their algorithms."""
        model = self.load(*outputs)
        for ours, theirs in zip(model.run(None, self.feeds), self.expected(*outputs), strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            np.testing.assert_allclose(ours, theirs, 0, 3e-5 * np.abs(theirs).max(initial=0))
        steps = [step.kernel.split(" + ") for step in model.profile(*self.feeds.values())]
        return ["+".join([first.split()[0], *rest]) for first, *rest in steps]


def subgraph(net, inputs, make):
    """Of the nodes that `make` adds to the net. `inputs` has the type of each by name."""
    first = len(net.nodes)
    outputs = make(*inputs)
    # The net counts its nodes to name their results, so these keep their places as no-ops.
    nodes = net.nodes[first:]
    net.nodes[first:] = [
        helper.make_node("Identity", [net.name(0)], [f"unused{first + i}"])
        for i in range(len(nodes))
    ]
    given = [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()]
    given[:2] = [helper.make_tensor_value_info(x.name, inputs[x.name], []) for x in given[:2]]
    return helper.make_graph(nodes, "inner", given, [onnx.ValueInfoProto(name=y) for y in outputs])


def loop(net, trips, condition, carried, make, outputs):
    name = f"loop{len(net.nodes)}"
    inputs = {f"{name}_trip": TYPES.INT64, f"{name}_on": TYPES.BOOL}
    inputs |= {f"{name}_{i}": TYPES.FLOAT for i in range(len(carried))}
    return net.Loop(trips, condition, *carried, body=subgraph(net, inputs, make), outputs=outputs)
