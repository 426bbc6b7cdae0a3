"""What an exported function's Graph holds, beside the primitives that compute.

A Graph that one of these nodes holds may read any value that was made before that node.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from _oars.engine.core.primitive import Kind, Primitive
from _oars.engine.graph.graph import Graph, Node


class Weight(NamedTuple):
    array: np.ndarray
    name: str
    frozen: bool


class Trace(NamedTuple):
    graph: Graph
    weights: dict[Node, Weight]
    origins: dict[Node, str]  # the op and the user's line that made each node


@dataclass(eq=False)
class OpCall:
    op: Callable[..., Any]
    arguments: dict[str, Any]  # by name, with Nodes for tensors


def _never_run(*arrays: np.ndarray, **params: Any) -> None:
    raise AssertionError("this node is only ever written to a model")


def _structural(name: str) -> Primitive:
    return Primitive(
        name, "*inputs", Kind.EFFECT, rule=lambda *_, specs, **__: list(specs), reference=_never_run
    )


composite = _structural("composite")  # an op's `call`, and its `definition` in primitives
branch = _structural(
    "exported_branch"
)  # the first of its `arms` if its input holds, else the other
loop = _structural("exported_loop")  # its inputs, and its `body`'s outputs: a test, then the state
refusal = _structural("refusal")  # stands for `what` cannot be exported
