"""Keeps track of which samples each batch of a DataLoader was made from.

A worker sends its notes along with the batch, in an envelope that opens itself when it is unpickled. User code never
sees one, even if the guard is gone by then.
"""

from __future__ import annotations

import os
import sys
import threading
from collections import Counter, OrderedDict, deque
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from torch import Tensor
from torch.utils import data
from torch.utils.data._utils import collate as collation
from torch.utils.data._utils import fetch, pin_memory

from .hooks import patch
from .samples import VISITS_PER_SAMPLE, Origin, leaves, measure, origin

# Wrappers that prefetch or regroup run ahead of the model, so the latest batch is not always the current one.
KEPT_BATCHES = 32
KEPT_BYTES_PER_BATCH = 4 << 20
LARGEST_KEPT_FLOATS = 1 << 16


class Notes(NamedTuple):
    origins: list[Origin]
    owners: dict[str, int]
    """For each tensor that collation passed on as it was, the position of its sample."""
    in_order: bool
    """Whether collation is known to keep the order of the samples."""


class Batch(NamedTuple):
    step: int
    """Counted for each loader, so that validation does not add to training's."""
    notes: Notes
    fields: dict[str, Tensor]
    is_ahead: bool
    """Whether it is known to be prefetched, and not yet with the model."""


class _Lookup(NamedTuple):
    dataset: Any
    key: Any
    sample: Any
    files: list[str]
    is_substitute: bool = False


class _Loading(threading.local):
    """What the current thread has seen while it fetches one batch."""

    files: list[str] | None = None
    lookups: list[_Lookup]
    current: tuple[Any, Any] | None = None
    retry: _Lookup | None = None


_loading = _Loading()
_in_transit: OrderedDict[int, Notes] = OrderedDict()
_listening = False


def _note_open(event: str, args: tuple[Any, ...]) -> None:
    if event == "open" and _loading.files is not None and isinstance(args[0], (str, os.PathLike)):
        name = str(args[0])
        if (
            not name.endswith((".py", ".pyc"))
            and not name.startswith(("/proc/", "/sys/", "/dev/"))
            and ".pyc." not in name
        ):
            _loading.files.append(name)


def _arrive(batch: Any, notes: Notes) -> Any:
    _in_transit.pop(id(batch), None)
    _in_transit[id(batch)] = notes
    while len(_in_transit) > 512:
        _in_transit.popitem(last=False)
    return batch


class _Envelope:
    def __init__(self, batch: Any, notes: Notes) -> None:
        self.contents = (batch, notes)

    def __reduce__(self) -> tuple[Any, tuple[Any, Notes]]:
        return _arrive, self.contents


def _inner_datasets(wrapper: Any, depth: int = 0) -> Iterator[Any]:
    """The map-style datasets that an iterable one draws from."""
    for value in getattr(wrapper, "__dict__", {}).values() if depth < 3 else ():
        if isinstance(value, data.IterableDataset):
            yield from _inner_datasets(value, depth + 1)
        elif isinstance(value, data.Dataset):
            yield value


def being_fetched() -> Origin | None:
    """The sample that this thread is loading right now."""
    if not _loading.current or _loading.files is None:
        return None
    return origin(*_loading.current, None, next(reversed(_loading.files), None))


def _traced(run: Any) -> Any:
    """Wraps a dataset's `__getitem__`, to note each lookup that a fetch makes directly."""

    def lookup(dataset: Any, *args: Any, **kwargs: Any) -> Any:
        files, outer = _loading.files, _loading.current
        if files is None or not args:
            return run(dataset, *args, **kwargs)
        if outer is not None:
            earlier = len(files)
            sample = run(dataset, *args, **kwargs)
            # A dataset may answer for a corrupt sample with another of its own.
            if outer[0] is dataset and (_loading.retry is None or _loading.retry.sample is not sample):
                _loading.retry = _Lookup(dataset, args[0], sample, files[earlier:], True)
            return sample
        _loading.current, _loading.files = (dataset, args[0]), []
        try:
            sample, retry = run(dataset, *args, **kwargs), _loading.retry
            is_retry = retry is not None and retry.sample is sample
            _loading.lookups.append(retry if retry and is_retry else _Lookup(dataset, args[0], sample, _loading.files))
            return sample
        finally:
            _loading.current, _loading.files, _loading.retry = None, [], None

    return lookup


def _own_files(lookups: list[_Lookup]) -> list[str | None]:
    """For each lookup, the first file that it alone opened, else its first."""
    openers = Counter(name for lookup in lookups for name in set(lookup.files))
    return [min(lookup.files, key=lambda name: openers[name] > 1) if lookup.files else None for lookup in lookups]


def _origins(fetcher: Any, indices: Any, samples: Any) -> list[Origin]:
    lookups, files = _loading.lookups, _own_files(_loading.lookups)
    if not isinstance(fetcher, fetch._IterableDatasetFetcher):
        wanted = zip(indices if fetcher.auto_collation else [indices], samples)
        if len(lookups) != len(samples):
            return [origin(fetcher.dataset, index, sample, None) for index, sample in wanted]
        return [
            origin(*(lookup[:2] if lookup.is_substitute else (fetcher.dataset, index)), sample, file)
            for (index, sample), lookup, file in zip(wanted, lookups, files)
        ]
    worker, start = data.get_worker_info(), getattr(fetcher, "_inbounds_position", 0)
    fetcher._inbounds_position = start + len(samples)
    stream = f"the stream of worker {worker.id}" if worker else "the stream"
    # A stream that builds new samples may also shuffle them, so only the very same object proves a lookup.
    looked_up = {id(lookup.sample): (*lookup[:3], file) for lookup, file in zip(lookups, files)}
    return [
        origin(*looked_up[id(sample)]) if id(sample) in looked_up else origin(None, start + at, sample, None, stream)
        for at, sample in enumerate(samples)
    ]


