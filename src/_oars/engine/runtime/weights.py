"""Keeps what plans fold out of weights, for as long as those weights stay as they are."""

import functools
from collections.abc import Sequence
from operator import attrgetter, is_
from typing import NamedTuple

import numpy as np

from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.folding import Folded, Recipe
from _oars.engine.runtime.plan import Plan

_KEPT = 8  # Recipes for one weight
_array, _storage, _writes, _is_exposed = map(
    attrgetter, ("array", "_storage", "writes", "is_exposed")
)


class _Entry(NamedTuple):
    arrays: list[np.ndarray]
    versions: list[int]
    results: list[np.ndarray]


@functools.lru_cache(maxsize=256)
def _plan_for(recipe: Recipe) -> Plan:
    return Plan(recipe.graph())


class FoldedWeights:
    """The results lie with the first weight's Storage. So they go when it is written or dropped,
    and the plans for all sizes of the data share them."""

    def __init__(self, folded: Folded) -> None:
        self._plan, self._positions = _plan_for(folded.recipe), folded.weights

    def __call__(self, inputs: Sequence[Tensor]) -> list[np.ndarray]:
        weights = list(map(inputs.__getitem__, self._positions))
        arrays, storages = list(map(_array, weights)), list(map(_storage, weights))
        if None in storages:
            storages = [x.storage for x in weights]
        versions = list(map(_writes, storages))
        if any(map(_is_exposed, storages)):
            return self._plan.run(arrays)
        kept = storages[0].derived = storages[0].derived or {}
        entry = kept.get(self._plan)
        if entry is None or entry.versions != versions or not all(map(is_, entry.arrays, arrays)):
            if len(kept) >= _KEPT:
                kept.clear()
            entry = kept[self._plan] = _Entry(arrays, versions, self._plan.run(arrays))
        return entry.results
