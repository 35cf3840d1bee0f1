"""From an ONNX file to an OnnxGraph. Only this module imports onnx."""

import io
import os
from collections.abc import Container, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ..._core import ELEMENTS
from ...interface import Array, DType, Port
from .nodes import OnnxGraph, OnnxNode
from .wire_format import split_file

OLDEST_OPSET, NEWEST_OPSET = 7, 29
NEWEST_IR_VERSION = 14
NO_NUMBER = np.dtype(object)
# onnx's checker lets any integer pass as a flag, and any of these operators' inputs be absent.
FLAGS = {
    *("keepdims", "noop_with_empty_axes", "select_last_index", "allowzero", "fmod"),
    *("ceil_mode", "count_include_pad", "align_corners", "exclude_outside", "saturate"),
}
VARIADIC = ("Concat", "Sum", "Min", "Max")
# The types whose elements share bytes in a file.
PACKED_BITS = {
    "INT2": 2,
    "UINT2": 2,
    "INT4": 4,
    "UINT4": 4,
    "FLOAT4E2M1": 4,
    "FLOAT6E2M3": 6,
    "FLOAT6E3M2": 6,
}


def read_model(
    source: str | os.PathLike[str] | bytes, outputs: Sequence[str] | None
) -> tuple[OnnxGraph, dict[str, str]]:
    """The graph and the metadata. `outputs` names tensors to take in place of the file's own."""
    origin = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else Path(source)
    path = origin if isinstance(origin, Path) else None
    try:
        with origin.open("rb") if isinstance(origin, Path) else io.BytesIO(origin) as file:
            parts = split_file(file)
        model = onnx.ModelProto.FromString(parts.model)
        model.graph.MergeFromString(parts.graph)
        if not model.graph.output:
            raise ValueError("it has no graph with outputs")
        graph = Reader(model, path.parent if path else None).graph(model.graph, parts.initializers)
        names = check_connections(graph, set())
    except (DecodeError, onnx.checker.ValidationError, ValueError, TypeError, KeyError) as error:
        raise ValueError(f"{path or 'the data'} is not a usable ONNX model: {error}") from error
    if outputs is not None:
        if not outputs or (missing := [name for name in outputs if name not in names]):
            raise ValueError(
                f"outputs must name some of the model's tensors, not {outputs and missing}"
            )
        declared = {port.name: port for port in graph.outputs}
        graph.outputs = [declared.get(name, Port(name, NO_NUMBER, None)) for name in outputs]
    graph.prune()
    return graph, {entry.key: entry.value for entry in model.metadata_props}


def dtype_of(code: int) -> DType:
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code)) if code else NO_NUMBER
    # Older releases give one of NumPy's own types for these, so a Cast to them would not round.
    if code >= onnx.TensorProto.BFLOAT16 and dtype.isbuiltin == 1:
        raise ValueError(f"the type {onnx.TensorProto.DataType.Name(code)} needs onnx 1.19")
    return dtype


def stored_bytes(tensor: onnx.TensorProto) -> int:
    dtype = dtype_of(tensor.data_type)
    if dtype == NO_NUMBER:
        raise ValueError("it has raw data, but does not hold numbers")
    bits = PACKED_BITS.get(onnx.TensorProto.DataType.Name(tensor.data_type), 8 * dtype.itemsize)
    return (int(prod(tensor.dims)) * bits + 7) // 8


def check_length(tensor: onnx.TensorProto, length: int) -> None:
    if length != (needed := stored_bytes(tensor)):
        raise ValueError(f"its length is {length} bytes, but its shape and type take {needed}")


def holds_weights(node: onnx.NodeProto) -> bool:
    kinds = [(each.name, each.type) for each in node.attribute]
    return node.op_type == "Constant" and kinds == [("value", onnx.AttributeProto.TENSOR)]


def describe_port(value: onnx.ValueInfoProto) -> Port:
    tensor = value.type.tensor_type
    shape = tuple(
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0
        else size.dim_param or "?"
        for size in tensor.shape.dim
    )  # fmt: skip
    return Port(value.name, dtype_of(tensor.elem_type), shape if tensor.HasField("shape") else None)