class Tracker:
    def __init__(self, undo: ExitStack) -> None:
        global _listening
        self.recent: deque[Batch] = deque()
        self._steps: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._undo = undo
        self._traced: set[type] = set()
        self._active = True
        undo.callback(self._stop)
        if not _listening and hasattr(sys, "addaudithook"):
            # An audit hook cannot be removed, but this one does nothing outside a fetch.
            sys.addaudithook(_note_open)
            _listening = True
        for fetcher in (fetch._MapDatasetFetcher, fetch._IterableDatasetFetcher):
            patch(undo, fetcher, "fetch", lambda run: lambda own, indices: self._fetch(run, own, indices))
        patch(
            undo,
            data.dataloader._BaseDataLoaderIter,
            "__next__",
            lambda run: lambda iterator: self._next(run, iterator),
        )
        patch(
            undo,
            pin_memory,
            "pin_memory",
            lambda run: lambda batch, *args, **kwargs: self._pinned(batch, run(batch, *args, **kwargs)),
        )

    def _stop(self) -> None:
        self._active = False
        self.recent.clear()

    def _trace(self, dataset: Any) -> None:
        while isinstance(dataset, data.Subset):
            dataset = dataset.dataset
        if type(dataset) not in self._traced and isinstance(dataset, data.Dataset):
            self._traced.add(type(dataset))
            patch(self._undo, type(dataset), "__getitem__", _traced)

    def _fetch(self, run: Any, fetcher: Any, indices: Any) -> Any:
        if _loading.files is not None or not self._active:
            return run(fetcher, indices)
        is_stream, collate, collated = isinstance(fetcher, fetch._IterableDatasetFetcher), fetcher.collate_fn, []
        in_order = collate is collation.default_collate
        with suppress(Exception):
            for dataset in _inner_datasets(fetcher.dataset) if is_stream else [fetcher.dataset]:
                self._trace(dataset)

        def collate_noting(samples: Any) -> Any:
            # Collation may change the samples, so they are described before it.
            with suppress(Exception):
                listed = samples if fetcher.auto_collation else [samples]
                # A generator can be read only once.
                if isinstance(listed, (list, tuple)):
                    origins, tensors = _origins(fetcher, indices, listed), {}
                    # The default stacks fields of one length in order, so its rows need no description.
                    for at, sample in enumerate(listed) if not in_order or len(listed) == 1 else ():
                        fields = list(leaves(sample, VISITS_PER_SAMPLE))
                        tensors.update({id(leaf): (at, leaf) for _, leaf in fields if isinstance(leaf, Tensor)})
                        measure(origins[at], fields)
                    collated.append((origins, tensors))
            return collate(samples)

        _loading.files, _loading.lookups, fetcher.collate_fn = [], [], collate_noting
        try:
            batch = run(fetcher, indices)
        finally:
            _loading.files, _loading.lookups, fetcher.collate_fn = None, [], collate
        with suppress(Exception):
            origins, tensors = collated[0]
            owners = {path: tensors[id(leaf)][0] for path, leaf in leaves(tensors and batch) if id(leaf) in tensors}
            notes = Notes(origins, owners, in_order)
            # Only PyTorch's own worker loop is known to do nothing with a batch but pickle it.
            sent = sys._getframe(2).f_globals["__name__"] == "torch.utils.data._utils.worker"
            return _Envelope(batch, notes) if sent else _arrive(batch, notes)
        return batch

    def _pinned(self, batch: Any, pinned: Any) -> Any:
        notes = _in_transit.pop(id(batch), None)
        return pinned if notes is None else _arrive(pinned, notes)

    def _next(self, run: Any, iterator: Any) -> Any:
        # Whatever was prefetched last goes to the model now.
        if self.recent and self.recent[-1].is_ahead:
            self.recent[-1] = self.recent[-1]._replace(is_ahead=False)
        batch = run(iterator)
        with suppress(Exception):
            is_ahead = sys._getframe(2).f_globals.get("__name__") == "accelerate.data_loader"
            self._keep(batch, self._count(iterator._index_sampler), is_ahead)
        return batch

    def _count(self, sampler: Any) -> int:
        """The sampler stands for its loader. A plain list cannot, so loaders that have one share a count."""
        key = sampler if isinstance(sampler, Hashable) and hasattr(sampler, "__weakref__") else self
        step = self._steps[key] = self._steps.get(key, -1) + 1
        return step

    def _keep(self, batch: Any, step: int, is_ahead: bool) -> None:
        notes = _in_transit.pop(id(batch), None) or Notes([], {}, False)
        fields = {path: leaf for path, leaf in leaves(batch) if isinstance(leaf, Tensor) and leaf.device.type == "cpu"}
        # Under a prefetcher the model is one batch behind, so the latest two are kept whole.
        if len(self.recent) > 1:
            self.recent[-2] = self.recent[-2]._replace(fields=_copies(self.recent[-2].fields))
        self.recent.append(Batch(step, notes, fields, is_ahead))
        if len(self.recent) > KEPT_BATCHES:
            self.recent.popleft()


def _copies(fields: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies of the smallest fields. The originals would each hold a file descriptor for their shared memory."""
    room, copies = KEPT_BYTES_PER_BATCH, {}
    for path, tensor in sorted(fields.items(), key=lambda item: item[1].numel()):
        room -= tensor.numel() * tensor.element_size()
        if room >= 0 and not (tensor.is_floating_point() and tensor.numel() > LARGEST_KEPT_FLOATS):
            copies[path] = tensor.detach().clone()
    return copies
