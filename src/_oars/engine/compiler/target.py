"""All that the code generator knows of a processor."""

import functools
import os
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    vector_bytes: int
    registers: int
    converts_float16: bool
    register_class: str  # of vectors, in inline assembly; empty if no register is that wide
    multiplies_pairs: bool = False  # of bfloat16

    @property
    def is_gpu(self) -> bool:
        return self.triple.startswith("nvptx")

    @property
    def masks_stores(self) -> bool:
        """AVX2 has masked stores too, but on AMD's processors each costs dozens of cycles."""
        return self.vector_bytes >= 64 or self.is_gpu

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_windows(self) -> bool:
        return "-windows" in self.triple


_X86, _ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
TARGETS = {
    "x86-64": Target(_X86, "x86-64", "", 16, 16, False, "x"),
    "avx2": Target(_X86, "x86-64-v3", "", 32, 16, True, "x"),
    "avx512": Target(_X86, "x86-64-v4", "", 64, 32, True, "v"),
    "avx512-bf16": Target(_X86, "x86-64-v4", "+avx512bf16", 64, 32, True, "v", True),
    "aarch64": Target(_ARM, "generic", "+neon", 16, 32, True, "w"),
}
_GPUS = (70, 75, 80, 86, 89, 90)  # a later one's driver takes the PTX of these
TARGETS |= {
    f"sm_{n}": Target("nvptx64-nvidia-cuda", f"sm_{n}", "", 16, 255, True, "") for n in _GPUS
}


def for_gpu(capability: int) -> Target:
    return TARGETS[f"sm_{max(each for each in _GPUS if each <= capability)}"]


def named(name: str) -> Target:
    if name not in TARGETS:
        raise ValueError(f"unknown target {name!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[name]


def best_for(triple: str, features: set[str]) -> Target:
    if triple.startswith(("aarch64", "arm64")):  # Apple's spelling
        return TARGETS["aarch64"]
    if not triple.startswith("x86_64"):
        raise RuntimeError(
            f"oars generates code for x86-64 and AArch64, not {triple}; set OARS_JIT=0"
        )
    if features >= {"avx512vl", "avx512bw", "avx512dq"}:
        return TARGETS["avx512-bf16" if "avx512bf16" in features else "avx512"]
    return TARGETS["avx2" if features >= {"avx2", "fma", "f16c"} else "x86-64"]


@functools.cache
def host() -> Target:
    """This processor or, with OARS_TARGET, another.

    For one whose instructions this processor lacks, the kernels take its vector width and tiles,
    and LLVM spells them in what there is. So every target's loops can be tested anywhere.
    """
    import llvmlite.binding as llvm

    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features()
    best = best_for(triple, {name for name, is_there in features.items() if is_there})
    cpu, listed = llvm.get_host_cpu_name(), features.flatten()
    if name := os.environ.get("OARS_TARGET"):
        if (chosen := named(name)).is_gpu:
            raise ValueError(f"OARS_TARGET is for the host's code, got {name!r}; use set_device")
        fits = chosen.triple == best.triple and chosen.vector_bytes <= best.vector_bytes
        if fits and (features.get("avx512bf16") or not chosen.multiplies_pairs):
            best, cpu, listed = chosen, chosen.cpu, chosen.features
        else:
            best = replace(chosen, converts_float16=best.converts_float16, register_class="")
    return replace(best, triple=triple, cpu=cpu, features=listed)
