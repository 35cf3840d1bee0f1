"""From an ONNX file to an OnnxGraph."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from google.protobuf.message import DecodeError

from ...interface import Description, DType, Port
from ..graph import Shape
from . import functions
from .nodes import OnnxGraph, OnnxNode
from .ordering import connect
from .registry import OPERATORS
from .tensors import NO_NUMBER, dtype_of, read_array, read_sparse_array

OLDEST_OPSET, NEWEST_OPSET = 7, 29
NEWEST_IR_VERSION = 14
# onnx's checker lets any integer pass as a flag, and any of these operators' inputs be absent.
FLAGS = {
    *("keepdims", "noop_with_empty_axes", "select_last_index", "allowzero", "fmod"),
    *("ceil_mode", "count_include_pad", "align_corners", "exclude_outside", "saturate"),
}
PLAIN_TYPES = {
    getattr(onnx.AttributeProto, name)
    for name in ("INT", "INTS", "FLOAT", "FLOATS", "STRING", "STRINGS")
}
VARIADIC = ("Concat", "Sum", "Min", "Max", "Mean")
# Tools wrote these before the opsets in which they became standard.
EARLY_OPERATORS = {"ThresholdedRelu": 10, "LayerNormalization": 17}
UNUSABLE = (DecodeError, onnx.checker.ValidationError, ValueError, TypeError, KeyError)


def read_model(
    source: str | os.PathLike[str] | bytes, outputs: Sequence[str] | None
) -> tuple[OnnxGraph, Description]:
    """`outputs` names tensors to take in place of the file's own."""
    origin = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else Path(source)
    path = origin if isinstance(origin, Path) else None
    try:
        model = onnx.ModelProto.FromString(path.read_bytes() if path else origin)
        if not model.graph.output:
            raise ValueError("it has no graph with outputs")
        model = functions.inline_functions(model)
        check_versions(model)
        graph = Reader(functions.opset_of(model), path).graph(model.graph)
        names = connect(graph)
    except UNUSABLE as error:
        raise ValueError(f"{path or 'the data'} is not a usable ONNX model: {error}") from error
    if outputs is not None:
        graph.outputs = chosen_outputs(model.graph, outputs, names)
    graph.prune()
    return graph, describe_model(model)


def check_versions(model: onnx.ModelProto) -> None:
    if model.ir_version > (newest := max(NEWEST_IR_VERSION, onnx.IR_VERSION)):
        raise ValueError(f"its IR version is {model.ir_version}, but must be {newest} at most")
    opset = functions.opset_of(model)
    if opset > (known := max(NEWEST_OPSET, onnx.defs.onnx_opset_version())):
        raise ValueError(f"its opset is {opset}, but must be {known} at most")
    if opset < 1 and any(functions.is_standard(node.domain) for node in model.graph.node):
        raise ValueError("its opset is missing")


def chosen_outputs(graph: onnx.GraphProto, names: Sequence[str], defined: set[str]) -> list[Port]:
    if not names:
        raise ValueError("outputs is empty, but must name some of the model's tensors")
    if missing := [name for name in names if name not in defined]:
        raise ValueError(f"outputs must name the model's tensors, and it has none of {missing}")
    declared = {each.name: each for each in (*graph.value_info, *graph.input, *graph.output)}
    return [describe_port(declared.get(name, onnx.ValueInfoProto(name=name))) for name in names]


def describe_model(model: onnx.ModelProto) -> Description:
    return Description(
        metadata={entry.key: entry.value for entry in model.metadata_props},
        producer_name=model.producer_name,
        domain=model.domain,
        version=model.model_version,
        description=model.doc_string,
        graph_name=model.graph.name,
        graph_description=model.graph.doc_string,
    )


def describe_port(value: onnx.ValueInfoProto) -> Port:
    tensor = value.type.tensor_type
    shape = tuple(
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0
        else size.dim_param or "?"
        for size in tensor.shape.dim
    )  # fmt: skip
    return Port(value.name, dtype_of(tensor.elem_type), shape if tensor.HasField("shape") else None)


def holds_weights(node: onnx.NodeProto) -> bool:
    if node.op_type != "Constant":
        return False
    return [(each.name, each.type) for each in node.attribute] in (
        [("value", onnx.AttributeProto.TENSOR)],
        [("sparse_value", onnx.AttributeProto.SPARSE_TENSOR)],
    )


def read_body(node: OnnxNode, inputs: Sequence[tuple[DType, Shape] | None]) -> OnnxGraph:
    """The graph by which onnx defines a node, for inputs of these types and shapes."""
    assert node.message
    function = functions.body_of(node.message, node.opset, inputs)
    reader = Reader(functions.opset_of(function) or node.opset, None)
    absent = {*function.input} - {
        name for name, kind in zip(function.input, inputs, strict=False) if kind
    }
    for each in functions.nested_nodes(function.node):
        each.input[:] = ["" if name in absent else name for name in each.input]
    wanted = [name for index, name in enumerate(function.output) if node.wants(index)]
    try:
        graph = OnnxGraph(
            [reader.node(each) for each in function.node],
            [Port(name, NO_NUMBER, None) for name in function.input if name not in absent],
            [Port(name, NO_NUMBER, None) for name in wanted],
            {},
        )
        connect(graph)
    except UNUSABLE as error:
        raise ValueError(f"onnx's definition of it does not fit: {error}") from error
    graph.prune()
    return graph


