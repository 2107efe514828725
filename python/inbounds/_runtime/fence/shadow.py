"""A copy-on-write stand-in for the file tree, begun by `fence/shadow.rs` and shared by all processes.

A link that leads out of the shadow stands for the real file or folder, unchanged. Before a write, each folder on the
way is opened up into a folder of such links, and the file is copied. To delete a file is to delete its link.
"""

from __future__ import annotations

import fcntl
import os
import posix as real
import stat
from contextlib import contextmanager
from enum import Enum
from io import FileIO
from typing import Iterator

BLOCK = 1 << 20


class Use(Enum):
    """What a call does with a path."""

    READ = "reads it"
    NAME = "makes, moves or deletes the name itself"
    CHANGE = "changes what it leads to"
    OVERWRITE = "empties what it leads to"


class Shadow:
    """It calls `posix`, which keeps the functions that are replaced in `os`."""

    def __init__(self, run_folder: str) -> None:
        self._run_folder = run_folder
        self._root = run_folder + "/shadow"
        self._inside = self._root + "/"
        self._not_files = ("/proc/", "/sys/", "/dev/", run_folder + "/")

    def place(self, path: str, use: Use) -> str:
        """Where a call must go in place of this absolute path."""
        if not (path + "/").startswith(self._inside):
            if (path + "/").startswith(self._not_files) and not path.startswith("/dev/shm/"):
                return path
            path = self._root + path

        if use is Use.READ:
            return self._real_target(path) or path

        with self._lock():
            return self._own(path, use)

    def _real_target(self, path: str) -> str | None:
        target = _link_target(path)
        is_real = target is not None and target.startswith("/") and not (target + "/").startswith(self._inside)
        return target if is_real else None

    def _own(self, path: str, use: Use) -> str:
        above, name = os.path.split(path.rstrip("/"))
        if len(above) < len(self._root):
            return self._root

        folder = self._own(above, Use.CHANGE)
        if name in (".", ".."):
            return os.path.dirname(folder) if name == ".." and folder != self._root else folder

        path = os.path.join(folder, name)
        target = _link_target(path)
        if target is None or use is Use.NAME:
            return path
        if self._real_target(path) is None:
            return self._own(os.path.join(folder, target), use)

        about = real.stat(target)
        if stat.S_ISDIR(about.st_mode):
            self._open_up(path, target)
        elif stat.S_ISREG(about.st_mode):
            self._copy(path, target, about, use)
        return path

    def _open_up(self, link: str, folder: str) -> None:
        draft = self._draft()
        real.mkdir(draft)

        for name in real.listdir(folder):
            entry = os.path.join(folder, name)
            target = _link_target(entry)

            # The user's own links stay inside the shadow.
            if target is not None and target.startswith("/"):
                target = self._root + target
            real.symlink(target or entry, os.path.join(draft, name))

        real.unlink(link)
        real.rename(draft, link)

    def _copy(self, link: str, file: str, about: os.stat_result, use: Use) -> None:
        draft = self._draft()
        with FileIO(draft, "w") as copy:
            if use is Use.CHANGE:
                with FileIO(file) as original:
                    for block in iter(lambda: original.read(BLOCK), b""):
                        copy.write(block)

        real.chmod(draft, stat.S_IMODE(about.st_mode))
        real.utime(draft, ns=(about.st_atime_ns, about.st_mtime_ns))
        real.rename(draft, link)

    def _draft(self) -> str:
        return f"{self._run_folder}/draft-{os.urandom(8).hex()}"

    @contextmanager
    def _lock(self) -> Iterator[None]:
        with FileIO(self._run_folder + "/shadow.lock", "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                # Closing is not enough if another thread has forked meanwhile.
                fcntl.flock(file, fcntl.LOCK_UN)


def _link_target(path: str) -> str | None:
    try:
        return real.readlink(path)
    except (OSError, ValueError):
        return None
