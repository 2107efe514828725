"""Follows every DataLoader, and keeps its recent batches with the notes on their samples."""

from __future__ import annotations

import itertools
import sys
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Callable
from weakref import WeakKeyDictionary, ref

from torch import Tensor, strided
from torch.utils import data
from torch.utils.data._utils import fetch, pin_memory

from ..patch import Function, patch
from ..swallowed import swallow
from . import dispatched, files, lookups
from .fields import leaves
from .notes import NO_NOTES, Envelope, Notes, NotingCollate, collect, leave

# Wrappers that prefetch or regroup run ahead of the model, so the latest batch is not always the current one.
KEPT_BATCHES = 32
KEPT_BYTES_PER_BATCH = 4 << 20
LARGEST_KEPT_FLOATS = 1 << 16
LARGEST_LIGHT_FIELD = 1 << 12
MOST_LIGHT_FIELDS = 64
_POSITIONS = [f"/{position}" for position in range(MOST_LIGHT_FIELDS)]

# These are known to do nothing with a batch but pickle it.
WORKER_LOOPS = ("torch.utils.data._utils.worker", "torchdata.stateful_dataloader.worker")


@dataclass
class Batch:
    step: int
    """Counted for each loader, so that validation does not add to training's."""
    notes: Notes
    fields: dict[str, Tensor]
    is_ahead: bool
    """Whether it is known to be prefetched, and not yet with the model."""
    find_notes: Callable[[], Notes] | None = None
    """Set while the notes are with another rank."""
    dataset: Callable[[], Any] = lambda: None
    """Gives the dataset, if the script still has it."""
    is_light: bool = False
    """Whether its fields are known to need no copy."""


@dataclass
class _Epoch:
    """What holds for every batch of one iterator. To work it out each time is a large share of a tiny step."""

    iterator: Callable[[], Any]
    steps: Iterator[int]
    dataset: Callable[[], Any]
    collates_here: bool


class Tracker:
    def __init__(self) -> None:
        self.recent: deque[Batch] = deque(maxlen=KEPT_BATCHES)
        self._steps: WeakKeyDictionary[Any, Iterator[int]] = WeakKeyDictionary()
        self._epoch: _Epoch | None = None
        self._dispatcher = dispatched.Dispatcher(self._keep_dispatched)
        self._traced: set[type] = set()
        self._undo: ExitStack | None = None
        """Set while the tracker is installed."""

    def install(self, undo: ExitStack) -> None:
        self._undo = undo
        undo.callback(self._stop)

        files.forget()
        lookups.listen_for_files()
        patch(undo, fetch._MapDatasetFetcher, "fetch", self._noting)
        patch(undo, fetch._IterableDatasetFetcher, "fetch", self._noting)
        patch(undo, pin_memory, "pin_memory", _passing_notes_on)
        patch(undo, data.dataloader._BaseDataLoaderIter, "__next__", self._keeping)
        self._dispatcher.install(undo)

    def batches(self) -> list[Batch]:
        """The recent batches, ready to be searched. That may be slow, so it is for after a failure."""
        batches = list(self.recent)
        for batch in batches:
            batch.fields = {path: field.cpu() for path, field in batch.fields.items()}
            if batch.find_notes is not None:
                batch.notes, batch.find_notes = batch.find_notes(), None
        return batches

    def _stop(self) -> None:
        self._undo = None
        self.recent.clear()

    def _noting(self, run: Function) -> Function:
        def fetch_batch(fetcher: Any, indices: Any) -> Any:
            undo = self._undo
            if undo is None or lookups.is_fetching():
                return run(fetcher, indices)

            dataset = fetcher.dataset
            try:
                if type(dataset) not in self._traced:
                    self._trace_datasets(fetcher, undo)
                fetcher.dataset = lookups.short_cut(fetcher)
            except Exception as error:
                swallow(error, "trace a dataset")

            collate = fetcher.collate_fn = NotingCollate(fetcher, indices)
            lookups.begin_fetch()
            try:
                batch = run(fetcher, indices)
            finally:
                lookups.end_fetch()
                fetcher.dataset, fetcher.collate_fn = dataset, collate.original

            try:
                return _send(batch, collate.notes(batch), _calling_module())
            except Exception as error:
                swallow(error, "send the notes on a batch")
                return batch

        return fetch_batch

    def _trace_datasets(self, fetcher: Any, undo: ExitStack) -> None:
        for dataset in lookups.datasets_of(fetcher):
            while isinstance(dataset, data.Subset):
                dataset = dataset.dataset

            if type(dataset) not in self._traced and isinstance(dataset, data.Dataset):
                self._traced.add(type(dataset))
                patch(undo, type(dataset), "__getitem__", lookups.traced)

    def _keeping(self, run: Function) -> Function:
        def next_batch(iterator: Any) -> Any:
            # Whatever was prefetched last goes to the model now.
            if self.recent:
                self.recent[-1].is_ahead = False

            batch = run(iterator)
            try:
                notes = collect(batch) or NO_NOTES
                if not self._dispatcher.takes(notes):
                    self._keep_loaded(iterator, batch, notes, _is_prefetched_by_accelerate())
            except Exception as error:
                swallow(error, "keep a batch")
            return batch

        return next_batch

    def _keep_loaded(self, iterator: Any, batch: Any, notes: Notes, is_ahead: bool) -> None:
        epoch = self._epoch
        if epoch is None or epoch.iterator() is not iterator:
            collates_here = not iterator._num_workers and not iterator._pin_memory
            steps = self._steps_of(iterator._index_sampler)
            epoch = self._epoch = _Epoch(ref(iterator), steps, _dataset_of(iterator), collates_here)

        fields = _light_columns(batch) if epoch.collates_here and notes.in_order else None
        is_light = fields is not None
        if fields is None:
            fields = {path: leaf for path, leaf in _tensors(batch) if leaf.device.type == "cpu"}
        self._keep(Batch(next(epoch.steps), notes, fields, is_ahead, None, epoch.dataset, is_light))

    def _steps_of(self, sampler: Any) -> Iterator[int]:
        """The sampler stands for its loader. A plain list cannot, so loaders that have one share a count."""
        key = sampler if isinstance(sampler, Hashable) and hasattr(sampler, "__weakref__") else self
        return self._steps.setdefault(key, itertools.count())

    def _keep_dispatched(self, loader: Any, batch: Any, find_notes: Callable[[], Notes]) -> None:
        # A device's memory is dear, so only the labels of the batch in use stay there.
        fields = {path: leaf for path, leaf in _tensors(batch) if not _is_large_input(leaf)}
        if self.recent:
            self.recent[-1].fields = _copies(self.recent[-1].fields)
        self._keep(Batch(next(self._steps_of(loader)), NO_NOTES, fields, is_ahead=False, find_notes=find_notes))

    def _keep(self, batch: Batch) -> None:
        # Under a prefetcher the model is one batch behind, so the latest two are kept whole.
        if len(self.recent) > 1 and not self.recent[-2].is_light:
            self.recent[-2].fields = _copies(self.recent[-2].fields)
        self.recent.append(batch)


