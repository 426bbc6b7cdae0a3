"""Turns a Model into a Program, by the table of operators."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from _oars.engine import prims
from _oars.engine.core.devices import Device
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.tensor import wrap
from _oars.engine.runtime.program import Call, Program, Variable
from _oars.engine.runtime.replay import free_variables
from _oars.engine.runtime.trees import leaves
from _oars.export.loading_blocks import BlockLoader, is_structural
from _oars.export.loading_calls import OFFSETS, find_row
from _oars.export.operators.unread import unknown_attributes, unknown_parts
from _oars.formats.model import Model
from _oars.layers.parameter import Parameter
from _oars.ops import clone
from _oars.programs.blocks import Block


class Loaded(NamedTuple):
    """A LoD is the offsets of a tensor's sequences. Those of inputs are the last of the feeds."""

    program: Program
    outputs: dict[str, Variable]
    parameters: list[Parameter]
    input_lods: dict[str, Variable]
    output_lods: dict[str, Variable]


def lacking_operators(model: Model) -> Counter[str]:
    """Those that have no row, and those with an attribute or input that the row does not know."""
    lacking = Counter[str]()
    for operator in model.body.walk():
        name, row = find_row(model, operator)
        meets_sparse = not model.sparse.isdisjoint([*operator.reads(), *operator.writes()])
        if meets_sparse and not name.endswith("_sp"):
            lacking[f"{name} of a sparse tensor"] += 1
        elif is_structural(model, operator):
            lacking.update(f"{operator.name} with {x}" for x in unknown_attributes(operator))
        elif row is None:
            lacking[name.replace("[]", " of a tensor array")] += 1
        else:
            lacking.update(f"{operator.name} with {x}" for x in unknown_parts(operator, row))
    return lacking


def load_program(
    model: Model,
    device: Device | None,
    trainable: bool = False,
    shared: dict[str, Parameter] | None = None,
) -> Loaded:
    """`shared` has the parameters, by name, that are loaded already."""
    if lacking := lacking_operators(model):
        raise ValueError(f"the model has operators that oars lacks: {', '.join(sorted(lacking))}")
    if not model.sparse.isdisjoint([*model.inputs.values(), *dict(model.outputs).values()]):
        raise ValueError("the model takes or gives a sparse tensor; save it with dense ones")
    loader, parameters, lods = BlockLoader(model), [], {}
    for name, value in model.parameters.items():
        data = wrap(model.weights[name], BY_NUMPY[model.weights[name].dtype])
        learns = trainable and name not in model.frozen and data.dtype.is_inexact
        made = Parameter(prims.moved(data, device), learns, name=name)
        parameters.append((shared or {}).get(name, made))
        loader.define(value, parameters[-1])
    for name, value in model.inputs.items():
        loader.program.feeds.append(loader.variable(model.type_of(value), name))
        if (stored := model.weights.get(name)) is not None and name in model.persistable:
            default = prims.moved(wrap(stored, BY_NUMPY[stored.dtype]), device)
            loader.program.feeds[-1].default = default
        if value in model.sequences:
            lods[name] = loader.variable(OFFSETS, f"{name}.lod")
        loader.define(value, loader.program.feeds[-1], lods.get(name))
    loader.add(model.body)
    outputs, output_lods = dict[str, Variable](), dict[str, Variable]()
    for name, value in model.outputs:
        if value in model.arrays:
            raise ValueError(f"the model's output {name!r} is a tensor array, which oars lacks")
        name = f"{name}_{len(outputs)}" if name in outputs else name
        outputs[name] = loader.variable(model.type_of(value), name)
        loader.append(clone, {"x": loader.tensor(loader.read(value))}, [outputs[name]])
        if (lod := loader.lod(value)) is not None:
            output_lods[name] = loader.tensor(lod)
    calls = loader.program.calls_for(list(outputs.values()))
    _refuse_state(loader, parameters, calls)
    needed = set(free_variables(calls)) if lods else set()
    unneeded = set(lods.values()) - needed
    lods = {name: lod for name, lod in lods.items() if lod in needed}
    output_lods = {name: lod for name, lod in output_lods.items() if lod not in unneeded}
    loader.program.feeds += lods.values()
    return Loaded(loader.program, outputs, parameters, lods, output_lods)


def _held(calls: Sequence[Call]) -> Iterator[Any]:
    for leaf in leaves([(call.args, call.kwargs) for call in calls]):
        yield from _held(leaf.calls) if isinstance(leaf, Block) else [leaf]


def _refuse_state(loader: BlockLoader, parameters: list[Parameter], calls: list[Call]) -> None:
    """Paddle would keep such a write for the next run, and so give other results then."""
    values = zip(parameters, loader.model.parameters.values())
    written = {id(x): x.name for x, value in values if loader.read(value) is not x}
    if written and (names := sorted({written[id(x)] for x in _held(calls) if id(x) in written})):
        raise ValueError(f"the model keeps state between runs, which oars lacks: in {names}")
