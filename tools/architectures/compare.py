"""Holds a library's models on oars against real Paddle: their outputs and all their gradients.

    python compare.py LIBRARY RECORDS --record     with real Paddle
    python -m oars compare.py LIBRARY RECORDS

LIBRARY.toml, beside this file, has a table for each model. Its settings lie over `[defaults]`.

    model, config   their classes in `LIBRARY.transformers`, or dotted paths below that
    settings        for the config; they keep the model tiny
    inputs          which of `INPUTS` it takes
    tensors         inputs of its own, as lists; `images` gives the shapes of random ones
    options         further arguments of its call
"""

import argparse
import importlib
import sys
import tomllib
import traceback
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import paddle

TOLERANCE = 2e-4  # of a tensor's largest element
TOKENS = np.random.default_rng(0).integers(5, 60, (2, 8))
INPUTS = {
    "input_ids": TOKENS,
    "decoder_input_ids": TOKENS[::-1, :5].copy(),
    "attention_mask": np.array([[1] * 8, [1] * 6 + [0] * 2]),
    "position_ids": np.tile(np.arange(8), (2, 1)),
    "token_type_ids": TOKENS % 2,
}
Arrays = dict[str, np.ndarray]


def noise(name: str, shape: list[int]) -> np.ndarray:
    """The same numbers in both frameworks, whose own generators differ."""
    return np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, np.float32)


def find(library: str, path: str) -> Any:
    module, _, name = f"{library}.transformers.{path}".rpartition(".")
    return getattr(importlib.import_module(module), name)


def run(library: str, case: dict[str, Any]) -> Arrays:
    model = find(library, case["model"])(find(library, case["config"])(**case["settings"]))
    model.eval()
    for name, parameter in model.named_parameters():
        is_scale = parameter.ndim == 1 and "bias" not in name
        values = paddle.to_tensor(0.1 * noise(name, list(parameter.shape)) + is_scale)
        parameter.set_value(values.astype(parameter.dtype))
    given = {name: INPUTS[name] for name in case["inputs"]} | case.get("tensors", {})
    given |= {name: noise(name, shape) for name, shape in case.get("images", {}).items()}
    inputs = {name: paddle.to_tensor(value) for name, value in given.items()}
    output = model(**inputs, **case.get("options", {}))
    output = output if isinstance(output, paddle.Tensor) else output[0]
    (output * paddle.to_tensor(noise("seed", list(output.shape)))).sum().backward()
    grads = {name: each.grad for name, each in model.named_parameters() if each.grad is not None}
    return {name: x.astype("float32").numpy() for name, x in ({"output": output} | grads).items()}


def worst_error(got: Arrays, want: Arrays) -> tuple[float, str]:
    """A missing gradient is zeros. One that is mere rounding is held to the others' scale."""
    floor = 1e-3 * np.median([np.abs(each).max() for each in want.values()])
    errors = []
    for name in got.keys() | want.keys():
        ours, theirs = got.get(name, np.zeros(())), want.get(name, np.zeros(()))
        if name in got and name in want and ours.shape != theirs.shape:
            return np.inf, name
        error = np.abs(ours - theirs).max() / max(np.abs(theirs).max(), floor)
        errors.append((np.nan_to_num(error, nan=np.inf), name))
    return max(errors)


def check(library: str, case: dict[str, Any], file: Path, record: bool) -> tuple[bool, str]:
    got = run(library, case)
    if record:
        np.savez(file, **got)
        return True, f"recorded {len(got)} tensors"
    error, name = worst_error(got, dict(np.load(file)))
    return error <= TOLERANCE, f"{len(got)} tensors, of which the worst is {name}: {error:.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library")
    parser.add_argument("records", type=Path, help="the folder of real Paddle's results")
    parser.add_argument("names", nargs="*", help="the models to run, if not all")
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    if args.record == paddle.__name__.startswith("oars"):
        parser.error("record with real Paddle, and compare with oars")
    cases = tomllib.loads(Path(__file__).with_name(f"{args.library}.toml").read_text("utf-8"))
    defaults, failed = cases.pop("defaults"), []
    args.records.mkdir(parents=True, exist_ok=True)
    for name in args.names or cases:
        settings = defaults["settings"] | cases[name].get("settings", {})
        case = defaults | cases[name] | {"settings": settings}
        try:
            passed, words = check(args.library, case, args.records / f"{name}.npz", args.record)
        except Exception:  # the other models still run
            passed, words = False, traceback.format_exc()
        print("ok  " if passed else "FAIL", name, words, flush=True)
        failed += [] if passed else [name]
    sys.exit(f"failed: {', '.join(failed)}" if failed else None)


if __name__ == "__main__":
    main()
