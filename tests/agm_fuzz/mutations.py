"""Changes a model as a hostile writer might, mostly in ways that get past the first checks."""

import copy
import struct
from collections import defaultdict

import numpy as np

from . import draw
from .records import OPEN, Constant, Node, Value

GRAPH_ATTRIBUTES = {"if": "branches", "loop": "body"}


class Stock:
    """The nodes of all the originals, and the values that each attribute has in them."""

    def __init__(self, models):
        self.nodes = defaultdict(list)
        self.attributes = defaultdict(lambda: defaultdict(list))
        for model in models:
            given = [(node.primitive, node.attributes) for node in model.nodes()]
            for owner, attributes in given + [("frames", each) for each in model.frames.values()]:
                for name, values in attributes.items():
                    if values not in self.attributes[owner][name]:
                        self.attributes[owner][name].append(values)
            for node in model.nodes():
                self.nodes[node.primitive].append(node)

    def node(self, rng):
        """Each primitive is as likely as any other."""
        return rng.choice(self.nodes[rng.choice(sorted(self.nodes))])


def kind_of(value):
    return value.constant or value


class Mutator:
    """Its changes gather at one node, as it often takes several to reach a fault."""

    def __init__(self, rng, model, stock):
        self.rng, self.stock = rng, stock
        self.model = copy.deepcopy(model)
        self.main = self.model.graphs[-1]
        self.graph = rng.choice([each for each in self.model.graphs if each.nodes] or [self.main])
        if not self.graph.nodes:
            self.graph.nodes.append(self.borrowed_node([]))
        self.node = rng.choice(self.graph.nodes)

    def earlier_values(self):
        nodes = self.graph.nodes[: self.graph.nodes.index(self.node)]
        return self.graph.inputs + [value for node in nodes for value in node.results]

    def new_source(self, name, shape, elements=None):
        """A constant, or an input of the model."""
        value = draw.new_constant(self.rng, name, shape, elements)
        if self.graph is self.main and self.rng.random() < 0.5:
            value = Value(name, value.shape, example=value.constant.stored)
            self.main.inputs.append(value)
        return value

    def borrowed_node(self, available):
        node = copy.deepcopy(self.stock.node(self.rng))
        for i, value in enumerate(node.inputs):
            if not value or value.constant:
                continue
            alike = [
                each
                for each in available
                if (each.type, len(each.shape)) == (value.type, len(value.shape))
            ]
            if alike and self.rng.random() < 0.8:
                node.inputs[i] = self.rng.choice(alike)
            else:
                shape = [2 if size == OPEN else size for size in value.shape]
                node.inputs[i] = self.new_source(value.type, shape, value.example)
        return node

    # ---- Attributes

    def changed_list(self, values, known):
        values, rng = list(values), self.rng
        if not values or rng.random() < 0.25:
            return list(rng.choice(known))
        place = rng.randrange(len(values))
        old = values[place]
        if rng.random() < 0.1:
            values[place : place + 1] = [old] * rng.choice([0, 2, 9, 70])
        elif isinstance(old, str):
            values[place] = rng.choice(rng.choice(known))
        else:
            values[place] = draw.real(rng) if isinstance(old, float) else draw.attribute(rng, old)
        return values

    def change_attribute_of(self, owner, attributes):
        if known := self.stock.attributes.get(owner):
            name = self.rng.choice(sorted(known))
            attributes[name] = self.changed_list(attributes.get(name, []), known[name])
            if self.rng.random() < 0.05:
                del attributes[name]

    def change_attribute(self):
        self.change_attribute_of(self.node.primitive, self.node.attributes)

    def change_frames(self):
        if self.main.inputs and "frames" in self.stock.attributes:
            value = self.rng.choice([*self.model.frames] or self.main.inputs)
            options = self.model.frames.setdefault(value, {"size": [5, 6]})
            self.change_attribute_of("frames", options)

    def change_precision(self):
        self.model.precision = "float16"
        for node in self.model.nodes():
            node.may_round = int(self.rng.random() < 0.8)
            if "may_round_weights" in self.stock.attributes.get(node.primitive, ()):
                node.attributes["may_round_weights"] = [int(self.rng.random() < 0.8)]

    # ---- Operands

    def change_elements(self):
        own = [value for value in self.node.inputs if value and value.constant]
        if values := own or [value for value in self.model.values() if value.constant]:
            held = self.rng.choice(values).constant
            held.stored = draw.with_odd_elements(self.rng, held.stored)

    def change_operand(self):
        """To one of another shape or type, or only from a constant to an input."""
        rng, inputs = self.rng, self.node.inputs
        if not any(inputs):
            return
        place = rng.choice([i for i, value in enumerate(inputs) if value])
        old = kind_of(inputs[place])
        name = rng.choice(draw.TYPES) if rng.random() < 0.25 else old.type
        keeps_shape = OPEN not in old.shape and rng.random() < 0.4
        shape = old.shape if keeps_shape else draw.shape_like(rng, old.shape)
        elements = old.stored if isinstance(old, Constant) else old.example
        inputs[place] = self.new_source(name, list(shape), elements)

    def change_all_operands(self):
        """All that had some size or type get another, and so still suit one another."""
        rng, inputs = self.rng, self.node.inputs
        kinds = [kind_of(value) for value in inputs if value]
        sizes = [size for kind in kinds for size in kind.shape]
        new_sizes = {OPEN: rng.randint(1, 5)}
        new_types = {}
        if sizes and rng.random() < 0.8:
            new_sizes |= {
                rng.choice(sizes): rng.choice(draw.SMALL_SIZES) for _ in range(rng.randint(0, 2))
            }
            new_sizes[rng.choice(sizes)] = draw.size(rng)
            if rng.random() < 0.25:  # an empty tensor takes no memory, however long its other axes
                new_sizes[rng.choice(sizes)] = rng.choice(draw.LARGE_SIZES)
                new_sizes[rng.choice(sizes)] = 0
        elif kinds:
            new_types[rng.choice(kinds).type] = rng.choice(draw.TYPES)
        for i, value in enumerate(inputs):
            old = kind_of(value) if value else None
            if old and (old.type in new_types or new_sizes.keys() & set(old.shape)):
                shape = [new_sizes.get(size, size) for size in old.shape]
                elements = old.stored if value.constant else old.example
                inputs[i] = self.new_source(new_types.get(old.type, old.type), shape, elements)

    def change_declaration(self):
        value = kind_of(self.rng.choice(self.model.values()))
        if isinstance(value, Constant):
            value.shape = [draw.size(self.rng) if n == 1 else n for n in value.shape]
        elif self.rng.random() < 0.3:
            value.type = self.rng.choice(draw.TYPES)
        else:
            value.shape = draw.shape_like(self.rng, value.shape)

    # ---- Structure

    def rewire(self):
        rng = self.rng
        ends = rng.choice([self.node.inputs] * 4 + [self.node.results, self.graph.outputs])
        choices = self.earlier_values() if rng.random() < 0.8 else []
        chosen = rng.choice(choices or self.model.values())
        absent = [None] if ends is self.node.inputs else []
        place = rng.randint(0, len(ends))
        ends[place : place + 1] = rng.choice([[chosen]] * 4 + [[chosen] * 3, absent, []])

    def change_primitive(self):
        other = self.stock.node(self.rng)
        self.node.primitive = other.primitive
        self.node.attributes = copy.deepcopy(other.attributes)

    def splice(self):
        """Puts a node of another model after this one, and goes on with that."""
        node = self.borrowed_node(self.node.results or self.earlier_values())
        self.graph.nodes.insert(self.graph.nodes.index(self.node) + 1, node)
        self.main.outputs += node.results * (self.graph is self.main)
        self.node = node

    def see_another_way(self):
        """Reverses an operand along an axis, or skips its elements, so that it has odd strides."""
        operands = [value for value in self.node.inputs if value and kind_of(value).shape]
        if not operands:
            return
        value = self.rng.choice(operands)
        step = self.rng.choice([-1, -1, -1, 2, -3])
        bounds = (0, 2**62) if step > 0 else (-1, -(2**62))
        lists = [draw.constant(np.int64([each])) for each in (*bounds, step)]
        rank = len(kind_of(value).shape)
        seen = Value(kind_of(value).type, [OPEN] * rank)
        node = Node("slice", {"axes": [self.rng.randrange(rank)]}, [value, *lists], [seen])
        self.graph.nodes.insert(self.graph.nodes.index(self.node), node)
        self.node.inputs[self.node.inputs.index(value)] = seen

    def change_graphs(self):
        """So that a graph may run itself, or be run twice or never."""
        rng, graphs = self.rng, self.model.graphs
        controls = [node for node in self.model.nodes() if node.primitive in GRAPH_ATTRIBUTES]
        if controls and rng.random() < 0.7:
            node = rng.choice(controls)
            indices = node.attributes.get(GRAPH_ATTRIBUTES[node.primitive]) or [0]
            indices[rng.randrange(len(indices))] = rng.randint(0, len(graphs))
        else:
            graphs.insert(rng.randrange(len(graphs)), rng.choice(graphs))

    # ---- Helping a mutant to load

    def end_at_node(self):
        """Drops the later nodes, which would refuse most changes before any step ran."""
        if self.graph is self.main:
            del self.main.nodes[self.main.nodes.index(self.node) + 1 :]
            self.main.outputs = list(self.node.results)

    def open_sizes(self):
        """Except those of short lists, whose lengths may be ranks."""
        for value in self.model.values():
            is_list = len(value.shape) == 1 and not value.type.startswith("float")
            if not value.constant and (not is_list or value in self.main.outputs):
                value.shape = [OPEN] * len(value.shape)


