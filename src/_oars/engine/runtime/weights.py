"""Keeps what plans fold out of weights, for as long as those weights stay as they are."""

import functools
from collections.abc import Sequence
from operator import is_
from typing import NamedTuple

import numpy as np

from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.folding import Folded, Recipe
from _oars.engine.runtime.plan import Plan

_KEPT = 8  # Recipes for one weight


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
        weights = [inputs[position] for position in self._positions]
        arrays, storages = [x.array for x in weights], [x._storage or x.storage for x in weights]
        versions = [storage.writes for storage in storages if not storage.is_exposed]
        if len(versions) < len(storages):
            return self._plan.run(arrays)
        kept = storages[0].derived = storages[0].derived or {}
        entry = kept.get(self._plan)
        if entry is None or entry.versions != versions or not all(map(is_, entry.arrays, arrays)):
            if len(kept) >= _KEPT:
                kept.clear()
            entry = kept[self._plan] = _Entry(arrays, versions, self._plan.run(arrays))
        return entry.results
