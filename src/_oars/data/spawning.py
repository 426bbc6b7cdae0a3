"""Workers for Windows and macOS, where a process cannot safely fork.

Paddle starts no workers there, so its users' scripts may have no `__main__` guard, and their
datasets may hold lambdas. multiprocessing would run such a script again in each worker. So a worker
is a bare Python instead, which is sent what the script defines by value.
"""

import contextlib
import importlib
import io
import os
import pickle
import socket
import subprocess
import sys
from types import ModuleType
from typing import Any

import cloudpickle

from _oars.data.channel import Channel
from _oars.data.worker import prepare_process, work
from _oars.engine.core.dtypes import get_default_dtype, set_default_dtype

FLAG = "--oars-worker"  # which a frozen program's start-up hook looks for
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "import oars, _oars.data.spawning; _oars.data.spawning.main()"
)


class CannotSpawn(Exception):
    """What a worker needs cannot be sent to it."""


class _Pickler(cloudpickle.Pickler):
    """cloudpickle knows only plain modules. Lazy ones, such as `paddle`, are of a subclass."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType) and sys.modules.get(name := value.__name__) is value:
            return importlib.import_module, (name,)
        return super().reducer_override(value)


def by_value(message: Any) -> bytes:
    """A pickle that holds the definitions which a worker could not import."""
    _Pickler(stream := io.BytesIO()).dump(message)
    return stream.getvalue()


def briefing(*arguments: Any) -> bytes:
    """A worker's first message: the arguments of `work` that all share, and the settings."""
    try:
        return by_value((sys.argv, get_default_dtype(), arguments))
    except Exception as error:
        raise CannotSpawn(f"{type(error).__name__}: {error}") from None


class SpawnedProcess:
    """A worker that holds `end`, with as much of a multiprocessing Process as a pool uses."""

    def __init__(self, end: socket.socket) -> None:
        is_frozen = getattr(sys, "frozen", False)
        arguments = [FLAG] if is_frozen else ["-c", _START, *map(str, sys.path)]
        if sys.platform == "win32":
            # A socket is shared with a process by its id, and a virtual environment's python.exe
            # would start another process. So we do what that launcher does.
            python = sys.executable if is_frozen else sys._base_executable
            settings = os.environ | {"__PYVENV_LAUNCHER__": sys.executable}
            self._process = subprocess.Popen(
                [python, *arguments], stdin=subprocess.PIPE, env=settings
            )
            with self._process.stdin as pipe:
                pipe.write(end.share(self._process.pid))
        else:
            self._process = subprocess.Popen([sys.executable, *arguments], stdin=end.fileno())
        self.pid, self.kill = self._process.pid, self._process.kill

    @property
    def exitcode(self) -> int | None:
        return self._process.poll()

    def join(self, timeout: float | None = None) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)


def _given_socket() -> socket.socket:
    with open(0, "rb", closefd=False) as given, open(os.devnull, "rb") as nothing:
        if sys.platform == "win32":
            end = socket.fromshare(given.read())
        else:
            end = socket.socket(fileno=os.dup(0))
        os.dup2(nothing.fileno(), 0)  # the dataset's code and its children must not read from it
    return end


def main() -> None:
    """Read the number of this worker and its briefing, reply with any error, and then work."""
    prepare_process()
    end = _given_socket()
    channel = Channel(end, lambda: None)
    with contextlib.suppress(EOFError):
        worker, message = pickle.loads(channel.receive()), channel.receive()
        try:
            sys.argv[:], dtype, arguments = pickle.loads(message)
        except Exception as error:
            channel.send(pickle.dumps(f"{type(error).__name__}: {error}"))
            return
        del message
        channel.send(pickle.dumps(None))
        set_default_dtype(dtype)
        work(end, worker, *arguments)
