"""oars is numbered after the Paddle API that it implements, since libraries check the version."""

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"
commit = "unknown"  # builds do not record it
is_tagged = True


class _Version(str):
    """A library's version, which may be read as text or called for that."""

    def __call__(self) -> str:
        return str(self)


# Paddle spells an absent library as the text "False", but for these three.
cuda_version = cudnn_version = cinn_version = "False"
nccl_version, tensorrt_version, hip_version = "0", "None", None
with_mkl = "OFF"

cuda = cudnn = cinn = xpu = xpu_xccl = xpu_xhpc = xpu_xre = _Version("False")
mkl, nccl, tensorrt = map(_Version, (with_mkl, nccl_version, tensorrt_version))
hip = hip_version


def cuda_archs() -> list[int]:
    """The GPUs that kernels were built for beforehand: none, since oars compiles as it runs."""
    return []


def show() -> None:
    """Print the version and what it was built with."""
    parts = {"full_version": full_version, "major": major, "minor": minor, "patch": patch, "rc": rc}
    for name, value in (parts | {"cuda": cuda, "cudnn": cudnn}).items():
        print(f"{name}: {value}")
