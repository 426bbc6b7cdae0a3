"""Programs as files for inference."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from _oars.engine.core.context import switched
from _oars.engine.core.dim import is_known, unknown
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Call, Mode, Program, Value
from _oars.engine.runtime.replay import free_variables, replay
from _oars.engine.runtime.trees import leaves
from _oars.export.loading import load_program
from _oars.export.tracing import export
from _oars.formats.model_files import PathLike, locate, read_model, write_model


def save_inference_model(
    path_prefix: PathLike,
    feed_vars: Any,
    fetch_vars: Any,
    executor: Any,
    program: Program | None = None,
    clip_extra: bool = True,
    legacy_format: bool = False,
    skip_prune_program: bool = False,
) -> None:
    """Write what computes `fetch_vars` from `feed_vars`, as for testing, with no training steps."""
    feeds, fetches = leaves(feed_vars), leaves(fetch_vars)
    if not fetches or not all(isinstance(each, Value) for each in feeds + fetches):
        raise ValueError(
            "save_inference_model: feed_vars and fetch_vars must be a Program's values"
        )
    given, wanted = [x.array for x in feeds], [x.array for x in fetches]
    needed, calls = set(wanted) - set(given), list[Call]()
    for call in reversed((program or Mode.main).clone(for_test=True).calls):
        if not needed.isdisjoint(call.results):
            calls.insert(0, call)
            needed.update(set(call.reads()) - set(given))
    if lacking := [each.name for each in free_variables(calls, wanted) if each not in given]:
        raise ValueError(f"save_inference_model: the results need {lacking}, which are not fed")

    def run(*tensors: Tensor) -> list[Tensor]:
        replay(calls, values := dict(zip(given, tensors)), False)
        return [values[each] for each in wanted]

    specs = [Spec(tuple(n if is_known(n) else unknown() for n in x.dims), x.dtype) for x in feeds]
    write_model(export(run, {x.name: spec for x, spec in zip(feeds, specs)}), path_prefix)


def load_inference_model(
    path_prefix: PathLike,
    executor: Any,
    model_filename: str | None = None,
    params_filename: str | None = None,
) -> list[Any]:
    """The Program, the names of its feeds, and the values to fetch."""
    program, weights = locate(Path(path_prefix, model_filename) if model_filename else path_prefix)
    weights = program.with_name(params_filename) if params_filename else weights
    with switched(recording=False):
        loaded = load_program(read_model(program, weights), executor.place.device)
    feeds = [feed.name for feed in loaded.program.feeds]
    return [loaded.program, feeds, [Value(each) for each in loaded.outputs.values()]]
