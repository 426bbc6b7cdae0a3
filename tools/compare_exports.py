"""Hold what oars exports against real Paddle, and against paddle2onnx with ONNX Runtime.

    python tools/compare_exports.py PEERS [text that a case must contain ...]

PEERS is a Python with all three. Both libraries export each case of export_cases.txt. Paddle must
run our model with our eager results, at two sizes. So must ONNX Runtime, if Paddle's own model of
the case gets that far. Exits with 1 otherwise.
"""

import argparse
import json
import os
import pickle
import re
import runpy
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

IMAGE = (None, 4, None, None)
INPUTS = {
    "x": IMAGE,
    "y": IMAGE,
    "p": IMAGE,  # between 0 and 1
    "z": (None, 4, 2, 4, 4),
    "s": (None, 4, 6),
    "v": (None, 6),
    "i": (None, 6),  # integers from 0 to 3
    "b": (None, 6),  # bools
}
SOURCE = """import paddle
import paddle.nn.functional as F
import paddle.vision.ops as V
from paddle import nn

def assigned(x, index, value):
    x = x + 1
    x[index] = value
    return x

def boxes(v):
    return paddle.concat([v[:, :2].abs(), v[:, :2].abs() + v[:, 2:4].abs() + 1], 1)

class Case(nn.Layer):
    def __init__(self):
        super().__init__()
        self.f = {layer}

    def forward(self, {names}):
        f = self.f
        return {expression}
"""


def drawn(name: str, batch: int, side: int, rng: np.random.Generator) -> np.ndarray:
    shape = [batch, *(size or side for size in INPUTS[name][1:])]
    if name in "ib":
        return rng.integers(0, 4, shape) if name == "i" else rng.random(shape) < 0.5
    return np.float32(rng.uniform(0.1, 0.9, shape) if name == "p" else rng.normal(size=shape))


def flat(tree: Any) -> list[Any]:
    """A model gives each tensor once."""
    found = [x for each in tree for x in flat(each)] if isinstance(tree, list | tuple) else [tree]
    return list({id(x): x for x in found}.values())


def export(case: str, prefix: Path, are_sides_fixed: bool) -> None:
    """With whichever library `paddle` is. The inputs and eager results go beside the model."""
    import paddle

    layer, _, expression = case.rpartition("): ")
    names = sorted(set(re.findall(r"(?<![\w.\"])([a-z])\b(?!=)", expression)) & INPUTS.keys())
    text = SOURCE.format(
        layer=(layer and f"{layer})") or None, names=", ".join(names), expression=expression
    )
    prefix.with_suffix(".py").write_text(text)
    model, rng, runs = runpy.run_path(f"{prefix}.py")["Case"](), np.random.default_rng(0), []
    model.eval()
    for each in model.parameters():
        each.set_value(np.float32(rng.uniform(0.1, 0.6, each.shape)))
    for batch, side in (2, 6), (3, 6 if are_sides_fixed else 12):
        feed = {name: drawn(name, batch, side, rng) for name in names}
        runs.append((feed, [y.numpy() for y in flat(model(*map(paddle.to_tensor, feed.values())))]))
    prefix.with_suffix(".pickle").write_bytes(pickle.dumps(runs))
    specs = [
        paddle.static.InputSpec(
            [None, *x.shape[1:]] if are_sides_fixed else [*INPUTS[name]], x.dtype, name
        )
        for name, x in feed.items()
    ]
    paddle.jit.save(model, str(prefix), specs)


def check(run: Callable[[dict[str, np.ndarray]], list[np.ndarray]], prefix: Path) -> None:
    for feed, wanted in pickle.loads(prefix.with_suffix(".pickle").read_bytes()):
        for got, each in zip(run(feed), wanted, strict=True):
            np.testing.assert_allclose(got, each, 1e-4, 1e-5, strict=True)


def in_paddle(prefix: Path) -> None:
    import paddle

    model = paddle.jit.load(str(prefix))
    check(
        lambda feed: [y.numpy() for y in flat(model(*map(paddle.to_tensor, feed.values())))], prefix
    )


