"""Sends the paths of Python's file calls, and of the native writers that training uses, into the shadow."""

from __future__ import annotations

import builtins
import io
import os
from functools import partial
from typing import Any

from .listing import Listing
from .replace import Function, on_import, replace
from .shadow import Shadow, Use

# Functions with one path: the module, the function, the path's position and keyword, and what is done with it.
_CALLS = [
    *[("os", name, 0, "path", Use.READ) for name in ("stat", "lstat", "access", "readlink", "listdir", "statvfs")],
    *[("os", name, 0, "path", Use.READ) for name in ("getxattr", "listxattr")],
    *[("os", name, 0, "path", Use.NAME) for name in ("mkfifo", "mknod", "remove", "unlink", "lchown")],
    *[("os", name, 0, "path", Use.CHANGE) for name in ("chmod", "chown", "utime", "truncate", "chdir", "rmdir")],
    *[("os", name, 0, "path", Use.CHANGE) for name in ("setxattr", "removexattr", "chflags")],
    # Opening up a folder that exists lets native code write in it.
    ("os", "mkdir", 0, "path", Use.CHANGE),
    ("torch.serialization", "save", 1, "f", Use.OVERWRITE),
    ("torch.serialization", "load", 0, "f", Use.READ),
    ("torch.jit", "save", 1, "f", Use.OVERWRITE),
    ("torch.jit", "load", 0, "f", Use.READ),
    ("safetensors", "serialize_file", 1, "filename", Use.OVERWRITE),
    ("safetensors", "safe_open", 0, "filename", Use.READ),
    ("tokenizers", "Tokenizer.save", 1, "path", Use.OVERWRITE),
    ("tokenizers", "Tokenizer.from_file", 0, "path", Use.READ),
    ("pyarrow", "memory_map", 0, "path", Use.READ),
    ("cv2", "imwrite", 0, "filename", Use.OVERWRITE),
    ("cv2", "imread", 0, "filename", Use.READ),
]
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT


class _Redirection:
    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow
        self._opened: dict[int, str] = {}
        """The paths behind descriptors, for calls that take a `dir_fd`."""

    def place(self, path: Any, use: Use, dir_fd: int | None = None) -> Any:
        """Anything but a path, such as a descriptor or an open file, stays as it is."""
        if not isinstance(path, (str, bytes, os.PathLike)) or not os.fspath(path):
            return path

        whole = self._absolute(path, dir_fd)
        placed = self._shadow.place(whole, use)
        if placed == whole and (dir_fd is None or use is Use.READ):
            return path
        return os.fsencode(placed) if isinstance(os.fspath(path), bytes) else placed

    def _absolute(self, path: Any, dir_fd: int | None) -> str:
        text = os.fsdecode(path)
        if text.startswith("/"):
            return text

        folder = os.getcwd() if dir_fd is None else self._opened.get(dir_fd) or os.readlink(f"/proc/self/fd/{dir_fd}")
        return os.path.join(folder, text)

    def call(self, position: int, keyword: str, use: Use, original: Function, *args: Any, **kwargs: Any) -> Any:
        if use is Use.CHANGE and kwargs.get("follow_symlinks") is False:
            use = Use.NAME

        if position < len(args):
            placed = self.place(args[position], use, kwargs.get("dir_fd"))
            args = (*args[:position], placed, *args[position + 1 :])
        elif keyword in kwargs:
            kwargs[keyword] = self.place(kwargs[keyword], use, kwargs.get("dir_fd"))
        return original(*args, **kwargs)

    def open(self, original: Function, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if "w" in mode:
            use = Use.OVERWRITE
        elif "x" in mode:
            use = Use.NAME
        else:
            use = Use.CHANGE if "a" in mode or "+" in mode else Use.READ

        opened = original(self.place(file, use), mode, *args, **kwargs)
        _show_as(opened, file)
        return opened

    def os_open(
        self, original: Function, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None
    ) -> int:
        if flags & os.O_TRUNC:
            use = Use.OVERWRITE
        elif flags & _WRITING:
            use = Use.CHANGE
        else:
            use = Use.READ

        descriptor: int = original(self.place(path, use, dir_fd), flags, mode, dir_fd=dir_fd)
        self._opened[descriptor] = self._absolute(path, dir_fd)
        return descriptor

    def scandir(self, original: Function, path: Any = None) -> Any:
        if isinstance(path, int):
            return original(path)

        folder = os.curdir if path is None else os.fspath(path)
        return Listing(original(self.place(folder, Use.READ)), folder)

    def rename(self, original: Function, src: Any, dst: Any, **folders: int | None) -> None:
        # A folder can take the place of an empty folder, and not of a link to one.
        use = Use.CHANGE if os.path.isdir(dst) and not os.path.islink(dst) else Use.NAME
        original(self.place(src, Use.NAME, folders.get("src_dir_fd")), self.place(dst, use, folders.get("dst_dir_fd")))

    def link(self, original: Function, src: Any, dst: Any, **options: Any) -> None:
        src = self.place(src, Use.CHANGE, options.get("src_dir_fd"))
        original(src, self.place(dst, Use.NAME, options.get("dst_dir_fd")))

    def symlink(self, original: Function, src: Any, dst: Any, *_: Any, dir_fd: int | None = None, **__: Any) -> None:
        original(self.place(src, Use.NAME) if os.path.isabs(src) else src, self.place(dst, Use.NAME, dir_fd))

    def connect(self, original: Function, database: Any, *args: Any, **kwargs: Any) -> Any:
        name = os.fsdecode(database)
        if name.startswith("file:") and kwargs.get("uri"):
            from urllib import parse

            address = parse.urlsplit(name)
            if address.path not in ("", ":memory:") and "mode=memory" not in address.query:
                placed = self.place(parse.unquote(address.path), Use.CHANGE)
                database = f"file:{parse.quote(placed)}?{address.query}"
        elif name != ":memory:":
            database = self.place(database, Use.CHANGE)
        return original(database, *args, **kwargs)


def _show_as(opened: Any, file: Any) -> None:
    """Scripts derive other paths from a file's `name`."""
    raw = getattr(opened, "buffer", opened)
    raw = getattr(raw, "raw", raw)
    if not isinstance(file, int):
        raw.name = os.fspath(file)


def start(run_folder: str) -> None:
    redirection = _Redirection(Shadow(run_folder))

    for module, name, position, keyword, use in _CALLS:
        on_import(module, partial(replace, name=name, by=partial(redirection.call, position, keyword, use)))
    on_import("sqlite3.dbapi2", partial(replace, name="connect", by=redirection.connect))
    on_import("shutil", _delete_by_path)

    replace(builtins, "open", redirection.open)
    replace(io, "open", redirection.open)
    replace(os, "open", redirection.os_open)
    replace(os, "scandir", redirection.scandir)
    replace(os, "rename", redirection.rename)
    replace(os, "replace", redirection.rename)
    replace(os, "link", redirection.link)
    replace(os, "symlink", redirection.symlink)


def _delete_by_path(shutil: Any) -> None:
    """A descriptor of a real folder would not show what has been deleted from its shadow."""
    shutil._use_fd_functions = False
    if hasattr(shutil, "_rmtree_impl"):
        shutil._rmtree_impl = shutil._rmtree_unsafe
