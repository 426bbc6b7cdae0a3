"""Turns on the name `paddle`."""

import os
import sys

import _oars_alias


def alias_as_paddle() -> None:
    """Make `import paddle` give oars, here and in child processes of this same Python."""
    loaded = sys.modules.get("paddle")
    if loaded is not None and loaded.__name__ != "oars":
        raise RuntimeError("alias_as_paddle: the real Paddle has been imported already")
    _oars_alias.install()
    os.environ[_oars_alias.MARKER] = sys.prefix
