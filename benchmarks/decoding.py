"""Times greedy decoding of a Llama model, such as SmolLM2-135M, beside Paddle and PyTorch.

python benchmarks/decoding.py PEERS_PYTHON MODEL_FOLDER

The folder has config.json and model.safetensors. Every library runs the same model code, with a
cache that grows from a prompt of 32 tokens. Each token needs all the weights once, so their bytes
over the time for a token are held against the bandwidth of a plain sum of as many.
"""

import importlib
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from timing import clean_environment, seconds

PROMPT, TOKENS, ROUNDS = 32, 48, 2
ENTRIES = [
    *(f"oars {weights} compiled" for weights in ("float32", "bfloat16", "int8", "int4")),
    *(f"oars {weights} eager" for weights in ("float32", "bfloat16", "int8")),
    "paddle float32 eager",
    "torch float32 eager",
    "torch bfloat16 eager",
]


def read_weights(path):
    """In float32, from a safetensors file of bfloat16, which the peers' NumPy cannot read."""
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int(data[:8].view("<u8")[0])
    for name, entry in json.loads(bytes(data[8:start])).items():
        if name != "__metadata__":
            bits = data[start:][slice(*entry["data_offsets"])].view("<u2")
            yield name, (bits.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def llama(library, kind, folder):
    """A function of tokens, their rotations and the cache; and the bytes that a token reads."""
    is_torch, F = library.__name__ == "torch", library.nn.functional
    config = json.loads((folder / "config.json").read_text())
    size = config["hidden_size"] // config["num_attention_heads"]
    dtype = getattr(library, "bfloat16" if kind == "bfloat16" else "float32")
    weights, moved = {}, 0

    def held(array):
        if is_torch:
            return library.tensor(array, dtype=dtype)
        return library.nn.Parameter(library.to_tensor(array).astype(dtype))

    for name, array in read_weights(folder / "model.safetensors"):
        name = name.removeprefix("model.").removesuffix(".weight")
        if name == "embed_tokens":  # it is the last layer's weight too
            table, name = held(array), "head"
        if array.ndim == 1:
            weights[name] = held(array)
        elif kind.startswith("int"):
            weights[name] = library.nn.quant.weight_quantize(held(array.T), f"weight_only_{kind}")
        else:
            weights[name] = table if name == "head" else held(array if is_torch else array.T.copy())
        moved += array.size * {"float32": 4, "bfloat16": 2, "int8": 1, "int4": 0.5}[kind]

    def linear(x, name):
        if kind.startswith("int"):
            weight, scale = weights[name]
            return library.nn.quant.weight_only_linear(x, weight, None, scale, kind)
        if name == "head" and not is_torch:
            return library.matmul(x, table, transpose_y=True)
        return F.linear(x, weights[name])

    def norm(x, name):
        wide = x.to(library.float32)
        scale = library.rsqrt((wide * wide).mean(-1, keepdim=True) + config["rms_norm_eps"])
        return (wide * scale).to(dtype) * weights[name]

    def rotated(x, cos, sin):
        return x * cos + library.concat([-x[..., size // 2 :], x[..., : size // 2]], -1) * sin

    def attention(*qkv):
        options = {"is_causal": qkv[0].shape[1] > 1, "enable_gqa": True}
        if not is_torch:
            return F.scaled_dot_product_attention(*qkv, **options)
        heads = (x.transpose(1, 2) for x in qkv)
        return F.scaled_dot_product_attention(*heads, **options).transpose(1, 2)

    def forward(tokens, cos, sin, past):
        x, present, count = F.embedding(tokens, table), [], tokens.shape[1]
        for n in range(config["num_hidden_layers"]):
            h, layer = norm(x, f"layers.{n}.input_layernorm"), f"layers.{n}."
            q, k, v = (
                linear(h, f"{layer}self_attn.{each}_proj").reshape([1, count, -1, size])
                for each in "qkv"
            )
            new = [rotated(k, cos, sin), v]
            present.append([library.concat(pair, 1) for pair in zip(past[n], new)] if past else new)
            mixed = attention(rotated(q, cos, sin), *present[n]).reshape([1, count, -1])
            x = x + linear(mixed, f"{layer}self_attn.o_proj")
            h = norm(x, f"{layer}post_attention_layernorm")
            h = F.silu(linear(h, f"{layer}mlp.gate_proj")) * linear(h, f"{layer}mlp.up_proj")
            x = x + linear(h, f"{layer}mlp.down_proj")
        return linear(norm(x[:, -1:], "norm"), "head").argmax(-1), present

    rates = config["rope_theta"] ** (-np.arange(0, size, 2) / size)
    angles = np.tile(np.arange(PROMPT + TOKENS)[:, None, None] * rates, 2).astype("float32")
    return forward, held(np.cos(angles)), held(np.sin(angles)), moved


def decode(name, kind, mode, folder):
    library = importlib.import_module(name)
    with library.no_grad():
        forward, cos, sin, moved = llama(library, kind, Path(folder))
        token, past = forward(
            library.arange(1000, 1000 + PROMPT)[None], cos[:PROMPT], sin[:PROMPT], []
        )
        step = library.jit.to_static(forward, full_graph=True) if mode == "compiled" else forward
        times, tokens = [], []
        for n in range(PROMPT, PROMPT + TOKENS):
            start = time.perf_counter()
            token, past = step(token, cos[n : n + 1], sin[n : n + 1], past)
            tokens.append(token.item())
            times.append(time.perf_counter() - start)
    return statistics.median(times), moved, tokens


def bandwidth():
    import oars

    x = oars.ones([1 << 27])
    return 4 * x.size / min(seconds(x.max), seconds(x.sum))


def main(peers_python, folder, *only):
    best, peak = {}, 0
    for _ in range(ROUNDS):
        peak = max(peak, bandwidth())
        for entry in only or ENTRIES:
            python = sys.executable if entry.startswith("oars") else peers_python
            command = [python, __file__, "--decode", *entry.split(), folder]
            output = subprocess.check_output(command, env=clean_environment())
            result = json.loads(output.splitlines()[-1])
            best[entry] = min(best.get(entry, result), result)
    print(f"Bandwidth: {peak / 1e9:.1f} GB/s\n")
    print(
        "| | Tokens per second | Of the bandwidth | Tokens as in the first row |\n|---|--:|--:|--:|"
    )
    first = next(iter(best.values()))[2]
    for entry, (took, moved, tokens) in best.items():
        same = np.cumprod(np.equal(tokens, first)).sum()
        print(f"| {entry} | {1 / took:.1f} | {moved / took / peak:.0%} | {same} |")


if __name__ == "__main__":
    if sys.argv[1] == "--decode":
        print(json.dumps(decode(*sys.argv[2:])))
    else:
        main(*sys.argv[1:])
