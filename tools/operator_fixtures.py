"""Has real Paddle write and run each case of tests/export/network_cases.py and layer_cases.py.

Run it with Paddle 1.8, 2.6 and 3.3 in turn. The first two write the single operators as legacy
programs, and the last translates Paddle 2's to PIR. What Paddle itself fails on is left out.
"""

import io
import json
import multiprocessing
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import paddle

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "export"
sys.path.insert(0, str(FOLDER))
from layer_cases import IMAGES, layers  # noqa: E402
from network_cases import CASES, feeds  # noqa: E402

VERSION = int(paddle.__version__[0])
base = paddle.fluid if VERSION == 1 else paddle.base


def archive(version):
    return FOLDER / "fixtures" / f"operators{version}.tar.xz"


def fed(case):
    tensors = {}
    for name, (_, array, offsets) in feeds(case.inputs).items():
        tensors[name] = base.core.DenseTensor() if VERSION == 3 else base.core.LoDTensor()
        tensors[name].set(np.ascontiguousarray(array), base.CPUPlace())
        tensors[name].set_lod([offsets] if offsets else [])
    return tensors


def append(block, operator, inputs, results, attributes):
    block.append_op(type=operator, inputs=inputs, outputs=results, attrs=attributes)


def build(case):
    block, inputs, results, fetched = base.Program().global_block(), {}, {}, []
    kinds = base.core.VarDesc.VarType
    feed = block.create_var(name="feed", type=kinds.FEED_MINIBATCH, persistable=True)
    fetch = block.create_var(name="fetch", type=kinds.FETCH_LIST, persistable=True)
    for column, (name, (slot, array, offsets)) in enumerate(feeds(case.inputs).items()):
        given = {"shape": array.shape, "dtype": array.dtype, "lod_level": int(bool(offsets))}
        inputs.setdefault(slot, []).append(block.create_var(name=name, **given))
        append(block, "feed", {"X": feed}, {"Out": inputs[slot][-1]}, {"col": column})
    for word in case.results:
        slot, _, count = word.lstrip("-").partition("*")
        slot, _, same = slot.partition("=")
        names = [f"result_{slot}{n}" for n in range(int(count or 1))]
        dtype = "int32" if slot.endswith(("Index", "Num", "Correct", "Total")) else "float32"
        results[slot] = inputs.get(same) or [block.create_var(name=x, dtype=dtype) for x in names]
        fetched += [] if word[0] == "-" else results[slot]
    append(block, case.operator, inputs, results, dict(case.attributes))
    for column, result in enumerate(fetched):
        append(block, "fetch", {"X": result}, {"Out": fetch}, {"col": column})
    return block.program, fetched


def described(x, lod=()):
    return {"values": x.ravel().tolist(), "shape": x.shape, "dtype": x.dtype.name, "lod": lod}


def legacy_files():
    for name, case in CASES.items():
        if case.paddle == VERSION:
            program, fetched = build(case)
            yield f"{name}.pdmodel", without_call_stacks(program.desc)
            executor = base.Executor(base.CPUPlace())
            results = executor.run(program, fed(case), fetched, return_numpy=False)
            yield (
                f"{name}.results",
                json.dumps([described(np.array(x), x.lod()) for x in results]).encode(),
            )


def without_call_stacks(program):
    for block in map(program.block, range(program.num_blocks())):
        for operator in map(block.op, range(block.op_size())):
            operator.remove_attr("op_callstack")
    return program.serialize_to_string()


def pir_files():
    with tarfile.open(archive(2)) as packed, tempfile.TemporaryDirectory() as folder:
        for name, case in CASES.items():
            if case.paddle != 2 or any(each[2] for each in feeds(case.inputs).values()):
                continue
            if case.operator == "dequantize_linear":  # Paddle 3.3.1 runs it as quantize_linear
                continue
            stored = base.core.ProgramDesc(packed.extractfile(f"{name}.pdmodel").read())
            try:
                program = paddle.pir.translate_to_pir(stored)
                base.core.serialize_pir_program(program, f"{folder}/model.json")
                fetches = [x for x in program.global_block().ops if x.name() == "pd_op.fetch"]
                wanted = [each.operand_source(0) for each in fetches]
                executor = base.Executor(base.CPUPlace())
                results = executor.run(program, fed(case), wanted, return_numpy=False)
            except Exception as error:
                print(f"{name} is left out: {str(error).strip()[:90]}")
                continue
            yield f"{name}.json", Path(folder, "model.json").read_bytes()
            yield (
                f"{name}.results",
                json.dumps([described(np.array(x), x.lod()) for x in results]).encode(),
            )


def exported(name, folder):
    """The files of one layer, and what Paddle's Predictor gives for it."""
    is_fused, suffix = name.startswith("fused_"), ".pdmodel" if VERSION == 2 else ".json"
    paddle.seed(0)
    spec = paddle.static.InputSpec([None, IMAGES.shape[1], None, None], "float32", "x")
    # Paddle cannot load a model without parameters, and PReLU with a slope of 1 changes nothing.
    layer = paddle.nn.Sequential(paddle.nn.PReLU(init=1.0), layers(paddle)[name]())
    paddle.jit.save(layer, f"{folder}/model", [spec])
    config = paddle.inference.Config(f"{folder}/model{suffix}", f"{folder}/model.pdiparams")
    config.disable_glog_info()
    config.switch_ir_optim(is_fused)
    config.enable_save_optim_model(is_fused)
    config.enable_mkldnn() if is_fused else config.disable_mkldnn()
    predictor = paddle.inference.create_predictor(config)
    predictor.get_input_handle("x").copy_from_cpu(IMAGES)
    predictor.run()
    result = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
    prefix = Path(folder, "_optimized" if is_fused else "model")
    program, weights = prefix.with_suffix(suffix).read_bytes(), prefix.with_suffix(".pdiparams")
    if VERSION == 2:
        program = without_call_stacks(base.core.ProgramDesc(program))
    return {
        f"{name}{suffix}": program,
        f"{name}.pdiparams": weights.read_bytes(),
        f"{name}.results": json.dumps([described(result)]).encode(),
    }


def layer_files():
    """Each in a process of its own, since Paddle crashes or hangs on some."""
    for name in layers(paddle):
        if (name, VERSION) == ("weighted_logit_loss", 2):  # Paddle 2.6 weighs the wrong term
            continue
        with tempfile.TemporaryDirectory() as folder, multiprocessing.Pool(1) as pool:
            try:
                yield from pool.apply_async(exported, (name, folder)).get(5).items()
            except Exception as error:
                print(f"{name} is left out: {' '.join(repr(error).split())[-150:]}")


def all_files():
    if VERSION > 1:
        yield from layer_files()
        paddle.enable_static()
    yield from pir_files() if VERSION == 3 else legacy_files()


def main():
    with tarfile.open(archive(VERSION), "w:xz") as packed:
        for name, data in all_files():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            packed.addfile(member, io.BytesIO(data))


if __name__ == "__main__":
    main()
