"""An overlay refuses to rename a folder that was there before, or anything into another overlay. `mv` then copies."""

from __future__ import annotations

import errno
import os
from typing import Any

from .replace import Function, replace


def allow_across_layers() -> None:
    replace(os, "rename", _rename_or_copy)
    replace(os, "replace", _rename_or_copy)


def _rename_or_copy(rename: Function, src: Any, dst: Any, **folders: int | None) -> None:
    try:
        rename(src, dst, **folders)
    except OSError as error:
        if error.errno != errno.EXDEV or any(folder is not None for folder in folders.values()):
            raise
        _copy_and_delete(src, dst)


def _copy_and_delete(src: Any, dst: Any) -> None:
    import shutil

    if os.path.islink(src) or not os.path.isdir(src):
        if os.path.lexists(dst):
            os.unlink(dst)
        shutil.copy2(src, dst, follow_symlinks=False)
        os.unlink(src)
        return

    # As for a rename, only an empty folder may be in the way.
    if os.path.lexists(dst):
        os.rmdir(dst)
    shutil.copytree(src, dst, symlinks=True)
    shutil.rmtree(src)
