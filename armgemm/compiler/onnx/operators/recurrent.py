"""LSTM, GRU and RNN.

What the inputs add to the gates is one product over all steps. A loop then adds what the state
does, so a trip is one small product and a few maps. For a small state, starting those would take
longer than they do, so the usual cells also have a primitive that makes all the trips.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from ... import primitives as p
from ...control import scan
from ...graph import FLOAT, INT64, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator

Function = Callable[[Value], Value]

# Of the primitive's weights. Larger ones do better in a loop, where threads share each product.
MAX_RECUR_BYTES = 256 << 10

# ---- Activations

# Each takes x and its parameters, alpha and then beta, whose defaults follow it.
ACTIVATIONS: dict[str, tuple[Callable[..., Value], tuple[float, ...]]] = {
    "relu": (lambda g, x: g.map("relu", x), ()),
    "tanh": (lambda g, x: g.map("tanh", x), ()),
    "sigmoid": (lambda g, x: g.map("sigmoid", x), ()),
    "softplus": (lambda g, x: g.map("softplus", x), ()),
    "softsign": (lambda g, x: g.map("divide", x, g.map("add", g.map("abs", x), 1)), ()),
    "leakyrelu": (lambda g, x, a: g.map("prelu", x, a), (0.01,)),
    "thresholdedrelu": (lambda g, x, a: g.map("where", g.map("less", a, x), x, 0), (1.0,)),
    "elu": (
        lambda g, x, a: g.map(
            "where", g.map("less", x, 0), g.map("multiply", g.map("expm1", x), a), x
        ),
        (1.0,),
    ),
    "affine": (lambda g, x, a, b: g.map("multiply_add", x, a, b), (1.0, 0.0)),
    "scaledtanh": (
        lambda g, x, a, b: g.map("multiply", g.map("tanh", g.map("multiply", x, b)), a),
        (1.0, 1.0),
    ),
    "hardsigmoid": (
        lambda g, x, a, b: g.map("clip", g.map("multiply_add", x, a, b), 0, 1),
        (0.2, 0.5),
    ),
}


def activations_of(g: Lowering, node: OnnxNode, defaults: Sequence[str]) -> list[Function]:
    """Only those that have an alpha or a beta take one from the node's lists."""
    names = list(map(os.fsdecode, node.get("activations") or defaults))
    if len(names) < len(defaults):
        raise ValueError(f"it has {len(names)} activations, but needs {len(defaults)}")
    lists = iter(node.get("activation_alpha", ())), iter(node.get("activation_beta", ()))

    def activation(name: str) -> Function:
        if name.lower() not in ACTIVATIONS:
            raise UnsupportedError(f"the activation {name!r}")
        function, fallbacks = ACTIVATIONS[name.lower()]
        parameters = list(map(next, lists, fallbacks))
        return lambda x: function(g, x, *parameters)

    return list(map(activation, names))


# ---- Cells


