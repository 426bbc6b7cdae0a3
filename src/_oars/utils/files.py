"""Writing files so that a reader finds either all of the old ones or all of the new ones."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from _oars.utils.drafts import new_draft, unused_name
from _oars.utils.interrupts import uninterrupted
from _oars.utils.renames import finish_renames, journaled, rename

_WAIT_SECONDS = 1  # for a reader or a virus scanner to close a file


def _stays_open(target: Path) -> bool:
    """On Windows, whether someone keeps the file open, so that nothing can take its place."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while os.name == "nt" and target.exists():
        with suppress(PermissionError):
            target.rename(target)
            break
        if time.monotonic() > deadline:
            return True
        time.sleep(0.02)
    return False


def _copy_into(target: Path, source: Path) -> None:
    with open(source, "rb") as new, open(target, "r+b") as file:
        shutil.copyfileobj(new, file)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())


class _Replacement(ExitStack):
    """Whole drafts that wait to take their targets' places. Leaving it deletes what is left."""

    def __init__(self) -> None:
        super().__init__()
        self.drafts: dict[Path, Path] = {}  # by target

    def commit(self) -> None:
        are_several = len(self.drafts) > 1
        with ExitStack() as undo, journaled(self.drafts if are_several else {}):
            for target, draft in self.drafts.items():
                if _stays_open(target):
                    self._overwrite(target, draft, undo)
                elif are_several:
                    self._prepare_undo(target, undo)
                    rename(draft, target)
                else:
                    draft.replace(target)
            undo.pop_all()

    def _overwrite(self, target: Path, draft: Path, undo: ExitStack) -> None:
        self.callback((old := unused_name(target.parent)).unlink, missing_ok=True)
        shutil.copyfile(target, old)
        undo.callback(_copy_into, target, old)
        _copy_into(target, draft)

    def _prepare_undo(self, target: Path, undo: ExitStack) -> None:
        if not target.exists():
            undo.callback(target.unlink, missing_ok=True)
            return
        self.callback((old := unused_name(target.parent)).unlink, missing_ok=True)
        with suppress(OSError):  # not every file system has links
            os.link(target, old)
            undo.callback(old.replace, target)


_current: ContextVar[_Replacement | None] = ContextVar("replacement", default=None)


@contextmanager
def together() -> Iterator[None]:
    """The files that `replacing` writes in here take their places at the end, all or none."""
    if _current.get() is not None:
        yield
        return
    with uninterrupted(), _Replacement() as replacement:
        replacement.callback(_current.reset, _current.set(replacement))
        yield
        replacement.commit()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or device must stay what it is
        with open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _Replacement() as alone:
            replacement = _current.get() or alone
            finish_renames(target.parent)  # or they would later undo this save
            draft = replacement.enter_context(new_draft(target.parent))
            with open(draft, "wb") as file:
                # Windows has no modes, and setting one there may keep the draft's hidden mark.
                if os.name != "nt" and target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            replacement.drafts[target] = draft
            alone.commit()
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def before_reading(path: str | os.PathLike[str]) -> None:
    """If the file is one of several whose save was killed between two renames, finish that."""
    target = Path(path).resolve()
    finish_renames(target.parent, target.name)
