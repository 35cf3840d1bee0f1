"""Ways to damage a model. Each takes a `random.Random`, and edits the model or its inputs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from armgemm.compiler.onnx.registry import OPERATORS

INTEGERS = [-(2**63), -(2**31), -5, -2, -1, 0, 0, 1, 1, 2, 2, 3, 4, 7, 1000]
INTEGERS += [2**24, 2**24 + 1, 2**31, 2**40, 2**63 - 1]
FLOATS = [0.0, -1.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 1e-30, 1e30, np.inf, -np.inf, np.nan]
DTYPES = ["float32", "float16", "float64", "int8", "uint8", "int32", "int64", "bool"]
WORDS = ["", "?", "SAME_UPPER", "SAME_LOWER", "VALID", "NOTSET", "constant", "reflect", "edge"]
WORDS += ["wrap", "nearest", "linear", "floor", "ceil", "round_prefer_ceil", "align_corners"]
WORDS += ["asymmetric", "half_pixel", "pytorch_half_pixel", "not_larger", "CRD", "tanh", "border"]


def integer(rng):
    return rng.randint(-2, 4) if rng.random() < 0.6 else rng.choice(INTEGERS)


def edited(rng, values, draw):
    """The list with one value changed, one added or one dropped."""
    at = rng.randint(0, max(len(values) - 1, 0))
    keep, skip = rng.choice([(1, 1), (1, 1), (1, 1), (1, 0), (0, 1)])
    return [*values[:at], *[draw(rng)] * keep, *values[at + skip :]]


def attribute(rng, model, feeds):
    node = rng.choice(model.graph.node)
    kinds = {each.name: each.type for each in node.attribute}
    if onnx.defs.has(node.op_type):
        kinds |= {k: v.type for k, v in onnx.defs.get_schema(node.op_type).attributes.items()}
    if not kinds:
        return
    name, kind = rng.choice(sorted(kinds.items()))
    old = next((each for each in node.attribute if each.name == name), None)
    ints = list(old.ints) if old else [rng.randint(1, 2) for _ in range(rng.choice([2, 2, 4]))]
    values = {
        onnx.AttributeProto.INT: integer(rng),
        onnx.AttributeProto.FLOAT: rng.choice(FLOATS),
        onnx.AttributeProto.STRING: rng.choice(WORDS),
        onnx.AttributeProto.INTS: edited(rng, ints, integer),
    }
    kind = int(kind) if int(kind) in values and rng.random() < 0.95 else rng.choice(list(values))
    if old:
        node.attribute.remove(old)
    if rng.random() < 0.9:
        node.attribute.append(helper.make_attribute(name, values[kind], attr_type=kind))


def changed_array(rng, x):
    way = rng.random()
    if way < 0.1:
        return x.astype(rng.choice(DTYPES))
    if way < 0.55 and x.size:
        x = x.copy()
        value = rng.choice(FLOATS) if x.dtype.kind == "f" else integer(rng)
        x.flat[rng.randrange(x.size)] = np.asarray(value).astype(x.dtype)
        return x
    return np.resize(x, edited(rng, x.shape, lambda rng: rng.choice([0, 1, 1, 2, 3, 5, 17])))


def constant(rng, model, feeds):
    if model.graph.initializer:
        tensor = rng.choice(model.graph.initializer)
        changed = changed_array(rng, numpy_helper.to_array(tensor))
        tensor.CopyFrom(numpy_helper.from_array(changed, tensor.name))


def given_input(rng, model, feeds):
    if model.graph.input:
        declared = rng.choice(model.graph.input)
        feeds[declared.name] = x = changed_array(rng, feeds[declared.name])
        shape = rng.choice([x.shape, x.shape, None, ["size"] * (x.ndim > 0) + list(x.shape[1:])])
        kind = helper.np_dtype_to_tensor_dtype(x.dtype)
        declared.CopyFrom(helper.make_tensor_value_info(declared.name, kind, shape))


def input_made_constant(rng, model, feeds):
    for declared in list(model.graph.input):
        if rng.random() < 0.6:
            tensor = numpy_helper.from_array(feeds.pop(declared.name), declared.name)
            model.graph.initializer.append(tensor)
            model.graph.input.remove(declared)


def names(model):
    graph = model.graph
    given = [each.name for each in (*graph.input, *graph.initializer)]
    return ["", *given, *(name for node in graph.node for name in node.output)]


def wiring(rng, model, feeds):
    node = rng.choice(model.graph.node)
    if rng.random() < 0.85:
        node.input[:] = edited(rng, node.input[:], lambda rng: rng.choice(names(model)))
    else:
        node.output[:] = edited(rng, node.output[:], lambda rng: rng.choice(["", "new"]))


def operator(rng, model, feeds):
    node = rng.choice(model.graph.node)
    node.op_type = rng.choice(sorted(OPERATORS))
    if rng.random() < 0.8:
        del node.attribute[:]


def one_more_output(rng, model, feeds):
    model.graph.output.add(name=rng.choice(names(model)))


def opset(rng, model, feeds):
    model.opset_import[0].version = rng.choice([*range(8, 26), integer(rng)])


# These leave a file that the others could not read, so at most one comes, last.


def false_tensor(rng, model, feeds):
    if model.graph.initializer:
        tensor = rng.choice(model.graph.initializer)
        field = rng.choice(["dims", "data_type", "raw_data", "data_location"])
        if field == "dims":
            tensor.dims[:] = edited(rng, tensor.dims[:], integer)
        else:
            values = {"data_type": rng.randrange(30), "raw_data": tensor.raw_data[1:]}
            setattr(tensor, field, values.get(field, tensor.EXTERNAL))


def false_input(rng, model, feeds):
    if model.graph.input:
        tensor = rng.choice(model.graph.input).type.tensor_type
        if tensor.shape.dim and rng.random() < 0.8:
            rng.choice(tensor.shape.dim).dim_value = integer(rng)
        else:
            tensor.elem_type = rng.randrange(30)


def damaged_bytes(rng, data):
    at = rng.randrange(len(data))
    flipped = bytes([data[at] ^ 1 << rng.randrange(8)])
    rest = data[at + 1 :]
    return data[:at] + rng.choice(
        [flipped + rest, flipped + rest, rest, rng.randbytes(2) + rest, b""]
    )


EDITS = [attribute, constant, given_input] * 3
EDITS += [input_made_constant, input_made_constant, wiring, operator, one_more_output, opset]


def mutant(rng, original, feeds):
    """The bytes of a changed copy of a model, and inputs for it."""
    model, feeds = onnx.ModelProto(), dict(feeds)
    model.CopyFrom(original)
    for output in model.graph.output:
        output.ClearField("type")  # or onnxruntime would refuse most changes of shape
    for _ in range(rng.choice([1, 1, 2, 2, 3, 5])):
        rng.choice(EDITS)(rng, model, feeds)
    if rng.random() < 0.1:
        rng.choice([false_tensor, false_input])(rng, model, feeds)
    data = model.SerializeToString()
    return damaged_bytes(rng, data) if rng.random() < 0.1 else data, feeds
