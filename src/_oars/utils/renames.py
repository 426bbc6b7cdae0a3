"""Lists the renames of a save of several files, so that others can finish them after a kill."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from _oars.utils.drafts import is_draft

_JOURNAL = ".oars-renames"


def rename(draft: Path, target: Path) -> None:
    try:
        draft.replace(target)
    except FileNotFoundError:  # another process may have finished the save
        if not target.exists():
            raise


@contextmanager
def journaled(drafts: Mapping[Path, Path]) -> Iterator[None]:
    """The `drafts`, by target, are all whole, and are renamed in here."""
    folders = {target.parent for target in drafts}
    try:
        for folder in folders:
            names = {x.name: draft.name for x, draft in drafts.items() if x.parent == folder}
            (folder / _JOURNAL).write_text(json.dumps(names))
        yield
    finally:
        for folder in folders:
            (folder / _JOURNAL).unlink(missing_ok=True)


def finish_renames(folder: Path, reading: str | None = None) -> None:
    """Do what a killed save left undone. One who is `reading` a file does so only for its sake."""
    try:
        names = dict(json.loads((folder / _JOURNAL).read_bytes()))
    except (OSError, ValueError, TypeError):  # with no whole journal, nothing has been renamed
        return
    if reading is None or reading in names:
        for name, draft in names.items():
            if is_draft(str(draft)):
                with suppress(FileNotFoundError):  # by bare names, to stay in this folder
                    (folder / Path(draft).name).replace(folder / Path(name).name)
        (folder / _JOURNAL).unlink(missing_ok=True)
