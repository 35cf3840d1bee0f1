"""Functions, in onnx's messages: a model's own, and the bodies that define some operators."""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

import onnx
import onnx.inliner

from ...interface import DType
from ..graph import Shape
from ..inference import UnsupportedError
from .registry import OPERATORS

# A few functions that each call the next twice would make a small file into a huge graph.
MAX_INLINED_NODES = 1_000_000
MAX_CALL_DEPTH = 100

FunctionKey = tuple[str, str, str]  # a domain, a name and an overload


def is_standard(domain: str) -> bool:
    return domain in ("", "ai.onnx")


def opset_of(owner: onnx.ModelProto | onnx.FunctionProto) -> int:
    """That of the default domain, or 0."""
    versions = {each.domain: each.version for each in owner.opset_import}
    return int(versions.get("", versions.get("ai.onnx", 0)))


def schema_of(op: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op, opset)
    except onnx.defs.SchemaError:
        return None


def version_of(op: str, opset: int) -> int | None:
    """The opset in which the operator last changed, up to this one."""
    schema = schema_of(op, opset)
    return int(schema.since_version) if schema else None


def nested_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from nested_nodes(attribute.g.node)


# ---- A model's own functions


def callee_of(node: onnx.NodeProto) -> FunctionKey:
    return node.domain, node.op_type, node.overload


def key_of(function: onnx.FunctionProto) -> FunctionKey:
    return function.domain, function.name, function.overload


def call_depths(model: onnx.ModelProto) -> dict[FunctionKey, int]:
    """How deep the calls go from each function. The inliner trusts that they end, and soon."""

    def calls(nodes: Iterable[onnx.NodeProto]) -> list[FunctionKey]:
        return list(map(callee_of, nested_nodes(nodes)))

    bodies = {key_of(each): calls(each.node) for each in model.functions}
    try:
        order = [key for key in TopologicalSorter(bodies).static_order() if key in bodies]
    except CycleError as error:
        raise ValueError(f"its function {error.args[1][0][1]} calls itself") from error
    sizes: dict[FunctionKey, int] = {}
    depths: dict[FunctionKey, int] = {}
    for key in order:
        sizes[key] = 1 + sum(sizes.get(callee, 1) for callee in bodies[key])
        depths[key] = 1 + max((depths.get(callee, 0) for callee in bodies[key]), default=0)
        if depths[key] > MAX_CALL_DEPTH:
            raise ValueError(f"its functions call each other over {MAX_CALL_DEPTH} deep")
    if sum(sizes.get(callee, 0) for callee in calls(model.graph.node)) > MAX_INLINED_NODES:
        raise ValueError(f"its functions come to over {MAX_INLINED_NODES} nodes")
    return depths


def add_defaults(model: onnx.ModelProto) -> None:
    """Gives the calls in its graph the attributes that they leave out, as the inliner does not."""
    defaults = {key_of(each): each.attribute_proto for each in model.functions}
    for node in nested_nodes(model.graph.node):
        given = {each.name for each in node.attribute}
        node.attribute.extend(x for x in defaults.get(callee_of(node), ()) if x.name not in given)


def adopt_opset(function: onnx.FunctionProto, model: onnx.ModelProto) -> None:
    """The inliner leaves a function of other opsets alone, even if they mean the same to it."""
    own, wanted = opset_of(function), opset_of(model)
    for node in nested_nodes(function.node) if own else ():
        op = node.op_type
        if is_standard(node.domain) and version_of(op, own) != version_of(op, wanted):
            raise ValueError(
                f"its function {function.name} has opset {own}, "
                f"in which {op} is not as in the model's {wanted}"
            )
    del function.opset_import[:]
    function.opset_import.extend(model.opset_import)


def inline_functions(model: onnx.ModelProto) -> onnx.ModelProto:
    """With each call replaced by the function's nodes, unless there is a rule for it."""
    for index, function in reversed(list(enumerate(model.functions))):
        if f"{function.domain}.{function.name}" in OPERATORS:
            del model.functions[index]
    if not model.functions:
        return model
    if not opset_of(model):  # all its standard operators are in functions
        model.opset_import.add(domain="", version=max(map(opset_of, model.functions)))
    depths = call_depths(model)
    for function in model.functions:
        adopt_opset(function, model)
    # Callers go first, so that each call has its defaults before its own turn.
    for depth in sorted(set(depths.values()), reverse=True):
        add_defaults(model)
        chosen = [key[:2] for key, own in depths.items() if own == depth]
        try:
            model = onnx.inliner.inline_selected_functions(model, chosen)
        except RuntimeError as error:
            raise ValueError(f"its functions cannot be inlined: {error}") from error
    return model


# ---- The bodies of operators


def has_body(schema: onnx.defs.OpSchema) -> bool:
    return bool(schema.has_function or schema.has_context_dependent_function)  # type: ignore[attr-defined]


def type_message(kind: tuple[DType, Shape] | None) -> bytes:
    if kind is None:
        return b""
    code = onnx.helper.np_dtype_to_tensor_dtype(kind[0])
    return bytes(onnx.helper.make_tensor_type_proto(code, kind[1]).SerializeToString())


def bind_attributes(
    function: onnx.FunctionProto, call: onnx.NodeProto, schema: onnx.defs.OpSchema
) -> None:
    """Replaces the body's references by the call's attributes, or by their defaults."""
    values = {name: each.default_value for name, each in schema.attributes.items()}
    values |= {each.name: each for each in call.attribute}
    for node in nested_nodes(function.node):
        for index, attribute in reversed(list(enumerate(node.attribute))):
            if not attribute.ref_attr_name:
                continue
            name, value = attribute.name, values[attribute.ref_attr_name]
            if value.type:
                attribute.CopyFrom(value)
                attribute.name = name
            else:
                del node.attribute[index]


def body_of(
    message: bytes, opset: int, inputs: Sequence[tuple[DType, Shape] | None]
) -> onnx.FunctionProto:
    """What defines the node that `message` holds, for inputs of these types and shapes."""
    call = onnx.NodeProto.FromString(message)
    schema = onnx.defs.get_schema(call.op_type, opset)
    plain = schema.function_opset_versions  # type: ignore[attr-defined]
    versions = [*plain, *schema.context_dependent_function_opset_versions]  # type: ignore[attr-defined]
    version = max((each for each in versions if each <= opset), default=min(versions))
    try:
        if version in plain:
            body = schema.get_function_with_opset_version(version)  # type: ignore[attr-defined]
        else:
            body = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
                version, message, list(map(type_message, inputs))
            )
    except (RuntimeError, onnx.shape_inference.InferenceError) as error:
        raise ValueError(str(error)) from error
    function: onnx.FunctionProto = onnx.FunctionProto.FromString(body)
    if not function.node:
        raise UnsupportedError("onnx has no definition of it for such inputs and attributes")
    bind_attributes(function, call, schema)
    return function