class Identity(NamedTuple):
    op: str  # the name under which its rule is looked up
    context: onnx.checker.C.CheckerContext | None = None  # if onnx can check its nodes
    has_body: bool = False


@lru_cache(maxsize=1024)
def identify(domain: str, op: str, model_opset: int) -> Identity:
    if not functions.is_standard(domain) or not onnx.defs.has(op):
        return Identity(f"{domain or 'ai.onnx'}.{op}")
    opset = max(model_opset, EARLY_OPERATORS.get(op, 0))
    schema = functions.schema_of(op, opset)
    if schema is None:
        raise ValueError(f"its opset {opset} has no operator {op}")
    # The rules know each operator as it was in their opsets. Other versions may differ.
    nearest = min(max(opset, OLDEST_OPSET), NEWEST_OPSET)
    if schema.since_version != functions.version_of(op, nearest):
        return Identity(f"{op}-{schema.since_version}")
    if op in ("If", "Loop", "Scan", "SequenceMap"):
        return Identity(op)  # the checker would take its graph out of its scope
    context = onnx.checker.C.CheckerContext()
    context.ir_version = onnx.IR_VERSION
    context.opset_imports = {"": opset}
    return Identity(op, context, opset == model_opset and functions.has_body(schema))


def form_of(
    op: str, attributes: list[onnx.AttributeProto], inputs: list[str], outputs: list[str]
) -> Hashable:
    """See OnnxNode.form. A graph has few of them, so most of its nodes need no checking."""
    form = [op, len(inputs), *map(bool, inputs + outputs)]
    for attribute in attributes:
        if attribute.type not in PLAIN_TYPES:
            return None
        form.append(attribute.SerializeToString())
    return tuple(form)


class Reader:
    def __init__(self, opset: int, path: Path | None) -> None:
        self.opset, self.path = opset, path
        self.attributes: dict[Hashable, dict[str, Any]] = {}  # of the forms that were checked

    def graph(self, graph: onnx.GraphProto) -> OnnxGraph:
        constants = {tensor.name: read_array(tensor, self.path) for tensor in graph.initializer}
        for sparse in graph.sparse_initializer:
            constants[sparse.values.name] = read_sparse_array(sparse, self.path)
        return OnnxGraph(
            [self.node(node) for node in graph.node],
            [describe_port(value) for value in graph.input if value.name not in constants],
            [describe_port(value) for value in graph.output],
            constants,
        )

    def node(self, node: onnx.NodeProto) -> OnnxNode:
        domain = node.domain
        op, context, has_body = identify(domain, node.op_type, self.opset)
        inputs, outputs = node.input[:], node.output[:]  # which is twice as fast as list()
        form = form_of(op, node.attribute[:], inputs, outputs)
        if context and domain:
            node.domain = ""
        attributes = self.attributes.get(form)
        if attributes is None:
            attributes = self.checked_attributes(op, node, context)
            if form:
                self.attributes[form] = attributes
        message = node.SerializeToString() if has_body and op not in OPERATORS else None
        name = node.name or outputs[0]
        return OnnxNode(op, inputs, outputs, attributes, name, self.opset, message, form)

    def checked_attributes(
        self, op: str, node: onnx.NodeProto, context: onnx.checker.C.CheckerContext | None
    ) -> dict[str, Any]:
        """It also checks the node, and looks at no more of that than its form has."""
        if context and not holds_weights(node):  # which the checker would copy
            onnx.checker.check_node(node, context)
        attributes = {each.name: self.attribute(each) for each in node.attribute[:]}
        for flag in FLAGS.intersection(attributes):
            if attributes[flag] not in (0, 1):
                raise ValueError(f"a {op} node has {flag}={attributes[flag]}, and not 0 or 1")
        if op in VARIADIC and "" in node.input:
            raise ValueError(f"an input of a {op} node has no name")
        if op == "Constant" and holds_weights(node):
            attributes = {"value": attributes.popitem()[1]}
        if op == "BatchNormalization" and self.opset < 14 and any(node.output[1:]):
            attributes["training_mode"] = 1  # which its outputs said, even if nothing reads them
        if op in ("Cast", "BitCast"):
            attributes["to"] = dtype_of(attributes["to"])
        if op.endswith("uantizeLinear") and (code := attributes.pop("output_dtype", 0)):
            attributes["output_dtype"] = dtype_of(code)
        if not node.output:
            raise ValueError(f"a {op} node has no output")
        return attributes

    def attribute(self, attribute: onnx.AttributeProto) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return read_array(value, self.path)
        if isinstance(value, onnx.SparseTensorProto):
            return read_sparse_array(value, self.path)
        if isinstance(value, onnx.GraphProto):
            return self.graph(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value
