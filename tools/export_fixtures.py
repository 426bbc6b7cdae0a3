"""Exports the test networks with real Paddle, beside its results for two inputs.

PEERS_PYTHON tools/export_fixtures.py                            # as PIR
FLAGS_enable_pir_api=0 PEERS_PYTHON tools/export_fixtures.py     # in the legacy format
"""

import os
import runpy
from pathlib import Path

import numpy as np
import paddle
from paddle.base.proto.framework_pb2 import ProgramDesc

FOLDER = Path(__file__).parents[1] / "tests" / "export"


def drop_call_stacks(path):
    """They name the files of the machine that exported the model."""
    program = ProgramDesc.FromString(path.read_bytes())
    for operator in program.blocks[0].ops:
        for attribute in [each for each in operator.attrs if each.name == "op_callstack"]:
            operator.attrs.remove(attribute)
    path.write_bytes(program.SerializeToString())


def main():
    is_legacy, rng = os.environ.get("FLAGS_enable_pir_api") == "0", np.random.default_rng(0)  # noqa: SIM112
    module = runpy.run_path(str(FOLDER / "networks.py"))
    paddle.seed(0)
    for name, (make, shape, dtype) in module["networks"](paddle).items():
        if is_legacy and name != "images":  # Paddle 3 can no longer export the others that way
            continue
        layer, prefix = make(), FOLDER / "fixtures" / ("legacy" if is_legacy else name)
        layer.eval()
        for each in layer.parameters():
            if each.ndim == 1:
                each.set_value(rng.uniform(0.5, 1, each.shape).astype("float32"))
        arrays = {}
        for n, x in enumerate(module["inputs"](rng, shape, dtype)):
            results = paddle.utils.flatten(layer(paddle.to_tensor(x)))
            arrays |= {f"x{n}": x} | {f"y{n}_{k}": y.numpy() for k, y in enumerate(results)}
        paddle.jit.save(layer, str(prefix), [paddle.static.InputSpec(shape, dtype, "x")])
        np.savez(prefix, **arrays)
        if is_legacy:
            drop_call_stacks(prefix.with_suffix(".pdmodel"))
            prefix.with_suffix(".pdiparams.info").unlink()


if __name__ == "__main__":
    main()
