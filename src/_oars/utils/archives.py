"""Reading and unpacking tar and zip archives, which never write outside their folder."""

import gzip
import os
import tarfile
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)


def is_archive(path: str) -> bool:
    return tarfile.is_tarfile(path) or zipfile.is_zipfile(path)


def read_members(archive: str, is_wanted: Callable[[str], object], caller: str) -> dict[str, bytes]:
    """The contents of the wanted files by their paths, in the archive's order."""

    def takes(name: str) -> bool:
        is_hidden = os.path.basename(name).startswith(".")  # as macOS adds beside each file
        return not is_hidden and bool(is_wanted(name))

    try:
        if not tarfile.is_tarfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                names = [each.filename for each in zipped.infolist() if not each.is_dir()]
                return {name: zipped.read(name) for name in names if takes(name)}
        with tarfile.open(archive) as tar:
            return {
                name: file.read()
                for member in tar
                if takes(name := member.name.removeprefix("./"))
                and (file := tar.extractfile(member))
            }
    except _DAMAGE as error:
        raise ValueError(f"{caller}: {archive} is not a whole tar or zip file: {error}") from None


def read_named(archive: str, names: list[str], caller: str) -> list[bytes]:
    found = read_members(archive, names.__contains__, caller)
    if lacking := [name for name in names if name not in found]:
        raise ValueError(f"{caller}: {archive} holds no file {lacking[0]}")
    return [found[name] for name in names]


def _check_names(archive: str, names: list[str], caller: str) -> None:
    for name in names:
        path = PureWindowsPath(name)  # which reads both kinds of separator
        if path.anchor or ".." in path.parts:
            raise ValueError(f"{caller}: {archive} holds {name!r}, which lies outside its folder")


def _extract(archive: str, folder: Path, caller: str) -> None:
    if not tarfile.is_tarfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            _check_names(archive, zipped.namelist(), caller)
            zipped.extractall(folder)
        return
    with tarfile.open(archive) as tar:
        _check_names(archive, tar.getnames(), caller)
        plain = [member for member in tar if member.isfile() or member.isdir()]
        if left_out := len(tar.getmembers()) - len(plain):
            warnings.warn(
                f"{caller}: left out {left_out} links or devices of {archive}", stacklevel=2
            )
        tar.extractall(folder, plain, filter="data")


def _move_into(source: Path, target: Path) -> None:
    """Rename, so that another process never reads half of a file. Folders are merged."""
    try:
        source.replace(target)
    except OSError:
        if not (source.is_dir() and target.is_dir()):
            raise
        for child in list(source.iterdir()):
            _move_into(child, target / child.name)


def unpack(archive: str, caller: str, folder: str | None = None) -> str:
    """Unpack into `folder`, and return where the contents are.

    By default a lone file or folder goes beside the archive, and several go into a folder that
    has the archive's name without its last suffix.
    """
    beside = os.path.dirname(archive)
    if folder is not None:
        os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".oars-", dir=folder or beside or ".") as scratch:
        contents = Path(scratch, "contents")
        contents.mkdir()
        try:
            _extract(archive, contents, caller)
        except _DAMAGE as error:
            raise ValueError(f"{caller}: cannot unpack {archive}: {error}") from None
        if folder is None and len(entries := list(contents.iterdir())) == 1:
            contents, folder = entries[0], os.path.join(beside, entries[0].name)
        folder = folder or os.path.splitext(archive)[0]
        if os.path.abspath(folder) == os.path.abspath(archive):
            folder += "_unpacked"
        _move_into(contents, Path(folder))
    return folder