def _dataset_of(iterator: Any) -> Callable[[], Any]:
    try:
        return ref(iterator._dataset)
    except TypeError:
        # A plain list takes no weak reference, so it is reached through its loader.
        loader = ref(iterator)
        return lambda: getattr(loader(), "_dataset", None)


def _tensors(batch: Any) -> list[tuple[str, Tensor]]:
    """The dense ones. The others cannot be compared with an index."""
    found = [(path, leaf) for path, leaf in leaves(batch) if isinstance(leaf, Tensor)]
    return [(path, leaf) for path, leaf in found if leaf.layout == strided and not getattr(leaf, "is_nested", False)]


def _light_columns(batch: Any) -> dict[str, Tensor] | None:
    """The fields of a plain list of small tensors. Those that this process has just stacked are dense and its own."""
    if type(batch) is not list or len(batch) > MOST_LIGHT_FIELDS:
        return None

    for leaf in batch:
        if type(leaf) is not Tensor or leaf.numel() > LARGEST_LIGHT_FIELD:
            return None
        if leaf.requires_grad or not getattr(leaf, "is_cpu", False):
            return None
    return dict(zip(_POSITIONS, batch))


def _is_prefetched_by_accelerate() -> bool:
    caller = sys._getframe(2)
    # This loader's own `__next__` stands between.
    if caller.f_back and caller.f_globals.get("__name__") == "torchdata.stateful_dataloader.stateful_dataloader":
        caller = caller.f_back
    return bool(caller.f_globals.get("__name__") == "accelerate.data_loader")


def _calling_module() -> str | None:
    """The module that called the function that calls this."""
    return sys._getframe(2).f_globals.get("__name__")


def _send(batch: Any, notes: Notes | None, receiver: str | None) -> Any:
    if notes is None:
        return batch

    if receiver in WORKER_LOOPS:
        return Envelope(batch, notes)
    return leave(batch, notes)


def _passing_notes_on(run: Function) -> Function:
    def pin(batch: Any, *args: Any, **kwargs: Any) -> Any:
        pinned = run(batch, *args, **kwargs)
        notes = collect(batch)
        return pinned if notes is None else leave(pinned, notes)

    return pin


def _is_large_input(tensor: Tensor) -> bool:
    return bool(tensor.is_floating_point() and tensor.numel() > LARGEST_KEPT_FLOATS)


def _is_light(tensor: Tensor) -> bool:
    """Whether it costs no more to keep than a copy would. To copy is a large share of a tiny step."""
    is_own = tensor._base is None and not tensor.requires_grad
    return (
        is_own and tensor.numel() <= LARGEST_LIGHT_FIELD and getattr(tensor, "is_cpu", False) and not tensor.is_shared()
    )


def _copies(fields: dict[str, Tensor]) -> dict[str, Tensor]:
    """The smallest fields that are on the CPU, in memory of their own.

    An original may hold a file descriptor for its shared memory, scarce pinned memory, or the rest of a larger tensor.
    """
    if len(fields) <= MOST_LIGHT_FIELDS and all(map(_is_light, fields.values())):
        return fields

    room = KEPT_BYTES_PER_BATCH
    copies = {}
    for path, tensor in sorted(fields.items(), key=lambda item: item[1].numel()):
        room -= tensor.numel() * tensor.element_size()
        if room >= 0 and tensor.device.type == "cpu" and not _is_large_input(tensor):
            copies[path] = (tensor.detach() if tensor.requires_grad else tensor).clone()

    return copies
