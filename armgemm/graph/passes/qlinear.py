"""Spells QLinearConv and QLinearMatMul as QDQ patterns, so that one set of passes serves both."""

from ..ir import Graph, Node

# The float operator, and the axis that several scales lie along: of x, the weight and the result.
FLOAT_FORMS = {"QLinearConv": ("Conv", 1, 0, 1), "QLinearMatMul": ("MatMul", -2, -1, -2)}


def spelled_out(node: Node) -> list[Node]:
    op, x_axis, weight_axis, result_axis = FLOAT_FORMS[node.op]
    x, weight, result, bias = node.inputs[:3], node.inputs[3:6], node.inputs[6:8], node.inputs[8:]
    nodes: list[Node] = []

    def add(op: str, inputs: list[str], **attributes: object) -> str:
        nodes.append(node.derive(op, inputs, f"{node.outputs[0]}#{len(nodes)}", **attributes))
        return nodes[-1].outputs[0]

    operands = [
        add("DequantizeLinear", x, axis=x_axis),
        add("DequantizeLinear", weight, axis=weight_axis),
    ]
    if any(bias):
        operands.append(add("DequantizeLinear", [*bias, add("Mul", [x[1], weight[1]])], axis=0))
    inputs = [add(op, operands, **node.attributes), *result]
    return [*nodes, node.derive("QuantizeLinear", inputs, node.outputs[0], axis=result_axis)]


def spell_out(graph: Graph) -> None:
    graph.nodes = [
        part
        for node in graph.nodes
        for part in (spelled_out(node) if node.op in FLOAT_FORMS else [node])
    ]