WEIGHTS = {
    Mutator.change_attribute: 10,
    Mutator.change_frames: 1,
    Mutator.change_precision: 3,
    Mutator.change_elements: 5,
    Mutator.change_operand: 5,
    Mutator.change_all_operands: 8,
    Mutator.change_declaration: 1,
    Mutator.rewire: 2,
    Mutator.change_primitive: 0.5,
    Mutator.splice: 4,
    Mutator.see_another_way: 2,
    Mutator.change_graphs: 0.5,
}


def mutant(rng, model, stock):
    mutator = Mutator(rng, model, stock)
    for change in rng.choices([*WEIGHTS], [*WEIGHTS.values()], k=rng.choice([1, 1, 2, 2, 3, 5])):
        change(mutator)
    if rng.random() < 0.5:
        mutator.end_at_node()
    if rng.random() < 0.7:
        mutator.open_sizes()
    return mutator.model


def damaged(rng, directory):
    """With some of its raw bytes changed, added or taken away."""
    data = bytearray(directory)
    for _ in range(rng.choice([1, 1, 2, 4])):
        place, how = rng.randint(0, len(data)), rng.random()
        if how < 0.4:
            data[place : place + 1] = [rng.choice([0, 1, 2, 8, 127, 128, 255, rng.randrange(256)])]
        elif how < 0.8:
            width = rng.choice([4, 8])
            data[place : place + width] = struct.pack("<q", draw.integer(rng))[:width]
        elif how < 0.95:
            source = rng.randint(0, len(data))
            data[place : place + rng.randint(0, 40)] = data[source : source + rng.randint(0, 40)]
        else:
            del data[place:]
    return bytes(data)
