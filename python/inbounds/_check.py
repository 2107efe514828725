"""`inbounds.check`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence

from . import _results


def flags(**options: object) -> list[str]:
    """Keyword arguments as the command's flags. A collection repeats its flag."""
    words = []
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(given, Mapping):
            words += [f"{flag}={key}={value}" for key, value in given.items()]
        elif isinstance(given, Iterable) and not isinstance(given, str):
            words += [f"{flag}={value}" for value in given]
        elif given is True:
            words.append(flag)
        elif given is not None and given is not False:
            words.append(f"{flag}={given}")
    return words


def positional(path: str | os.PathLike[str] | None) -> list[str]:
    if path is None:
        return []
    text = os.fspath(path)
    return [os.path.join(os.curdir, text) if text.startswith("-") else text]


def check(
    path: str | os.PathLike[str] | None = None,
    *,
    framework: str | None = None,
    num_classes: int | None = None,
    ignore_index: int | Iterable[int] | None = None,
    data: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
    column: str | None = None,
    labels: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    set: Mapping[str, object] | None = None,
    map_path: Mapping[str, str | os.PathLike[str]] | None = None,
    deep: bool = False,
    jobs: int | None = None,
    launch: Sequence[str] = (),
) -> _results.Report:
    """Check a config, script, dataset or folder, as `inbounds check` does with the flags of the same names.

    A fault in the project is part of the result. Only arguments that the command would refuse raise `ValueError`.
    """
    from . import _native

    args = positional(path) + flags(
        framework=framework,
        num_classes=num_classes,
        ignore_index=ignore_index,
        data=data,
        column=column,
        labels=labels,
        checkpoint=checkpoint,
        set=set,
        map_path=map_path,
        deep=deep,
        jobs=jobs,
    )
    args += ["--", *([launch] if isinstance(launch, str) else launch)]
    return _results.report(*_native.check(args))
