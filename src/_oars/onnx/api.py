"""`onnx.export`."""

from __future__ import annotations

import importlib.util
import numbers
import os
import warnings
from collections.abc import Sequence
from typing import Any

from _oars.export.saving import WITHOUT_EFFECT, save, trace_call
from _oars.export.signatures import Signature
from _oars.export.translated import TranslatedLayer
from _oars.formats.model_files import PathLike
from _oars.layers.base import Layer
from _oars.onnx.lowering import as_block
from _oars.onnx.tables import WHOLE_OPS
from _oars.onnx.terms import Unexportable
from _oars.utils.docstrings import arguments_of

OPSETS = range(11, 22)  # ONNX Runtime lacks some kernels of the later ones
_PADDLES_DEFAULT = 9
_PREFERRED = 17  # whose operators are used freely if no opset is chosen


def _signature(layer: Any, input_spec: Sequence[Any] | None) -> Signature:
    if isinstance(layer, TranslatedLayer):
        return Signature(layer, input_spec or layer._input_spec())
    return Signature(layer.forward if isinstance(layer, Layer) else layer, input_spec)


def _check_arguments(layer: Any, path: PathLike, opset: Any, configs: dict[str, Any]) -> None:
    if importlib.util.find_spec("onnx") is None:
        raise ImportError("onnx.export needs the onnx package; install it, or oars' `onnx` extra")
    ignored = {*WITHOUT_EFFECT, "verbose"}
    if unsupported := sorted(key for key, value in configs.items() if value and key not in ignored):
        raise ValueError(f"onnx.export: the option {unsupported[0]} is not supported")
    if not callable(layer):
        raise TypeError(f"onnx.export: expected a Layer or a function, got {type(layer).__name__}")
    if not os.path.basename(path):
        raise ValueError(f"onnx.export: the path must end in a prefix for the file, got {path!r}")
    if not isinstance(opset, numbers.Integral) or not 1 <= int(opset) <= OPSETS[-1]:
        raise ValueError(f"onnx.export: opset_version must be 1 to {OPSETS[-1]}, got {opset!r}")


@arguments_of(save)
def export(
    layer: Any,
    path: PathLike,
    input_spec: Sequence[Any] | None = None,
    opset_version: int = _PADDLES_DEFAULT,
    *,
    output_spec: Sequence[Any] | None = None,
    input_names_after_prune: Sequence[str] | None = None,
    auto_upgrade_opset: bool = True,
    enable_onnx_checker: bool = False,
    **configs: Any,
) -> None:
    """Write `path`.onnx, which computes what the layer or function does in eval mode.

    Args:
        opset_version: The model has the first opset, from this one on, that can hold it.
        auto_upgrade_opset: Without it, the need for a later opset is an error.
        enable_onnx_checker: Whether to have the onnx package check the file.

    >>> import os, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     oars.onnx.export(oars.nn.ReLU(), f"{folder}/net", [oars.static.InputSpec([None])])
    ...     os.listdir(folder)
    ['net.onnx']
    """
    _check_arguments(layer, path, opset_version, configs)
    from _oars.onnx import protos

    asked = int(opset_version)
    try:
        signature = _signature(layer, input_spec)
        trace = trace_call(layer, signature, output_spec, WHOLE_OPS)
    except (TypeError, ValueError) as error:
        if str(error).startswith(("save: ", "the model cannot be saved")):
            error.args = (f"onnx.export: {str(error).removeprefix('save: ')}",)
        raise
    kept = signature.chosen
    if input_names_after_prune is not None:
        kept = kept & set(input_names_after_prune)
    try:
        preferred = _PREFERRED if asked == _PADDLES_DEFAULT else max(asked, OPSETS[0])
        block, constants = as_block(trace, list(signature.inputs), kept, preferred)
    except Unexportable as error:
        raise ValueError(f"onnx.export: {error}") from None
    opset, cause = protos.first_opset(block, range(max(asked, OPSETS[0]), OPSETS.stop))
    if opset != asked:
        why = f"for {cause}" if cause else "the first that oars writes"
        message = f"onnx.export: the model needs opset {opset}, {why}, and not {asked}"
        if not auto_upgrade_opset:
            raise ValueError(message)
        if asked != _PADDLES_DEFAULT:
            warnings.warn(message, stacklevel=2)
    protos.write(block, constants, opset, file := f"{os.fspath(path)}.onnx")
    if enable_onnx_checker:
        protos.check(file)
