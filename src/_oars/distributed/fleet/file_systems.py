"""One set of methods for this machine's files and for Hadoop's."""

from __future__ import annotations

import abc
import os
import shutil
from pathlib import Path


class ExecuteError(Exception):
    """A file system's command failed."""


class FSShellCmdAborted(ExecuteError):
    """Such a command crashed."""


class FSTimeOut(Exception):
    """Such a command did not succeed in time."""


class FSFileExistsError(Exception):
    """Something is at a path that should be free."""


class FSFileNotExistsError(Exception):
    """Nothing is at a path."""


class FS(abc.ABC):
    @abc.abstractmethod
    def is_exist(self, fs_path: str) -> bool: ...

    @abc.abstractmethod
    def ls_dir(self, fs_path: str) -> tuple[list[str], list[str]]:
        """The names of the folders, and those of the files, in a folder that need not exist."""

    @abc.abstractmethod
    def delete(self, fs_path: str) -> None:
        """Remove a file or a whole folder, if there is one."""

    @abc.abstractmethod
    def rename(self, fs_src_path: str, fs_dst_path: str) -> None: ...

    @abc.abstractmethod
    def _create(self, fs_path: str) -> None: ...

    def list_dirs(self, fs_path: str) -> list[str]:
        """The names of the folders in a folder."""
        return self.ls_dir(fs_path)[0]

    def touch(self, fs_path: str, exist_ok: bool = True) -> None:
        """Make an empty file, unless there is one."""
        if not self.is_exist(fs_path):
            self._create(fs_path)
        elif not exist_ok:
            raise FSFileExistsError(f"touch: {fs_path} exists")

    def _move(self, source: str, target: str, overwrite: bool, needs_room: bool) -> None:
        if not self.is_exist(source):  # asked first, so that a mistake deletes nothing
            raise FSFileNotExistsError(f"mv: there is no {source}")
        if overwrite:
            if Path(os.path.abspath(source)).is_relative_to(os.path.abspath(target)):
                raise FSFileExistsError(f"mv: to overwrite {target} would delete {source}")
            self.delete(target)
        elif needs_room and self.is_exist(target):
            raise FSFileExistsError(f"mv: {target} exists")
        self.rename(source, target)


class LocalFS(FS):
    """This machine's files, with the methods of `HDFSClient`."""

    def is_exist(self, fs_path: str) -> bool:
        return os.path.exists(fs_path)

    def is_file(self, fs_path: str) -> bool:
        return os.path.isfile(fs_path)

    def is_dir(self, fs_path: str) -> bool:
        return os.path.isdir(fs_path)

    def need_upload_download(self) -> bool:
        return False

    def ls_dir(self, fs_path: str) -> tuple[list[str], list[str]]:
        found = sorted(Path(fs_path).iterdir()) if self.is_exist(fs_path) else []
        return [x.name for x in found if x.is_dir()], [x.name for x in found if not x.is_dir()]

    def mkdirs(self, fs_path: str) -> None:
        """Make a folder, with any that it lies in."""
        if self.is_file(fs_path):
            raise AssertionError(f"mkdirs: {fs_path} is a file")
        os.makedirs(fs_path, exist_ok=True)

    def delete(self, fs_path: str) -> None:
        if self.is_dir(fs_path) and not os.path.islink(fs_path):
            shutil.rmtree(fs_path)
        elif os.path.lexists(fs_path):
            os.remove(fs_path)

    def rename(self, fs_src_path: str, fs_dst_path: str) -> None:
        os.rename(fs_src_path, fs_dst_path)

    def mv(
        self, src_path: str, dst_path: str, overwrite: bool = False, test_exists: bool = False
    ) -> None:
        """Rename to a path that is free, unless `overwrite`. Both paths are always tested."""
        self._move(src_path, dst_path, overwrite, True)

    def _create(self, fs_path: str) -> None:
        Path(fs_path).touch()
