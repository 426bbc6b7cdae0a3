"""oars is numbered after the Paddle API that it implements, since libraries check the version."""

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"
commit = "unknown"  # builds do not record it

# Paddle spells an absent library as the text "False".
cuda_version = cudnn_version = cinn_version = "False"
with_mkl = "OFF"


def cuda() -> str:
    return cuda_version


cudnn = cinn = xpu = cuda


def mkl() -> str:
    return with_mkl


def nccl() -> str:
    return "0"


def cuda_archs() -> list[int]:
    return []


def show() -> None:
    """Print the version and what it was built with."""
    parts = {"full_version": full_version, "major": major, "minor": minor, "patch": patch, "rc": rc}
    for name, value in (parts | {"cuda": cuda(), "cudnn": cudnn()}).items():
        print(f"{name}: {value}")
