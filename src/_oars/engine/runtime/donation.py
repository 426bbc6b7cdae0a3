"""Finds the writes to inputs that a kernel can make directly, with no buffer in between."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from _oars.engine.compiler.body import Role
from _oars.engine.compiler.fusion import is_product, is_reduction
from _oars.engine.core.shapes import is_dense
from _oars.engine.graph.graph import Node

if TYPE_CHECKING:
    from _oars.engine.runtime.plan import Plan, Step


def direct_writes(plan: Plan, writes: Mapping[int, int]) -> dict[int, int]:
    """Of `writes`, from an output's position to the input that it replaces, those that are safe."""
    graph, safe = plan.graph, {}
    makers = {id: step for step in plan.steps for id in step.writes}
    last_readers = {id: step for step in plan.steps for id in step.reads}
    roots = [node.root for node in graph.outputs]
    for position, input_id in writes.items():
        result, target = graph.outputs[position], graph.nodes[input_id]
        step = makers.get(result.id)
        if (
            step is not None
            and last_readers.get(input_id) is step
            and roots.count(result) == 1
            and target not in roots
            and is_dense(target.dims, target.strides)
            and _replaces_each_element_in_turn(step, graph.nodes, result, target)
        ):
            safe[position] = input_id
    return safe


def _replaces_each_element_in_turn(
    step: Step, nodes: list[Node], result: Node, target: Node
) -> bool:
    if step.body is None or is_product(nodes[step.first]) or is_reduction(result):
        return False
    if step.reduced and any(each.stage or each.per_row for each in step.body.members):
        return False  # a later pass over the row would read what has been written
    # A kernel that gives up is redone from its inputs. One of real floats does that only for a
    # primitive that has a precondition.
    operands = [source for id in step.fused for source in nodes[id].inputs]
    if any(x.dtype.is_integer or x.dtype.is_complex for x in operands):
        return False
    if any(nodes[id].primitive.succeeds for id in step.fused):  # type: ignore[union-attr]
        return False
    (place,) = [
        each.at for each in step.operands if each.role is Role.STORE and each.node == result.id
    ]
    loads = [
        each for each in step.operands if each.role is Role.LOAD and nodes[each.node].root is target
    ]
    return all(each.node == target.id and each.at == place for each in loads)
