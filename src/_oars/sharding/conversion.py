"""Carries out an `aoa_config`, one tensor at a time, so that a whole model is never held twice."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from _oars.communication.topology import model_group
from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.ops import concat
from _oars.sharding.statements import Statement, statements
from _oars.sharding.weights import ShardedStateDict

Shards = tuple[
    int, int
]  # among how many ranks a statement's inputs were split, and its outputs are


class Deferred:
    """A value that is computed when it is first taken, and kept until its last reader has it.

    `shards` counts the ranks among which it was split when it was saved. `lacks` names a
    source that it needs and that is not there.
    """

    def __init__(
        self, compute: Callable[..., Any], *inputs: Deferred, shards: int = 1, lacks: str = ""
    ) -> None:
        self._compute, self._inputs, self._value, self.readers = compute, inputs, None, 0
        self.shards: int = inputs[0].shards if inputs else shards
        self.lacks: str = next((each.lacks for each in inputs if each.lacks), lacks)
        for each in inputs:
            each.readers += 1

    def take(self) -> Any:
        """None means that the statements leave this tensor out."""
        value = self._value
        if value is None:
            given = [each.take() for each in self._inputs]
            with switched(grad_enabled=False):
                value = None if any(x is None for x in given) else self._compute(*given)
        self.readers -= 1
        self._value = value if self.readers > 0 else None
        return value


def _layout(options: Mapping[str, Any], shards: int) -> list[int]:
    """For each equal slice of a fused weight, which of the separate weights it belongs to."""
    if options["fusion"] == "fused_ffn":
        return [0, 1] * shards
    heads, groups = int(options["num_heads"]), int(options["num_key_value_groups"])
    runs = groups if options["fusion"] == "fused_qkv" else shards
    return ([0] * (heads // runs) + [1] * (groups // runs) + [2] * (groups // runs)) * runs


def _separated(fused: Tensor, layout: list[int], axis: int) -> list[Tensor]:
    slices = list(zip(layout, fused.split(len(layout), axis)))
    return [concat([x for at, x in slices if at == n], axis) for n in range(max(layout) + 1)]


def _fused(parts: Sequence[Tensor], layout: list[int], axis: int) -> Tensor:
    slices = [iter(part.split(layout.count(n), axis)) for n, part in enumerate(parts)]
    return concat([next(slices[n]) for n in layout], axis)


def _results(each: Statement, shards: Shards, casts: bool, *given: Tensor) -> Sequence[Tensor]:
    options, count = each.options, len(each.outputs)
    parts = _transposed(each.inputs, given)
    if "fusion" in options:
        axis = int(options.get("axis", 1))
        if len(parts) == 1:
            parts = _separated(parts[0], _layout(options, shards[0]), axis)
        if count == 1:
            parts = [_fused(parts, _layout(options, shards[1]), axis)]
    elif len(parts) > 1 or count > 1:
        if "axis" not in options or min(len(parts), count) > 1:
            raise ValueError("it must join into one tensor or split one, along an axis")
        axis = int(options["axis"])
        parts = parts[0].split(count, axis) if count > 1 else [concat(parts, axis)]
    if "permute" in options:
        order = ast.literal_eval(options["permute"])
        parts = [x.transpose(order) if order else x.T for x in parts]
    if casts and (dtype := options.get("dtype", options.get("dst_dtype"))):
        parts = [x.astype(dtype) for x in parts]
    return _transposed(each.outputs, parts)


def _transposed(names: Sequence[str], tensors: Sequence[Tensor]) -> list[Tensor]:
    return [x.T if name.endswith("^T") else x for name, x in zip(names, tensors, strict=True)]


def _explained(each: Statement, shards: Shards, casts: bool, *given: Tensor) -> Sequence[Tensor]:
    try:
        return _results(each, shards, casts, *given)
    except (ValueError, KeyError, SyntaxError) as error:
        shapes = [list(x.dims) for x in given]
        raise ValueError(f"cannot apply {each.text!r} to shapes {shapes}: {error}") from error


def _names(each: Statement) -> list[list[str]]:
    return [[x.removesuffix("^T") for x in side] for side in (each.inputs, each.outputs)]


def _shards_of_outputs(listed: Sequence[Statement], targets: Mapping[str, int]) -> list[int]:
    """A fused weight's layout depends on how the target that it ends in is split."""
    shards, counts = dict(targets), []
    for inputs, outputs in map(_names, reversed(listed)):
        counts.append(max(shards.get(x, 1) for x in outputs))
        shards |= dict.fromkeys(inputs, counts[-1])
    return counts[::-1]


def converted(
    sources: Mapping[str, Deferred],
    config: Mapping[str, Any],
    targets: Mapping[str, int],
    suffix: str = "",
) -> dict[str, Deferred]:
    """Every name's last value. A `suffix` says that they are an optimizer's state for the weights,
    which follows the same statements but keeps its dtype. `targets` counts each one's shards."""
    values, listed = dict(sources), list(statements(config, sources, targets))
    for each, shards in zip(listed, _shards_of_outputs(listed, targets)):
        inputs, outputs = _names(each)
        if "_" in (*inputs, *outputs):
            values |= {name: Deferred(lambda: None) for name in inputs + outputs}
            continue
        given = [values.get(x) or Deferred(lambda: None, lacks=x + suffix) for x in inputs]
        if "_pow_acc" in suffix:  # one number for the whole weight
            values |= dict.fromkeys(outputs, given[0])
            continue
        apply = functools.partial(_explained, each, (given[0].shards, shards), not suffix)
        results = Deferred(apply, *given)
        values |= {x: Deferred(operator.itemgetter(n), results) for n, x in enumerate(outputs)}
    return values


def taken(values: Mapping[str, Deferred]) -> Iterator[tuple[str, Tensor]]:
    """Each that is not left out. Missing sources are reported before the first is given."""
    if absent := sorted({each.lacks for each in values.values() if each.lacks}):
        raise ValueError(f"the statements need {', '.join(absent)}, which the weights lack")
    for name, reader in [(name, Deferred(lambda x: x, each)) for name, each in values.items()]:
        if (tensor := reader.take()) is not None:
            yield name, tensor


def full_param(
    sharded_state_dict: ShardedStateDict, aoa_config: Mapping[str, Any] | None = None, **kwargs: Any
) -> Iterator[tuple[str, Tensor]]:
    """The names and the tensors that the statements make of the weights, and those they pass by.

    Split weights are joined over the `h_group` that is given, or fleet's tensor-parallel ranks.
    """
    group = kwargs.get("h_group") or model_group()
    sources = {
        key: Deferred(functools.partial(x.whole, group), shards=x.shards)
        for key, x in sharded_state_dict.items()
    }
    try:
        values = converted(sources, aoa_config or {}, {})
        for name, tensor in taken({name: x for name, x in values.items() if not x.readers}):
            yield name, tensor.contiguous()
    except ValueError as error:
        raise ValueError(f"full: {error}") from error
