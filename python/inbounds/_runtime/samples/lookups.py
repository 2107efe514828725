"""Watches one fetch: which items it asks a dataset for, and which files each of them opens."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from torch.utils import data
from torch.utils.data._utils import fetch

from ..patch import Function
from .files import note_opened
from .origin import Numbered, Origin, names_files, origin, stored_keys

DEEPEST_WRAPPING = 3
MOST_FILES_PER_SAMPLE = 6

_FETCHES_WHOLE_BATCHES = hasattr(data.Subset, "__getitems__")


@dataclass
class _Lookup:
    dataset: Any
    key: Any
    sample: Any
    files: list[str]
    is_substitute: bool = False


class _Fetch:
    """What has been seen while one batch is fetched. A sample may cost a microsecond, so little is done for each."""

    def __init__(self) -> None:
        self.datasets: list[Any] = []
        self.keys: list[Any] = []
        self.samples: list[Any] = []
        """One for each lookup that has ended. If there are more keys, the next is being looked up."""
        self.files: dict[int, list[str]] = {}
        self.retries: dict[int, list[_Lookup]] = {}
        """Like `files`, by the position of the lookup."""

    def is_in_lookup(self) -> bool:
        return len(self.samples) < len(self.keys)

    def current_files(self) -> list[str]:
        return self.files.get(len(self.samples), [])

    def lookups(self) -> list[_Lookup]:
        found = []
        for position, (dataset, key, sample) in enumerate(zip(self.datasets, self.keys, self.samples)):
            substitutes = [retry for retry in self.retries.get(position, []) if retry.sample is sample]
            found.append(substitutes[0] if substitutes else _Lookup(dataset, key, sample, self.files.get(position, [])))
        return found


class _Loading(threading.local):
    fetch: _Fetch | None = None


_loading = _Loading()


def is_fetching() -> bool:
    return _loading.fetch is not None


def begin_fetch() -> None:
    _loading.fetch = _Fetch()


def end_fetch() -> None:
    _loading.fetch = None


@functools.lru_cache(maxsize=None)
def listen_for_files() -> None:
    """An audit hook cannot be removed, so there is only ever one."""
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_note_open)


def _note_open(event: str, args: tuple[Any, ...]) -> None:
    if event != "open":
        return

    if not isinstance(args[0], (str, os.PathLike)):
        return

    name, seen = str(args[0]), _loading.fetch
    if seen is None or not seen.is_in_lookup():
        if isinstance(args[2], int) and not args[2] & (os.O_WRONLY | os.O_RDWR):
            note_opened(name)
        return

    is_code = name.endswith((".py", ".pyc")) or ".pyc." in name
    if not is_code and not name.startswith(("/proc/", "/sys/", "/dev/")):
        seen.files.setdefault(len(seen.samples), []).append(name)


def being_fetched() -> Origin | None:
    """The sample that this thread is loading right now."""
    seen = _loading.fetch
    if seen is None or not seen.is_in_lookup():
        return None

    position, files = len(seen.samples), seen.current_files()
    return origin(seen.datasets[position], seen.keys[position], None, files[-1] if files else None)


def datasets_of(fetcher: Any) -> list[Any]:
    """The datasets whose items a fetcher may look up."""
    if isinstance(fetcher, fetch._IterableDatasetFetcher):
        return list(inner_datasets(fetcher.dataset))
    return [fetcher.dataset]


def inner_datasets(wrapper: Any, depth: int = DEEPEST_WRAPPING) -> Iterator[Any]:
    if depth == 0:
        return

    for value in getattr(wrapper, "__dict__", {}).values():
        if isinstance(value, data.IterableDataset):
            yield from inner_datasets(value, depth - 1)
        elif isinstance(value, data.Dataset):
            yield value


def traced(run: Function) -> Function:
    """Wraps a dataset's `__getitem__`, to note each lookup that a fetch makes directly."""

    def lookup(dataset: Any, *args: Any, **kwargs: Any) -> Any:
        seen = _loading.fetch
        if seen is None or not args:
            return run(dataset, *args, **kwargs)
        if seen.is_in_lookup():
            return _look_up_within(seen, run, dataset, args, kwargs)

        seen.datasets.append(dataset)
        seen.keys.append(args[0])
        try:
            sample = run(dataset, *args, **kwargs)
        except BaseException:
            # A stream may catch the error and ask for another.
            del seen.datasets[-1], seen.keys[-1]
            seen.files.pop(len(seen.samples), None)
            raise

        seen.samples.append(sample)
        return sample

    _untraced[lookup] = run
    return lookup


