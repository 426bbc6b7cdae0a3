"""The `oars` command: Python, with `paddle` meaning oars."""

import builtins
import os
import runpy
import signal
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType
from typing import NoReturn

from _oars.compat.alias import alias_as_paddle
from _oars.utils.version import full_version

USAGE = """usage: oars script.py [args]
       oars -m module [args]
       oars -c code [args]
       oars inspect MODEL
       oars doctor
       oars switch [--undo]
       oars --version

Runs a Python program in which `import paddle` gives oars.
`inspect` describes an exported model, given its folder, its prefix or one of its files.
`doctor` describes this installation, and checks that it computes correctly.
`switch` makes `import paddle` give oars in every process of this Python environment."""


def main() -> None:
    process = os.getpid()
    try:
        _dispatch()
    except BaseException as error:
        status = error.code if isinstance(error, SystemExit) else 1
        if not status or os.getpid() != process:
            raise
        from _oars.communication import failure
        from _oars.utils import environment

        if not environment.is_one_of_many():
            raise
        if not isinstance(error, SystemExit):
            sys.excepthook(type(error), error, error.__traceback__)
        elif not isinstance(status, int):
            print(status, file=sys.stderr)
        failure.end_job(status if isinstance(status, int) else 1)


def _dispatch() -> None:
    match sys.argv[1:]:
        case ["-h" | "--help"]:
            print(USAGE)
        case ["-V" | "--version"]:
            print(f"oars {full_version}")
        case ["-m", module, *arguments]:
            _prepare(["-m", *arguments], os.getcwd())
            # What the interpreter itself calls for -m, with its messages and its sys.argv[0].
            runpy._run_module_as_main(module)  # type: ignore[attr-defined]
        case ["-c", code, *arguments]:
            exec(compile(code, "<string>", "exec"), vars(_prepare(["-c", *arguments], "")))
        case ["inspect", *arguments] if not os.path.exists("inspect"):  # or else it is a script
            _inspect(arguments)
        case ["doctor"] if not os.path.exists("doctor"):
            from _oars.cli.doctor import examine

            sys.exit(0 if examine() else 1)
        case ["switch", *arguments] if not os.path.exists("switch"):
            _switch(arguments)
        case [script, *arguments] if not script.startswith("-"):
            _run_script(script, arguments)
        case _:
            _fail(USAGE)


def _fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)


def _inspect(arguments: list[str]) -> NoReturn:
    from _oars.export.summary import describe

    if len(arguments) != 1 or arguments[0].startswith("-"):
        _fail(USAGE)
    try:
        text, is_supported = describe(arguments[0])
    except (ValueError, OSError) as error:
        _fail(f"oars: {error}")
    if hasattr(signal, "SIGPIPE"):  # end quietly under `| head`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    print(text)
    sys.exit(0 if is_supported else 1)


def _switch(arguments: list[str]) -> None:
    from _oars.cli import switch

    if arguments not in ([], ["--undo"]):
        _fail(USAGE)
    try:
        print(switch.undo() if arguments else switch.switch())
    except OSError as error:
        _fail(f"oars switch: {error}; use a virtual environment that you can write to")


def _prepare(argv: list[str], folder: str) -> ModuleType:
    """Set what Python sets for a program, and return its empty `__main__`."""
    alias_as_paddle()
    sys.argv[:] = argv
    if not sys.flags.safe_path:
        sys.path[0] = folder
    sys.excepthook = _report
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module)["__builtins__"] = builtins
    return module


def _run_script(script: str, arguments: list[str]) -> None:
    path = os.path.abspath(script)
    if os.path.isdir(path) or path.endswith((".zip", ".pyz")):
        _prepare([script, *arguments], path)
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
        return
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        _fail(f"oars: cannot open {script!r}: {error.strerror}")
    module = _prepare([script, *arguments], os.path.dirname(os.path.realpath(path)))
    module.__file__, module.__loader__ = path, SourceFileLoader("__main__", path)
    exec(compile(source, path, "exec"), vars(module))


def _report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """Print an uncaught exception from the program's own first frame on."""
    frame = trace
    while frame is not None:
        if frame.tb_frame.f_code.co_filename == __file__:
            trace = frame.tb_next
        frame = frame.tb_next
    sys.__excepthook__(kind, error.with_traceback(trace), trace)
