"""Watches one fetch: which items it asks a dataset for, and which files each of them opens."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch.utils import data
from torch.utils.data._utils import fetch

from ..patch import Function
from .origin import Origin, origin

DEEPEST_WRAPPING = 3


@dataclass
class _Lookup:
    dataset: Any
    key: Any
    sample: Any
    files: list[str]
    is_substitute: bool = False


class _Loading(threading.local):
    """What the current thread has seen while it fetches one batch."""

    files: list[str] | None = None
    """None outside a fetch."""
    lookups: list[_Lookup]
    current: _Lookup | None = None
    retry: _Lookup | None = None


_loading = _Loading()


def is_fetching() -> bool:
    return _loading.files is not None


def begin_fetch() -> None:
    _loading.files, _loading.lookups = [], []


def end_fetch() -> None:
    _loading.files, _loading.lookups = None, []


@functools.lru_cache(maxsize=None)
def listen_for_files() -> None:
    """An audit hook cannot be removed, so there is only ever one, and it does nothing outside a fetch."""
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_note_open)


def _note_open(event: str, args: tuple[Any, ...]) -> None:
    if event != "open" or _loading.files is None or not isinstance(args[0], (str, os.PathLike)):
        return

    name = str(args[0])
    is_code = name.endswith((".py", ".pyc")) or ".pyc." in name
    if not is_code and not name.startswith(("/proc/", "/sys/", "/dev/")):
        _loading.files.append(name)


def being_fetched() -> Origin | None:
    """The sample that this thread is loading right now."""
    current, files = _loading.current, _loading.files
    if current is None or files is None:
        return None
    return origin(current.dataset, current.key, None, files[-1] if files else None)


def datasets_of(fetcher: Any) -> list[Any]:
    """The datasets whose items a fetcher may look up."""
    if isinstance(fetcher, fetch._IterableDatasetFetcher):
        return list(_inner_datasets(fetcher.dataset, DEEPEST_WRAPPING))
    return [fetcher.dataset]


def _inner_datasets(wrapper: Any, depth: int) -> Iterator[Any]:
    if depth == 0:
        return

    for value in getattr(wrapper, "__dict__", {}).values():
        if isinstance(value, data.IterableDataset):
            yield from _inner_datasets(value, depth - 1)
        elif isinstance(value, data.Dataset):
            yield value


def traced(run: Function) -> Function:
    """Wraps a dataset's `__getitem__`, to note each lookup that a fetch makes directly."""

    def lookup(dataset: Any, *args: Any, **kwargs: Any) -> Any:
        files, outer = _loading.files, _loading.current
        if files is None or not args:
            return run(dataset, *args, **kwargs)

        if outer is not None:
            earlier = len(files)
            sample = run(dataset, *args, **kwargs)
            # A dataset may answer for a corrupt sample with another of its own.
            if outer.dataset is dataset and _retry_that_gave(sample) is None:
                _loading.retry = _Lookup(dataset, args[0], sample, files[earlier:], is_substitute=True)
            return sample

        current = _Lookup(dataset, args[0], None, [])
        _loading.current, _loading.files = current, current.files
        try:
            current.sample = run(dataset, *args, **kwargs)
            _loading.lookups.append(_retry_that_gave(current.sample) or current)
            return current.sample
        finally:
            _loading.current, _loading.files, _loading.retry = None, [], None

    return lookup


def _retry_that_gave(sample: Any) -> _Lookup | None:
    retry = _loading.retry
    return retry if retry is not None and retry.sample is sample else None


def origins(fetcher: Any, indices: Any, samples: Any) -> list[Origin]:
    """Where each sample of the present fetch came from."""
    if isinstance(fetcher, fetch._IterableDatasetFetcher):
        return _origins_in_stream(fetcher, samples)
    return _origins_by_index(fetcher.dataset, indices if fetcher.auto_collation else [indices], samples)


def _origins_by_index(dataset: Any, indices: Any, samples: Any) -> list[Origin]:
    lookups = _loading.lookups
    if len(lookups) != len(samples):
        return [origin(dataset, index, sample) for index, sample in zip(indices, samples)]

    found = []
    for index, sample, lookup, file in zip(indices, samples, lookups, _own_files(lookups)):
        if lookup.is_substitute:
            found.append(origin(lookup.dataset, lookup.key, sample, file))
        else:
            found.append(origin(dataset, index, sample, file))
    return found


def _origins_in_stream(fetcher: Any, samples: Any) -> list[Origin]:
    start = getattr(fetcher, "_inbounds_position", 0)
    fetcher._inbounds_position = start + len(samples)

    worker = data.get_worker_info()
    stream = f"the stream of worker {worker.id}" if worker else "the stream"

    # A stream that builds new samples may also shuffle them, so only the very same object proves a lookup.
    lookups = _loading.lookups
    by_identity = {id(lookup.sample): (lookup, file) for lookup, file in zip(lookups, _own_files(lookups))}

    found = []
    for position, sample in enumerate(samples, start):
        if id(sample) in by_identity:
            lookup, file = by_identity[id(sample)]
            found.append(origin(lookup.dataset, lookup.key, sample, file))
        else:
            found.append(origin(None, position, sample, stream=stream))
    return found


def _own_files(lookups: list[_Lookup]) -> list[str | None]:
    """For each lookup, the first file that it alone opened, else its first."""
    openers = Counter(name for lookup in lookups for name in set(lookup.files))

    def is_shared(name: str) -> bool:
        return openers[name] > 1

    return [min(lookup.files, key=is_shared) if lookup.files else None for lookup in lookups]