def in_onnx_runtime(prefix: Path) -> None:
    import onnxruntime
    import paddle2onnx

    # Its default optimiser installs packages.
    model = paddle2onnx.export(f"{prefix}.json", f"{prefix}.pdiparams", optimize_tool=None)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(model, options)
    check(
        lambda feed: session.run(None, {x.name: feed[x.name] for x in session.get_inputs()}), prefix
    )


def attempt(log: Path, action: Callable[..., None], *args: Any) -> None:
    """In a process of its own, since the peers may abort. Only a failure keeps its log."""
    if not os.fork():
        signal.alarm(60)
        with open(log, "w") as file:
            os.dup2(file.fileno(), 1), os.dup2(file.fileno(), 2)
        try:
            action(*args)
            log.unlink()
        except Exception as error:
            print(f"{type(error).__name__}: {error}", flush=True)
        os._exit(0)
    os.wait()


def folders(options: argparse.Namespace) -> Iterator[tuple[str, Path]]:
    for case in Path(__file__).with_name("export_cases.txt").read_text().splitlines():
        if case and case[0] != "#" and any(text in case for text in options.texts or [""]):
            name = case.encode().hex()[:200] + "-fixed" * options.fixed_sides
            (folder := options.work / name).mkdir(parents=True, exist_ok=True)
            yield case, folder


def work(options: argparse.Namespace) -> None:

    import paddle

    if options.role == "peers":
        import paddle2onnx  # noqa: F401
    # Imported once for all. Nothing may run here: a fork would wait for its threads.
    paddle.nn.Layer, paddle.vision.ops, paddle.jit.save, paddle.jit.load  # noqa: B018
    for case, folder in folders(options):
        ours, theirs = folder / "ours", folder / "theirs"
        if options.role == "oars":
            for stale in folder.glob("ours*"):
                stale.unlink()
            attempt(folder / "ours-export", export, case, ours, options.fixed_sides)
            continue
        if not theirs.with_suffix(".py").exists():
            attempt(folder / "theirs-export", export, case, theirs, options.fixed_sides)
            attempt(folder / "theirs-onnx", in_onnx_runtime, theirs)
        if ours.with_suffix(".json").exists():
            attempt(folder / "ours-paddle", in_paddle, ours)
            attempt(folder / "ours-onnx", in_onnx_runtime, ours)


def operators(prefix: Path) -> str:
    program = json.loads(prefix.with_suffix(".json").read_text())["program"]
    names = [each["#"].rpartition(".")[2] for each in program["regions"][0]["blocks"][0]["ops"]]
    return " ".join(x for x in names if not re.match("p$|data|fetch|full$|full_int|combine", x))


def report(options: argparse.Namespace) -> bool:
    total = converted = failed = 0
    for case, folder in folders(options):
        logs = {x.name: " ".join(x.read_text().split())[-200:] for x in folder.glob("*-*")}
        faults = [x for x in ("export", "onnx") if f"theirs-{x}" not in logs] + ["paddle"]
        faults = [f"{x}: {logs[f'ours-{x}']}" for x in faults if f"ours-{x}" in logs]
        if faults or options.verbose:
            print(case, *faults, sep="\n    ")
        for who in ("ours", "theirs") * options.verbose:
            if (folder / f"{who}.json").exists():
                print(
                    f"    {who}{' (no ONNX)' * (f'{who}-onnx' in logs)}: {operators(folder / who)}"
                )
        total, failed = total + 1, failed + bool(faults)
        converted += not logs.keys() & {"ours-export", "ours-onnx"}
    print(f"{total} cases, {failed} failed; ONNX Runtime runs {converted} of ours")
    return not failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers")
    parser.add_argument("texts", nargs="*")
    parser.add_argument("--fixed-sides", action="store_true", help="only the batch is dynamic")
    parser.add_argument("--work", type=Path, help="keep the models here, and reuse Paddle's")
    parser.add_argument("-v", "--verbose", action="store_true", help="list both models' operators")
    parser.add_argument("--role", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.role:
        return work(options)
    with tempfile.TemporaryDirectory() as scratch:
        options.work = options.work or Path(scratch)
        arguments = [__file__, *sys.argv[1:], "--work", str(options.work), "--role"]
        subprocess.run([sys.executable, "-m", "oars", *arguments, "oars"], check=True)
        subprocess.run([options.peers, *arguments, "peers"], check=True)
        sys.exit(not report(options))


if __name__ == "__main__":
    main()
