"""Hadoop's files, through its `hadoop fs` command. No shell sees a path."""

from __future__ import annotations

import os
import posixpath
import re
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from _oars.distributed.fleet.file_systems import (
    FS,
    ExecuteError,
    FSFileExistsError,
    FSFileNotExistsError,
    FSShellCmdAborted,
    FSTimeOut,
)

# Permissions, copies, owner, group, size, date, time and path. A path may have spaces.
_LISTED = re.compile(r"^([-d])\S+ +\S+ +\S+ +\S+ +(\d+) +\S+ \S+ (.+)$", re.M)


def _argument(path: str | os.PathLike[str]) -> str:
    """So that it does not pass for an option."""
    path = os.fspath(path)
    return f"./{path}" if path.startswith("-") else path


class HDFSClient(FS):
    """The files of a Hadoop cluster. As in its own command, a path may be a pattern.

    Args:
        hadoop_home: The folder that has `bin/hadoop`.
        configs: Hadoop's settings, such as "fs.default.name" and "hadoop.job.ugi".
        time_out: For how many milliseconds a command that fails is tried again, before FSTimeOut.
        sleep_inter: The milliseconds between those tries.
    """

    def __init__(
        self,
        hadoop_home: str,
        configs: Mapping[str, str] | None,
        time_out: int = 5 * 60 * 1000,
        sleep_inter: int = 1000,
    ) -> None:
        settings = [f"-D{key}={value}" for key, value in (configs or {}).items()]
        # Paddle's shell would expand the variables, and programs pass "$HADOOP_HOME".
        home = os.path.expanduser(os.path.expandvars(hadoop_home))
        self.pre_commands = [os.path.join(home, "bin", "hadoop"), "fs", *settings]
        self._time_out, self._sleep_inter = time_out, sleep_inter

    def _run(self, command: str, *paths: Any) -> subprocess.CompletedProcess[str]:
        """Only `-test` may end with a status of 1, which is its "no"."""
        words = [*self.pre_commands, *command.split(), *map(_argument, paths)]
        deadline = time.monotonic() + self._time_out / 1000
        while True:
            try:
                done = subprocess.run(
                    words, stdin=subprocess.DEVNULL, capture_output=True, text=True
                )
            except OSError as error:
                raise ExecuteError(f"HDFSClient: cannot run {words[0]}: {error}") from error
            # A test that could not be made ends with 1 too, but says why after its own name.
            is_no = command.startswith("-test") and not re.search("^test: ", done.stderr, re.M)
            if done.returncode == 0 or (done.returncode == 1 and is_no):
                return done
            problem = f"HDFSClient: {command} {list(paths)} failed: {done.stderr.strip()}"
            if done.returncode in (-signal.SIGABRT, 128 + signal.SIGABRT):
                raise FSShellCmdAborted(problem)
            if "File exists" in done.stderr:  # trying again would not help
                raise FSFileExistsError(problem)
            if "No such file" in done.stderr:
                raise FSFileNotExistsError(problem)
            if time.monotonic() >= deadline:
                raise FSTimeOut(problem)
            time.sleep(self._sleep_inter / 1000)

    def is_exist(self, fs_path: str) -> bool:
        return not self._run("-test -e", fs_path).returncode

    def is_dir(self, fs_path: str) -> bool:
        return not self._run("-test -d", fs_path).returncode

    def is_file(self, fs_path: str) -> bool:
        return self.is_exist(fs_path) and not self.is_dir(fs_path)

    def need_upload_download(self) -> bool:
        return True

    def _listed(self, *paths: str) -> list[tuple[str, str, str]]:
        return _LISTED.findall(self._run("-ls", *paths).stdout) if paths else []

    def ls_dir(self, fs_path: str) -> tuple[list[str], list[str]]:
        found = self._listed(fs_path) if self.is_exist(fs_path) else []
        names = [(kind == "d", posixpath.basename(path)) for kind, _, path in found]
        return [x for is_dir, x in names if is_dir], [x for is_dir, x in names if not is_dir]

    def list_files_info(self, path_list: Sequence[str]) -> list[dict[str, Any]]:
        """The "path" and the "size" of all that is at or in those paths."""
        return [{"path": path, "size": int(size)} for _, size, path in self._listed(*path_list)]

    def cat(self, fs_path: str | None = None) -> str:
        """A file's text without its last line break, or "" if there is no such file."""
        is_there = fs_path is not None and self.is_file(fs_path)
        return self._run("-cat", fs_path).stdout.removesuffix("\n") if is_there else ""

    def mkdirs(self, fs_path: str) -> None:
        """Make a folder, with any that it lies in."""
        self._run("-mkdir -p", fs_path)

    def delete(self, fs_path: str) -> None:
        self._run("-rm -r -f", fs_path)

    def rename(self, fs_src_path: str, fs_dst_path: str) -> None:
        self._run("-mv", fs_src_path, fs_dst_path)

    def mv(
        self, fs_src_path: str, fs_dst_path: str, overwrite: bool = False, test_exists: bool = True
    ) -> None:
        """Rename. The new path must be free, unless `overwrite`, or it is a folder to move into and
        `test_exists` is off."""
        self._move(fs_src_path, fs_dst_path, overwrite, test_exists)

    def _create(self, fs_path: str) -> None:
        self._run("-touchz", fs_path)

    def upload(
        self, local_path: str, fs_path: str, multi_processes: int = 5, overwrite: bool = False
    ) -> None:
        """Copy a file, or what a folder holds, to `fs_path`. With `overwrite`, what was there gives
        way to an empty folder first. One command does it, whatever `multi_processes`."""
        if not (source := Path(local_path)).exists():
            raise FSFileNotExistsError(f"upload: there is no {local_path}")
        if not (files := sorted(source.iterdir()) if source.is_dir() else [source]):
            return
        if is_replaced := overwrite and self.is_exist(fs_path):
            self.delete(fs_path)
        if is_replaced or source.is_dir():
            self.mkdirs(fs_path)
        self._run("-put", *files, fs_path)

    def upload_dir(self, local_dir: str, dest_dir: str, overwrite: bool = False) -> None:
        """Copy a folder itself into `dest_dir`, with `overwrite` in the place of its namesake."""
        if not (source := Path(os.path.abspath(local_dir))).exists():
            raise FSFileNotExistsError(f"upload_dir: there is no {local_dir}")
        if overwrite:
            self.delete(posixpath.join(dest_dir, re.sub(r"([\\*?[\]{}])", r"\\\1", source.name)))
        self.mkdirs(dest_dir)
        self._run("-put", source, dest_dir)

    def download(
        self, fs_path: str, local_path: str, multi_processes: int = 5, overwrite: bool = False
    ) -> None:
        """Copy a file, or what a folder holds, to `local_path`, with `overwrite` over the files
        there. One command does it, whatever `multi_processes`."""
        if not self.is_exist(fs_path):
            raise FSFileNotExistsError(f"download: there is no {fs_path}")
        if self.is_dir(fs_path):
            os.makedirs(local_path, exist_ok=True)
            if not self._listed(fs_path):
                return
            fs_path = posixpath.join(fs_path, "*")
        self._run("-get -f" if overwrite else "-get", fs_path, local_path)
