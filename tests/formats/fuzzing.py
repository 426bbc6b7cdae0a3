"""Reads seeded mutations of valid files under a memory cap, and prints each that misbehaves.

python -m tests.formats.fuzzing COUNT [FIRST]
"""

import collections
import datetime
import faulthandler
import io
import json
import os
import pickle
import random
import resource
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import oars
from _oars.engine.core.errors import is_named
from _oars.export.summary import describe

FIXTURES = Path(__file__).parents[1] / "export" / "fixtures"
NUMBERS = [0, 1, -1, -2, 2, 63, 255, 2**16, 2**31 - 1, 2**31, 2**40, 2**63, -(2**63)]
ODD_VALUES = [None, "", "x", True, 1.5, float("inf"), [], {}, [[]], [-1], [2**40] * 2, *NUMBERS]


def checkpoints():
    def saved(obj, **options):
        oars.save(obj, buffer := io.BytesIO(), **options)
        return buffer.getvalue()

    state = {"w": oars.ones([2, 3]), "b": oars.ones([2], "bfloat16"), "n": oars.arange(2)}
    others = [np.array(["a"]), np.float32(2), np.zeros(1, "i2,f4"), np.datetime64("2020")]
    others += [{1}, b"a", range(3), collections.deque([1]), datetime.date(2020, 1, 2), 1j]
    return [
        *(saved(each, protocol=n) for each in (state, [state, others]) for n in (2, 4)),
        pickle.dumps([np.ones(3), bytearray(2)], 5),
        saved(state, safetensors=True),
        saved(state["w"], use_binary_format=True),
    ]


def with_damaged_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other = (rng.randrange(len(data) + 1) for _ in range(2))
        number = (rng.choice(NUMBERS) % 2**64).to_bytes(8, "little")[: rng.choice([1, 4, 8])]
        new = rng.choice([rng.randbytes(1), rng.randbytes(1), number, data[other : other + 9], b""])
        data[at : at + rng.choice([len(new), len(new), 0, 1])] = new
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.05 else data)


def with_damaged_json(rng, data):
    def spots(node):
        for key in range(len(node)) if isinstance(node, list) else node:
            yield node, key
            if isinstance(node[key], list | dict):
                yield from spots(node[key])

    everywhere = list(spots(tree := json.loads(data)))
    numeric = [(node, key) for node, key in everywhere if type(node[key]) is int]
    (node, key), (other, name) = rng.sample(rng.choice([everywhere, numeric]), 2)
    if rng.random() < 0.15:
        del node[key]
    else:
        node[key] = json.loads(json.dumps(rng.choice([other[name], *rng.sample(ODD_VALUES, 2)])))
    return json.dumps(tree).encode()


def read_a_model(rng, folder):
    programs = sorted([*FIXTURES.glob("*.json"), *FIXTURES.glob("*.pdmodel")])
    program = rng.choice([x for x in programs if x.with_suffix(".pdiparams").exists()])
    files = {x.suffix: x.read_bytes() for x in (program, program.with_suffix(".pdiparams"))}
    suffix = rng.choice([program.suffix] * 5 + [".pdiparams"])
    damage = with_damaged_json if suffix == ".json" and rng.random() < 0.8 else with_damaged_bytes
    files[suffix] = damage(rng, files[suffix])
    for each, data in files.items():
        (folder / f"{program.stem}{each}").write_bytes(data)
    describe(folder / program.stem)
    layer = oars.jit.load(folder / program.stem)
    if b"while" not in program.read_bytes():  # a damaged loop may truly never end
        stored = np.load(program.with_suffix(".npz"))
        # A fixture of one run holds its inputs, then its result.
        layer(*map(oars.to_tensor, [stored["x0"]] if "x0" in stored else [*stored.values()][:-1]))


def main(count, first=0):
    warnings.simplefilter("ignore")
    valid, outcomes = checkpoints(), collections.Counter()
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as folder, oars.testing.jit(os.environ.get("OARS_JIT", "0")):
        for seed in range(first, first + count):
            rng = random.Random(seed)
            faulthandler.dump_traceback_later(60, exit=True)
            try:
                if seed % 5:
                    oars.load(io.BytesIO(with_damaged_bytes(rng, rng.choice(valid))))
                else:
                    read_a_model(rng, Path(folder))
                outcomes["read"] += 1
            except (ValueError, MemoryError) as error:
                outcomes[type(error).__name__] += 1
            except Exception as error:
                outcomes["an op's own error"] += 1
                if not is_named(error):
                    print(f"seed {seed}: {error!r:.200}", flush=True)
    print(dict(outcomes), file=sys.stderr)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
