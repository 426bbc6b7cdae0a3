"""`oars switch`: makes `paddle` mean oars in every process of one Python environment."""

import sysconfig
from importlib import metadata
from pathlib import Path

from _oars.utils.files import replacing
from _oars.utils.version import full_version

_START_UP = "oars_switch.pth"
# It may outlive oars, and must not then fail at each start of Python.
_START_UP_CODE = (
    "import importlib.util; "
    'importlib.util.find_spec("_oars_alias") and __import__("_oars_alias").install()\n'
)
_INSTALLER = "oars\n"
_METADATA = f"""Metadata-Version: 2.1
Name: paddlepaddle
Version: {full_version}
Summary: Stands in for Paddle, since `oars switch` has made that name mean oars
"""


def _site_packages() -> Path:
    return Path(sysconfig.get_path("purelib"))


def _paddles() -> list[metadata.Distribution]:
    return list(metadata.distributions(name="paddlepaddle"))


def switch() -> str:
    """A real Paddle stays installed, and pip goes on seeing it. Otherwise pip sees a stand-in."""
    files = {_START_UP: _START_UP_CODE}
    if not _paddles():
        record = f"paddlepaddle-{full_version}.dist-info"
        files |= {f"{record}/METADATA": _METADATA, f"{record}/INSTALLER": _INSTALLER}
        # With the start-up file in the record, pip undoes the switch if it replaces the stand-in.
        files[f"{record}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{record}/RECORD"])
    for name, text in files.items():
        with replacing(_site_packages() / name) as file:
            file.write(text.encode())
    return f"`import paddle` now gives oars in {_site_packages()}; `oars switch --undo` ends that"


def undo() -> str:
    for stand_in in _paddles():
        if stand_in.read_text("INSTALLER") == _INSTALLER:
            paths = [Path(str(file.locate())) for file in stand_in.files or ()]
            for path in paths:
                path.unlink(missing_ok=True)
            paths[-1].parent.rmdir()
    (_site_packages() / _START_UP).unlink(missing_ok=True)
    return f"`import paddle` no longer gives oars in {_site_packages()}"
