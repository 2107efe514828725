"""`inbounds.explain`."""

from __future__ import annotations

import os
import tempfile

from . import results
from .check import positional


def explain(
    log: str | os.PathLike[str] | None = None,
    *,
    text: str | None = None,
    project: str | os.PathLike[str] | None = None,
) -> results.Explanation:
    """Explain the crash in a log file, or in `text`. With `project`, a config or folder, check that too.

    Raises `ValueError` if the log cannot be read.
    """
    from .. import _native

    if (log is None) == (text is None):
        raise ValueError("give either the path of a log or text=")
    if text is None:
        return results.explanation(*_native.explain(positional(log) + positional(project)))
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "log")
        with open(path, "w", encoding="utf-8", errors="replace") as file:
            file.write(text)
        return explain(path, project=project)