@dataclass
class Cell:
    """One direction of a node. A step takes the inputs' share of the gates and the states, of which
    the hidden one is the first, and returns the next states."""

    g: Lowering
    node: OnnxNode
    size: int  # of a state, and of a gate
    recurrence: Value  # (size, gates * size)
    candidate_bias: Value | None  # what a GRU resets with its product, and so is not in `given`
    peepholes: Value | None
    activations: list[Function]

    def gate(self, gates: Value, first: int, count: int = 1) -> Value:
        return self.g.slice(gates, -1, first * self.size, (first + count) * self.size)

    def activate(self, which: int, x: Value) -> Value:
        limit = self.node.get("clip")
        return self.activations[which](x if limit is None else self.g.map("clip", x, -limit, limit))

    def rnn_step(self, given: Value, hidden: Value) -> list[Value]:
        g = self.g
        return [self.activate(0, g.map("add", g.matmul(hidden, self.recurrence), given))]

    def gru_step(self, given: Value, hidden: Value) -> list[Value]:
        """The gates are update, reset and candidate."""
        g, gate = self.g, self.gate
        resets_product = self.node.get("linear_before_reset")
        products = g.matmul(hidden, gate(self.recurrence, 0, 3 if resets_product else 2))
        update, reset = (
            self.activate(0, g.map("add", gate(products, i), gate(given, i))) for i in range(2)
        )
        if resets_product:
            product, bias = gate(products, 2), self.candidate_bias
            recalled = g.map("multiply", reset, g.map("add", product, bias) if bias else product)
        else:
            recalled = g.matmul(g.map("multiply", reset, hidden), gate(self.recurrence, 2))
        candidate = self.activate(1, g.map("add", recalled, gate(given, 2)))
        fresh = g.map("multiply", g.map("subtract", 1, update), candidate)
        return [g.map("multiply_add", update, hidden, fresh)]

    def lstm_step(self, given: Value, hidden: Value, memory: Value) -> list[Value]:
        """The gates are input, output, forget and candidate. The first three have peepholes."""
        g = self.g
        gates = g.map("add", g.matmul(hidden, self.recurrence), given)

        def opening(index: int, seen: Value) -> Value:
            x = self.gate(gates, index)
            if self.peepholes:
                x = g.map("multiply_add", self.gate(self.peepholes, index), seen, x)
            return self.activate(0, x)

        admitted = opening(0, memory)
        is_coupled = self.node.get("input_forget")
        kept = g.map("subtract", 1, admitted) if is_coupled else opening(2, memory)
        fresh = g.map("multiply", admitted, self.activate(1, self.gate(gates, 3)))
        memory = g.map("multiply_add", kept, memory, fresh)
        # The definition would clip the memory here too, but onnxruntime does not.
        return [g.map("multiply", opening(1, memory), self.activations[2](memory)), memory]


@dataclass
class Kind:
    step: Callable[..., list[Value]]
    gates: int
    states: int
    activations: tuple[str, ...]


KINDS = {
    "RNN": Kind(Cell.rnn_step, gates=1, states=1, activations=("tanh",)),
    "GRU": Kind(Cell.gru_step, gates=3, states=1, activations=("sigmoid", "tanh")),
    "LSTM": Kind(Cell.lstm_step, gates=4, states=2, activations=("sigmoid", "tanh", "tanh")),
}

# For each direction of a node, whether it goes backwards.
DIRECTIONS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}

# ---- Sequences


def run_steps(
    g: Lowering,
    step: Callable[..., list[Value]],
    given: Value,
    states: list[Value],
    is_present: Value | None,
) -> list[Value]:
    """Returns the hidden state of each step, and then the last states.

    `is_present` says which steps each sequence has. The others give zeros and keep the states.
    """

    def trip(number: Value, *old: Value) -> list[Value]:
        new = step(g.gather(given, 0, number), *old)
        if not is_present:
            return [*new, new[0]]
        mask = g.gather(is_present, 0, number)
        kept = [g.map("where", mask, *pair) for pair in zip(new, old, strict=True)]
        return [*kept, g.map("where", mask, new[0], 0)]

    *last, stack = scan(g, g.size(given, 0), states, trip)
    return [g.reshape(stack, [g.size(given, 0), g.shape(states[0])]), *last]


def primitive_for(cell: Cell) -> p.Recur | None:
    node, weights, usual = cell.node, cell.recurrence.constant, KINDS[cell.node.op].activations
    names = tuple(os.fsdecode(name).lower() for name in node.get("activations") or usual)
    has_options = cell.peepholes or node.get("input_forget") or node.get("clip") is not None
    if node.op == "RNN" or has_options or names not in (usual, usual * 2):
        return None
    if weights is None or weights.dtype != FLOAT or not 0 < weights.nbytes <= MAX_RECUR_BYTES:
        return None
    return p.Recur("gru_resets_product" if node.get("linear_before_reset") else node.op.lower())


def run_primitive(op: p.Recur, cell: Cell, given: Value, states: list[Value]) -> list[Value]:
    """As `run_steps`."""
    g = cell.g
    history = g.add(op, given, cell.recurrence, g.concat(states, -1), cell.candidate_bias)
    last = g.squeeze(g.slice(history, 0, -1), [0])
    return [cell.gate(g.slice(history, 0, 1), 0), *(cell.gate(last, i) for i in range(len(states)))]