_untraced: WeakKeyDictionary[Function, Function] = WeakKeyDictionary()


class _ShortCut:
    """Stands in for a fetcher's dataset, to look up a whole batch without going through `traced` for each sample."""

    def __init__(self, fetcher: Any, stored: Any, look_up: Function) -> None:
        self._fetcher, self._dataset = fetcher, fetcher.dataset
        self._stored, self._look_up = stored, look_up

    def __getitems__(self, indices: Any) -> list[Any]:
        self._fetcher.dataset = self._dataset
        stored, look_up, seen = self._stored, self._look_up, _loading.fetch or _Fetch()
        seen.keys = stored_keys(self._dataset, indices)
        seen.datasets = [stored] * len(seen.keys)

        samples = seen.samples
        for key in seen.keys:
            samples.append(look_up(stored, key))
        return samples[:]


def short_cut(fetcher: Any) -> Any:
    """What the fetcher may use as its dataset for one fetch, and get the same samples."""
    stored = fetcher.dataset
    if not isinstance(fetcher, fetch._MapDatasetFetcher) or not fetcher.auto_collation or not _FETCHES_WHOLE_BATCHES:
        return fetcher.dataset

    while type(stored) is data.Subset:
        stored = stored.dataset

    method = getattr(type(stored), "__getitem__", None)
    untraced = _untraced.get(method) if isinstance(method, FunctionType) else None
    if untraced is None or hasattr(stored, "__getitems__"):
        return fetcher.dataset
    return _ShortCut(fetcher, stored, untraced)


def _look_up_within(seen: _Fetch, run: Function, dataset: Any, args: Any, kwargs: Any) -> Any:
    """A dataset may answer for a corrupt sample with another of its own."""
    earlier = len(seen.current_files())
    sample = run(dataset, *args, **kwargs)

    if seen.datasets[len(seen.samples)] is dataset:
        retry = _Lookup(dataset, args[0], sample, seen.current_files()[earlier:], is_substitute=True)
        seen.retries.setdefault(len(seen.samples), []).append(retry)
    return sample


def origins(fetcher: Any, indices: Any, samples: Any) -> Sequence[Origin]:
    """Where each sample of the present fetch came from."""
    seen = _loading.fetch or _Fetch()
    if isinstance(fetcher, fetch._IterableDatasetFetcher):
        return _origins_in_stream(seen, fetcher, samples)
    return _origins_by_index(seen, fetcher.dataset, indices if fetcher.auto_collation else [indices], samples)


def _origins_by_index(seen: _Fetch, dataset: Any, indices: Any, samples: Any) -> Sequence[Origin]:
    if not seen.files and not seen.retries and not names_files(dataset, samples):
        return Numbered(stored_keys(dataset, indices)[: len(samples)])

    lookups = seen.lookups()
    if len(lookups) != len(samples):
        return [origin(dataset, index, sample) for index, sample in zip(indices, samples)]

    found = []
    for index, sample, lookup, file in zip(indices, samples, lookups, _own_files(lookups)):
        if lookup.is_substitute:
            found.append(origin(lookup.dataset, lookup.key, sample, file))
        else:
            found.append(origin(dataset, index, sample, file))
        found[-1].opened = lookup.files[:MOST_FILES_PER_SAMPLE]
    return found


def _origins_in_stream(seen: _Fetch, fetcher: Any, samples: Any) -> Sequence[Origin]:
    start = getattr(fetcher, "_inbounds_position", 0)
    fetcher._inbounds_position = start + len(samples)

    worker = data.get_worker_info()
    stream = f"the stream of worker {worker.id}" if worker else "the stream"
    if not seen.samples and not names_files(None, samples):
        return Numbered(range(start, start + len(samples)), stream)

    # A stream that builds new samples may also shuffle them, so only the very same object proves a lookup.
    lookups = seen.lookups()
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
