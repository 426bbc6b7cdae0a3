"""Finding, reading and writing the files of an exported model: its program and its weights."""

import io
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from _oars.formats import records
from _oars.formats.model import Model
from _oars.formats.pir import read_pir, write_pir
from _oars.utils.files import before_reading, replacing, together

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | bytes | bytearray | memoryview
_PROGRAMS = (".json", ".pdmodel")
# Paddle 1 let the user name the files. These are the names that its own suites chose.
_OLD_PROGRAMS = ("__model__", "model")
_OLD_WEIGHTS = ("__params__", "params", "__variables__", "weights")


class MissingModel(FileNotFoundError, ValueError):
    """Paddle raises a ValueError, and programs catch that one."""


def locate(path: PathLike) -> tuple[Path, Path]:
    """The two files, from either of them, their common prefix, or a folder with one model.

    Where each weight has a file of its own, their folder stands for the second.
    """
    path = Path(path)
    if path.is_file() and path.suffix != ".pdiparams":
        return path, _weights_beside(path)
    prefix = path.with_suffix("") if path.suffix == ".pdiparams" else path
    candidates = [Path(f"{prefix}{suffix}") for suffix in _PROGRAMS]
    if path.is_dir() and not any(each.is_file() for each in candidates):
        # Other JSON files, such as a configuration, may lie there too.
        stems = {each.stem for kind in ("pdiparams", "pdmodel") for each in path.glob(f"*.{kind}")}
        if len(stems) > 1:
            raise ValueError(f"{path} has several models; add one of {sorted(stems)} to the path")
        names = [stem + suffix for stem in stems or ("inference", "model") for suffix in _PROGRAMS]
        candidates = [path / name for name in (*names, *_OLD_PROGRAMS)]
    for program in filter(Path.is_file, candidates):
        return program, _weights_beside(program)
    raise MissingModel(f"there is no model at {path}: no .json, .pdmodel or __model__ file")


def _weights_beside(program: Path) -> Path:
    usual = program.with_suffix(".pdiparams")
    if program.suffix in _PROGRAMS:
        return usual
    candidates = [*map(program.with_name, _OLD_WEIGHTS), usual]
    return next(filter(Path.is_file, candidates), program.parent)


def _opened(source: Source, what: str) -> tuple[BinaryIO, str]:
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source), f"the buffer of the {what}"
    before_reading(source)
    if not os.path.isfile(source):
        raise MissingModel(f"the model's {what} should be at {source}, but there is no such file")
    return open(source, "rb"), os.fspath(source)


def read_program(source: Source, needs_outputs: bool = True) -> Model:
    file, label = _opened(source, "program")
    with file:
        data = file.read()
    try:
        # A protobuf program starts with a line feed, and then with a length that may be any byte.
        if label.endswith(".json") or data.startswith(b"{"):
            model = read_pir(data)
        else:
            from _oars.formats.legacy import read_legacy  # protobuf is slow to import

            model = read_legacy(data)
    except Exception as error:  # damaged bytes can make a parser raise anything
        problem = f"{type(error).__name__}: {error}"
        raise ValueError(f"{label} is cut off, damaged or no Paddle model ({problem})") from error
    if needs_outputs and not model.outputs:
        raise ValueError(f"{label} is cut off, or is no model for inference: it has no outputs")
    return model


def _read_weight(model: Model, name: str, file: BinaryIO, label: str) -> None:
    expected = model.type_of((model.parameters if name in model.parameters else model.inputs)[name])
    try:
        array = records.read_record(file)
    except (EOFError, ValueError) as error:
        problem = f"is cut off, damaged or of another model, at {name!r}: {error}"
        raise ValueError(f"{label} {problem}") from error
    sizes = zip(expected.dims, array.shape)
    fits = len(expected.dims) == array.ndim and all(a in (-1, b) for a, b in sizes)
    # Quantisers store integers for a weight, and leave it declared as floats.
    is_quantised = model.is_legacy and array.dtype.name in ("int8", "int16")
    if not fits or (array.dtype != expected.dtype.numpy and not is_quantised):
        found = f"{array.dtype}{list(array.shape)}"
        raise ValueError(f"{label} is of another model: {name!r} is {expected}, not {found}")
    model.weights[name] = array


def _read_records(model: Model, names: list[str], source: Source, what: str) -> None:
    file, label = _opened(source, what)
    with file:
        for name in names:
            _read_weight(model, name, file, label)
        if file.read(1):
            raise ValueError(f"{label} is of another model: it has more than {len(names)} tensors")


def read_weights(model: Model, source: Source) -> None:
    """From a folder with a file for each, or from records in the sorted order of their names."""
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):
        for name in model.parameters:
            if Path(name).anchor or ".." in Path(name).parts:
                raise ValueError(f"the model's weight {name!r} would lie outside {source}")
            _read_records(model, [name], Path(source, name), f"weight {name!r}")
        return
    if model.persistable:
        # Paddle's static loader wants these among the records, and its Predictor does not.
        with suppress(ValueError):
            return _read_records(
                model, sorted({*model.parameters, *model.persistable}), source, "weights"
            )
        model.weights.clear()
    if model.parameters:
        _read_records(model, sorted(model.parameters), source, "weights")


def read_model(program: Source, weights: Source) -> Model:
    model = read_program(program)
    read_weights(model, weights)
    return model


def write_weights(model: Model, file: BinaryIO) -> None:
    for name in sorted(model.weights):
        records.write_record(file, model.weights[name])


def write_model(model: Model, prefix: PathLike) -> None:
    """Older files stay whole until both new ones are written."""
    prefix = os.fspath(prefix)
    if not os.path.basename(prefix):
        raise ValueError(f"the path must end in a prefix for the files' names, got {prefix!r}")
    with together():
        with replacing(f"{prefix}.json") as file:
            file.write(write_pir(model))
        if model.weights:
            with replacing(f"{prefix}.pdiparams") as file:
                write_weights(model, file)