class Reader:
    def __init__(self, model: onnx.ModelProto, folder: Path | None) -> None:
        self.folder = folder
        if model.ir_version > (newest := max(NEWEST_IR_VERSION, onnx.IR_VERSION)):
            raise ValueError(f"its IR version is {model.ir_version}, but must be {newest} at most")
        versions = {each.domain: each.version for each in model.opset_import}
        self.opset = versions.get("", versions.get("ai.onnx", 0))
        if self.opset < OLDEST_OPSET:
            given = self.opset or "missing"
            raise ValueError(f"its opset is {given}, but must be {OLDEST_OPSET} or later")
        if self.opset > (known := max(NEWEST_OPSET, onnx.defs.onnx_opset_version())):
            raise ValueError(f"its opset is {self.opset}, but must be {known} at most")
        self.context = onnx.checker.C.CheckerContext()
        self.context.ir_version = onnx.IR_VERSION
        self.context.opset_imports = {"": self.opset, "ai.onnx": self.opset}

    def graph(
        self, graph: onnx.GraphProto, initializers: Sequence[tuple[bytes, Array | None]] = ()
    ) -> OnnxGraph:
        """`initializers` are those that were taken out of the message."""
        tensors = [(onnx.TensorProto.FromString(message), raw) for message, raw in initializers]
        tensors += [(tensor, None) for tensor in graph.initializer]
        constants = {tensor.name: self.array(tensor, raw) for tensor, raw in tensors}
        return OnnxGraph(
            [self.node(node) for node in graph.node],
            [describe_port(value) for value in graph.input if value.name not in constants],
            [describe_port(value) for value in graph.output],
            constants,
        )

    def node(self, node: onnx.NodeProto) -> OnnxNode:
        op, domain = node.op_type, node.domain or "ai.onnx"
        if domain != "ai.onnx" or not onnx.defs.has(op):
            op = f"{domain}.{op}"
        elif self.opset > NEWEST_OPSET and (since := self.version_of(op)) > NEWEST_OPSET:
            op = f"{op}-{since}"  # whose meaning may have changed, so it is not supported
        # The checker would copy a Constant's weights, and take a subgraph out of its scope.
        elif op not in ("If", "Loop", "Scan", "SequenceMap") and not holds_weights(node):
            onnx.checker.check_node(node, self.context)
        attributes = {each.name: self.attribute(each) for each in node.attribute}
        for flag in FLAGS.intersection(attributes):
            if attributes[flag] not in (0, 1):
                raise ValueError(f"a {op} node has {flag}={attributes[flag]}, and not 0 or 1")
        if op in VARIADIC and "" in node.input:
            raise ValueError(f"an input of a {op} node has no name")
        if op == "Cast":
            attributes["to"] = dtype_of(attributes["to"])
        if op.endswith("uantizeLinear") and (code := attributes.pop("output_dtype", 0)):
            attributes["output_dtype"] = dtype_of(code)
        inputs, outputs = list(node.input), list(node.output)
        if not outputs:
            raise ValueError(f"a {op} node has no output")
        return OnnxNode(op, inputs, outputs, attributes, node.name or outputs[0], self.opset)

    def version_of(self, op: str) -> int:
        return int(onnx.defs.get_schema(op, self.opset).since_version)

    def attribute(self, attribute: onnx.AttributeProto) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return self.array(value)
        if isinstance(value, onnx.GraphProto):
            return self.graph(value)
        if attribute.type == attribute.SPARSE_TENSOR:
            return None
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def array(self, tensor: onnx.TensorProto, raw: Array | None = None) -> Array:
        try:
            if min(tensor.dims, default=0) < 0:
                raise ValueError(f"its shape is {tuple(tensor.dims)}")
            if tensor.data_location == tensor.EXTERNAL:
                raw = self.external_bytes(tensor)
                tensor.data_location = tensor.DEFAULT
            elif tensor.HasField("raw_data"):  # of an attribute
                check_length(tensor, len(tensor.raw_data))
            if raw is not None:
                check_length(tensor, raw.size)
                if (dtype := dtype_of(tensor.data_type)) in ELEMENTS:
                    return raw.view(dtype).reshape(tuple(tensor.dims))
                tensor.raw_data = raw.tobytes()
            return onnx.numpy_helper.to_array(tensor)
        except (ValueError, OSError) as error:
            raise ValueError(f"weight {tensor.name!r}: {error}") from error

    def external_bytes(self, tensor: onnx.TensorProto) -> Array:
        where = {entry.key: entry.value for entry in tensor.external_data}
        if self.folder is None:
            raise ValueError("it is in another file, so load the model by its path")
        path = (self.folder / where["location"]).resolve()
        if not path.is_relative_to(self.folder.resolve()):
            raise ValueError(f"{where['location']!r} is outside the model's folder")
        offset, length = int(where.get("offset", 0)), stored_bytes(tensor)
        check_length(tensor, int(where.get("length", length)))
        if not 0 <= offset <= path.stat().st_size - length:
            raise ValueError(f"{path} is too short")
        return np.fromfile(path, np.uint8, length, offset=offset)


def check_connections(graph: OnnxGraph, outside: Container[str]) -> set[str]:
    """Returns the names that the graph defines, and prunes the graphs within it."""
    given = [*graph.constants, *(each.name for each in graph.inputs)]
    defined = set(given)
    if "" in defined or len(defined) < len(given):
        raise ValueError("an input or a weight has no name of its own")
    visible = Scope(defined, outside)
    for node in graph.nodes:
        for name in node.inputs:
            if name and name not in visible:
                raise ValueError(f"node {node.label} reads {name!r}, which nothing before it makes")
        for inner in node.graphs():
            check_connections(inner, visible)
            inner.prune()
        for name in filter(None, node.outputs):
            if name in defined:
                raise ValueError(f"node {node.label} makes {name!r}, which exists already")
            defined.add(name)
    for port in graph.outputs:
        if port.name not in visible:
            raise ValueError(f"nothing makes the output {port.name!r}")
    return defined


@dataclass
class Scope:
    own: set[str]
    outside: Container[str]

    def __contains__(self, name: object) -> bool:
        return name in self.own or name in self.outside