def checked(g: Lowering, name: str, x: Value, sizes: list[Value | int]) -> Value:
    """`x`, which must have these sizes."""
    wanted = g.sizes(sizes)
    if x.rank != wanted.size:
        raise ValueError(f"its {name} has shape {x.shape}, but must have {wanted.size} axes")
    misfits = g.reduce("sum", g.cast(g.map("not_equal", g.shape(x), wanted), INT64), [0])
    message = f"the shape of its {name} does not suit its other inputs and its attributes"
    return g.reshape(g.require(x, g.map("equal", misfits, 0), message), [wanted])


@operator(*KINDS, choices={"direction": tuple(DIRECTIONS), "layout": (0, 1)})
def recur(
    g: Lowering,
    node: OnnxNode,
    x: Value,
    weights: Value,
    recurrences: Value,
    biases: Value | None = None,
    lengths: Value | None = None,
    hidden: Value | None = None,
    memory: Value | None = None,
    peepholes: Value | None = None,
) -> list[Value]:
    kind, directions = KINDS[node.op], DIRECTIONS[node.get("direction", "forward")]
    if x.rank != 3 or recurrences.rank != 3:
        raise ValueError(f"X and R have shapes {x.shape} and {recurrences.shape}, but need 3 axes")

    def relaid(value: Value) -> Value:
        """Layout 1 has the batch first, and the work is done with it second."""
        return g.move_axis(value, 0, 1) if node.get("layout") else value

    x = relaid(x)
    size = node.get("hidden_size") or g.known_size(recurrences, 2, "its hidden_size")
    count, width, batch = len(directions), kind.gates * size, g.size(x, 1)
    weights = checked(g, "W", weights, [count, width, g.size(weights, -1)])
    recurrences = checked(g, "R", recurrences, [count, width, size])
    biases = biases and checked(g, "B", biases, [count, 2 * width])
    peepholes = peepholes and checked(g, "P", peepholes, [count, 3 * size])
    zeros = g.full([count, batch, size], 0, x.dtype)
    initial = [
        checked(g, "initial state", relaid(state), [count, batch, size]) if state else zeros
        for state in (hidden, memory)[: kind.states]
    ]
    ends = lengths and g.along(g.indices(checked(g, "sequence_lens", lengths, [batch])), 0, 2)
    is_present = ends and g.map("less", g.places(x, 0), ends)
    activations = activations_of(g, node, kind.activations * count)

    def run_direction(index: int, goes_backwards: bool) -> list[Value]:
        def own(value: Value) -> Value:
            return g.gather(value, 0, g.constant(index, INT64))

        def in_turn(value: Value) -> Value:
            return g.flip(value, 0) if goes_backwards else value

        given, candidate_bias = g.matmul(x, g.swap_last(own(weights))), None
        if biases:
            bias, other = g.slice(own(biases), 0, 0, width), g.slice(own(biases), 0, width)
            if node.get("linear_before_reset"):
                candidate_bias = g.slice(other, 0, 2 * size)
                other = g.concat([g.slice(other, 0, 0, 2 * size), g.full([size], 0, x.dtype)], 0)
            given = g.map("add", given, g.map("add", bias, other))
        cell = Cell(
            g,
            node,
            size,
            g.swap_last(own(recurrences)),
            candidate_bias,
            peepholes and own(peepholes),
            activations[index * len(kind.activations) :],
        )
        given, states = in_turn(given), list(map(own, initial))
        if not is_present and (op := primitive_for(cell)):
            y, *last = run_primitive(op, cell, given, states)
        else:
            step, masks = partial(kind.step, cell), is_present and in_turn(is_present)
            y, *last = run_steps(g, step, given, states, masks)
        return [in_turn(y), *last]

    by_output = zip(*map(run_direction, range(count), directions), strict=True)
    y, *last = (g.concat([g.unsqueeze(each, [-3]) for each in parts], -3) for parts in by_output)
    if ends:
        # As in onnxruntime, an empty sequence ends in zeros, and not in its initial state.
        last = [g.map("where", g.map("less", 0, ends), state, 0) for state in last]
    return [g.move_axis(y, 2, 0) if node.get("layout") else y, *map(relaid, last)]
